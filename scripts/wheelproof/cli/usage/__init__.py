"""The one definition of each command, from which argparse and invoke both take theirs.

tasks.py imports this, so it uses the standard library alone.
"""

from wheelproof.cli.usage.definitions import COMMANDS
from wheelproof.cli.usage.model import Command, Option
from wheelproof.cli.usage.parser import build_parser

EVERYDAY = ("recommend", "install", "run", "check", "doctor", "explain")
"""The tasks that most people need, in the order in which they do. Lists put them first."""

__all__ = ["COMMANDS", "EVERYDAY", "Command", "Option", "build_parser"]
