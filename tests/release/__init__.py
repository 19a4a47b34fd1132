"""What a release offered keeps working: additions pass these tests, removals and renames fail."""
