"""What nox and invoke share: their own streams, and how they start wheelproof."""

import atexit
import functools
import os
import shlex
import shutil
import sys
from pathlib import Path

from wheelproof.cli import hints, streams
from wheelproof.cli.signals import PARENT_VARIABLE
from wheelproof.errors import WheelproofError

ROOT = hints.LAUNCHER.parents[1]
RUN = [sys.executable, str(hints.LAUNCHER)]
"""Starts scripts/run, which installs what wheelproof needs."""

through_launcher = False
"""Whether scripts/run started this process."""


def variables_for_wheelproof(name: str, typed: str) -> dict[str, str]:
    """Return the variables that make wheelproof name this tool in hints, and stop when it ends."""
    return {hints.CALLER_VARIABLE: f"{name}:{typed}", PARENT_VARIABLE: str(os.getpid())}


def as_typed(name: str, locating: list[str]) -> str:
    """Return how the user would start this tool again. `locating` are flags to find the project."""
    if through_launcher:
        return hints.launched(name)
    program = Path(sys.argv[0])
    if program.name == "__main__.py":
        program, locating = Path(sys.executable), ["-m", name, *locating]
    word = program.name if shutil.which(program.name) == str(program) else hints.shell_word(program)
    return f"{word} {shlex.join(locating)}".strip()


@functools.cache
def protect_streams() -> None:
    """Keep what the tool prints from ending in a traceback, as under `nox -l | head -1`."""
    streams.prepare()
    sys.stdout = streams.forgiving(sys.stdout)
    atexit.register(_fail_if_output_was_lost)


def _fail_if_output_was_lost() -> None:
    if error := streams.lost_output():
        os._exit(report(error))  # Nothing else changes the status this late.


def report(error: WheelproofError) -> int:
    print(f"error: {error.problem}\nfix: {error.remedy}", file=sys.stderr)
    return error.exit_status
