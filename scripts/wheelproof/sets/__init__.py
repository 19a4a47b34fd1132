"""Wheel sets: read a session file, find a Python, build the venv."""
