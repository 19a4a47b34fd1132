"""Hand a set over to its user: as commands, as an export, or as a venv that works as it is."""
