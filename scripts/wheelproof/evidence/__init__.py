"""From records to rows and advice. It decides, and leaves the wording to `pages`."""
