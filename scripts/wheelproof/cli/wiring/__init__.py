"""What tasks.py and noxfile.py need to offer wheelproof's commands through invoke and nox.

This runs wherever the user installed those tools, so it imports nothing but them, the standard
library and the modules of wheelproof that keep to it. The commands run in a child process.
"""
