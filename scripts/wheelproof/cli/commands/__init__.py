"""One module for each task, which calls and prints. Its flags are defined in usage/.

A module defines `run(args, out)`, which returns the exit status. No task imports another.
"""
