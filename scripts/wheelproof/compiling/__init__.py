"""What it takes to compile for a GPU that is not there: its description, and stand-in libraries."""
