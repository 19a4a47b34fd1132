"""One session for each wheel set in sessions/, and the project's own checks."""

import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).resolve().parent / "scripts"))

from wheelproof.cli.wiring.nox_sessions import run_tool, tags_of, test_set
from wheelproof.cli.wiring.tool import protect_streams
from wheelproof.sets.files import Session, discover
from wheelproof.workspace import Workspace

protect_streams()
nox.options.default_venv_backend = "none"  # wheelproof builds each venv itself.
nox.options.error_on_missing_interpreters = True  # Or nox would skip the session, and exit with 0.

SETS = {entry.name: entry for entry in discover(Workspace.find().folders("sessions")).values()}


@nox.session
def best(session: nox.Session) -> None:
    """Test the best set for this machine; with `-- --all`, compare all that fit it."""
    test_set(session, None)


@nox.session(default=False)
def tests(session: nox.Session) -> None:
    """Run the project's tests."""
    # One more than two cores, since several tests mostly wait for PyPI.
    in_parallel = ["--numprocesses=3", "--dist=loadfile", "--no-loadscope-reorder"]
    run_tool(session, "pytest", *(session.posargs or in_parallel))


def quick(session: nox.Session) -> None:
    """Run the project's tests that need no real wheels and no real processes."""
    run_tool(session, "pytest", "-m", "not wheels and not processes", *session.posargs)


if "quick" not in SETS:  # A set may have this name, and then it is the session.
    nox.session(default=False)(quick)


@nox.session(default=False)
def lint(session: nox.Session) -> None:
    """Check style, types, C, the order of imports, session files and records."""
    run_tool(session, "ruff", "check")
    run_tool(session, "ruff", "format", "--check")
    run_tool(session, "mypy")
    c_files = sorted(str(path) for path in Path().glob("[st]*/**/*.[ch]"))
    run_tool(session, "clang-format", "--dry-run", "--Werror", *c_files)
    run_tool(session, "clang-tidy", "--quiet", *(name for name in c_files if name[-1] == "c"), "--")
    run_tool(session, "lint-imports", "--no-logo")
    run_tool(session, "wheelproof", "validate")


def register(entry: Session) -> None:
    """Add the session that tests one set."""

    def run(session: nox.Session) -> None:
        test_set(session, entry.name)

    run.__doc__ = entry.summary
    nox.session(name=entry.name, default=False, tags=tags_of(entry))(run)


for entry in SETS.values():
    register(entry)
