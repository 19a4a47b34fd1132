"""The result format, its store, redaction and import."""
