"""One run, from a request to a record. It prints nothing. Start reading at pipeline.py."""
