"""Test several sets on one machine, and advise whether to move. Nothing here prints."""
