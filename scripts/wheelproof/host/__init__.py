"""GPU, driver and firmware facts, and whether this machine can judge a set."""
