"""`-l` lists the sets for this machine. For others, add a tag: `-l -t gfx1100`."""

import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).resolve().parent / "scripts"))

from wheelproof.cli.wiring.nox_sessions import run_set, run_tool, sets_to_offer, tags_of
from wheelproof.cli.wiring.tool import protect_streams
from wheelproof.sets.files import Session, discover
from wheelproof.workspace import Workspace

protect_streams()
nox.options.default_venv_backend = "none"  # wheelproof builds each venv itself.
nox.options.error_on_missing_interpreters = True  # Or nox would skip the session, and exit with 0.

SETS = {entry.name: entry for entry in discover(Workspace.find().folders("sessions")).values()}
# One more than two cores, since several tests mostly wait for PyPI. A later -n overrides it.
IN_PARALLEL = ["--numprocesses=3", "--dist=loadfile", "--no-loadscope-reorder"]


@nox.session
def best(session: nox.Session) -> None:
    """Test the best set for this machine; `-- --all` compares all that fit."""
    run_set(session, None)


def register(entry: Session) -> None:
    """Add the session that tests one set."""

    def run(session: nox.Session) -> None:
        run_set(session, entry.name)

    run.__doc__ = entry.summary
    nox.session(name=entry.name, default=False, tags=tags_of(entry))(run)


for entry in sets_to_offer(list(SETS.values()), sys.argv[1:]):
    register(entry)


@nox.session(default=False)
def tests(session: nox.Session) -> None:
    """Run the project's tests."""
    run_tool(session, "pytest", *IN_PARALLEL, *session.posargs)


def quick(session: nox.Session) -> None:
    """Run the project's tests that need no real wheels or processes."""
    run_tool(
        session, "pytest", *IN_PARALLEL, "-m", "not wheels and not processes", *session.posargs
    )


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
