"""What users type and see. tasks.py and the noxfile import this, so it imports nothing itself."""
