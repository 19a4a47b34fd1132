"""Where the venv under test comes from, with a module for each subclass of `VenvSource`."""
