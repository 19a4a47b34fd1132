"""One module for each task: parse, call, print.

A module's docstring is its help, and its first line also that of the invoke task. It defines
`add_arguments(parser)` and `run(args)`, which returns the exit status.
"""
