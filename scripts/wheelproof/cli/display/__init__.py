"""What people see of a run: its progress, its summary, and jaxcheck's files."""
