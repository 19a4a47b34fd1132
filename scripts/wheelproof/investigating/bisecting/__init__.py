"""Find the release or nightly that broke a stage, or fixed it."""
