"""Look for defects that nobody has reported, with generated programs. It prints nothing."""
