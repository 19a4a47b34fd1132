"""One module for each task, which calls and prints. Its flags are defined in usage/.

A module defines `run(args)`, which returns the exit status. No task imports another: what they
share is in the modules whose names start with an underscore.
"""
