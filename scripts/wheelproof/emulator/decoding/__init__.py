"""From a code object to what the interpreter runs. This is all in a helper process: server.py."""
