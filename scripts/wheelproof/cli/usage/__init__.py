"""What can be typed: the tasks and their flags.

tasks.py imports this, so it uses the standard library alone.
"""

from wheelproof.cli.usage.definitions import COMMANDS, build_parser, format_task_list

__all__ = ["COMMANDS", "build_parser", "format_task_list"]
