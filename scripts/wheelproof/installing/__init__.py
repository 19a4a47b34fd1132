"""Hand a set over to its user: its exact wheels, a venv that works as it is, or an export."""
