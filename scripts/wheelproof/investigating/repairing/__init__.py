"""From a failure in an existing environment to the commands that mend it."""
