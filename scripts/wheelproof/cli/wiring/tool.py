"""What nox and invoke share: their own process, and how they start wheelproof."""

import atexit
import functools
import os
import shlex
import shutil
import sys
from pathlib import Path

from wheelproof.cli import hints, streams
from wheelproof.cli.parent import watch_me
from wheelproof.errors import WheelproofError

ROOT = hints.LAUNCHER.parents[1]

through_launcher = False
"""Whether scripts/run started this process."""


def command_line(*arguments: str) -> list[str]:
    """Return the command that runs `scripts/run ARGUMENTS`, which installs what it needs."""
    return [sys.executable, str(hints.LAUNCHER), *arguments]


def variables_for_wheelproof(caller: hints.Caller) -> dict[str, str]:
    """Return the variables that make wheelproof name `caller` in hints, and stop when it ends."""
    return caller.variables() | watch_me()


def as_typed(name: str, locating: list[str]) -> hints.Caller:
    """Return this tool as the user would start it again from the working directory.

    locating: the flags, if any, that it needs there to find the project.
    """
    if through_launcher:
        return hints.Caller(name, hints.launched(name))
    script = Path(sys.argv[0])
    if script.name == "__main__.py":
        program = f"{_shortest_name(Path(sys.executable))} -m {name}"
    else:
        program = _shortest_name(script)
    return hints.Caller(name, f"{program} {shlex.join(locating)}".strip())


def _shortest_name(program: Path) -> str:
    """Return the name of `program` if that finds it on PATH, and otherwise its path."""
    if shutil.which(program.name) == str(program):
        return program.name
    return hints.as_program(program)


@functools.cache
def protect_streams() -> None:
    """Keep what the tool prints from ending in a traceback, as under `nox -l | head -1`."""
    streams.prepare()
    sys.stdout = streams.forgiving(sys.stdout)
    atexit.register(_fail_if_output_was_lost)


def _fail_if_output_was_lost() -> None:
    if error := streams.lost_output():
        report(error)
        os._exit(error.exit_status)  # Nothing else changes the status this late.


def report(error: WheelproofError) -> None:
    """Print an error and its remedy, as wheelproof does."""
    print(f"error: {error.problem}\nfix: {error.remedy}", file=sys.stderr)
