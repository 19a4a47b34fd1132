"""Comparing sets, bisecting releases and repairing a venv. Nothing here prints."""
