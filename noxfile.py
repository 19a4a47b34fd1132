"""One session for each wheel set in sessions/, and the project's own checks."""

import contextlib
import os
import sys
from pathlib import Path

import nox

ROOT = Path(__file__).resolve().parent
sys.path.insert(0, str(ROOT / "scripts"))

from wheelproof.sets.files import discover  # noqa: E402
from wheelproof.workspace import Workspace  # noqa: E402

nox.options.default_venv_backend = "none"  # wheelproof builds each venv itself.


def tool(session: nox.Session, *arguments: str) -> None:
    session.run(
        sys.executable,
        ROOT / "scripts/run",
        *arguments,
        env={"WHEELPROOF_PARENT": str(os.getpid())} if arguments[0] == "wheelproof" else {},
        interrupt_timeout=30,  # Time to kill a stage and save the record.
        stderr=None,
        log=False,
    )


def test_set(session: nox.Session, *name: str) -> None:
    with contextlib.chdir(session.invoked_from):
        tool(session, "wheelproof", "run", *name, *session.posargs)


def register(name: str, description: str) -> None:
    def run(session: nox.Session) -> None:
        # nox reads names as Python expressions, so `-s jax-0.10` also selects jax-0.1.
        asked = session._runner.global_config.sessions
        if asked and name not in asked:
            session.skip(f"{name} was not asked for")
        test_set(session, name)

    run.__doc__ = description
    nox.session(name=name, default=False)(run)


@nox.session
def best(session: nox.Session) -> None:
    """Test the best set for this machine."""
    test_set(session)


@nox.session(default=False)
def tests(session: nox.Session) -> None:
    """Run the project's tests."""
    tool(session, "pytest", *(session.posargs or ["--numprocesses=2", "--dist=loadfile"]))


@nox.session(default=False)
def lint(session: nox.Session) -> None:
    """Check style, types, session files and records."""
    tool(session, "ruff", "check")
    tool(session, "ruff", "format", "--check")
    tool(session, "mypy")
    tool(session, "wheelproof", "validate")


for entry in discover(Workspace.find().folders("sessions")).values():
    register(entry.name, entry.summary)
