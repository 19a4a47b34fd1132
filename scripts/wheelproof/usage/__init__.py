"""The one definition of each command, from which argparse and invoke both take theirs.

tasks.py imports this, so it uses the standard library alone.
"""

from wheelproof.usage.definitions import (
    AUTOMATIC_BUDGET,
    BENCH_TIMEOUT,
    COMMANDS,
    DEFAULT_PAUSE,
    DEFAULT_TIMEOUT,
    MAX_BUDGET,
    MAX_REPEAT,
    SWEEP_BUDGET,
)
from wheelproof.usage.model import Command, Option
from wheelproof.usage.parser import build_parser

EVERYDAY = ("recommend", "install", "run", "check", "doctor", "explain")
"""The tasks that most people need, in the order in which they do. Lists put them first."""

__all__ = [
    "AUTOMATIC_BUDGET",
    "BENCH_TIMEOUT",
    "COMMANDS",
    "DEFAULT_PAUSE",
    "DEFAULT_TIMEOUT",
    "EVERYDAY",
    "MAX_BUDGET",
    "MAX_REPEAT",
    "SWEEP_BUDGET",
    "Command",
    "Option",
    "build_parser",
]
