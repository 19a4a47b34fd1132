"""Which wheels make JAX work on this GPU? An answer with evidence."""

__version__ = "0.1.0"
