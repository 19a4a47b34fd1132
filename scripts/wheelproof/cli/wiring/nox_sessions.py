"""Run a nox session's commands, and refuse the options of nox that it could not honour.

nox reports success for a session that ignored an option or was skipped, so each is checked here.
It shows a session its options only through the private `_runner`, which is only read.
"""

import argparse
import contextlib
import os
from pathlib import Path

import nox
from nox.command import CommandFailed

from wheelproof.cli import hints
from wheelproof.cli.wiring import tool
from wheelproof.errors import CannotJudge
from wheelproof.host.devices import visible_targets
from wheelproof.platforms import CPU, PLATFORMS
from wheelproof.sets.files import Session
from wheelproof.text import did_you_mean

_SECONDS_TO_STOP = 30  # Time to kill a stage and save the record.
_left_out: list[str] = []


def tags_of(entry: Session) -> list[str]:
    tags = []
    if isinstance(entry.table.get("target"), str):
        tags.append(entry.table["target"])
    if platform := PLATFORMS.get(str(entry.table.get("platform")).lower()):
        tags += [platform.name, platform.default_target]
    return list(dict.fromkeys(tags))


def sets_to_offer(sets: list[Session], argv: list[str]) -> list[Session]:
    """Return all the sets, but for `nox -l` this machine's, and for `nox -l -t TAG` that tag's.

    nox lists every session that it is offered. A faulty file has no tags, and is always listed.
    """
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-l", "--list", "--list-sessions", action="store_true")
    parser.add_argument("-t", "--tags", nargs="*")
    parser.add_argument("-f", "--noxfile")
    parser.add_argument("-v", "--verbose", "--nocolor", "--no-color", action="store_true")
    try:
        asked, other_words = parser.parse_known_args(argv)
    except argparse.ArgumentError:
        return sets
    if not asked.list or other_words or os.environ.get("NOXSESSION"):
        return sets
    wanted = set(asked.tags or [CPU.name, *visible_targets()])
    return [entry for entry in sets if not tags_of(entry) or wanted.intersection(tags_of(entry))]


def run_set(session: nox.Session, name: str | None) -> None:
    """Test the set called `name`, or else the best one for this machine."""
    _check_selection(session)
    with contextlib.chdir(session.invoked_from):
        _check_options_of_set(session, name or "NAME")
    arguments = ["--python", str(session.python)] if session.python else []
    if name:
        arguments.append(name)  # Last, so that more names may follow it after `--`.
    if not session._runner.global_config.sessions:
        session.env[hints.NOT_NAMED] = "1"
    try:
        _run_wheelproof(session, "run", *arguments, *session.posargs)
    except CommandFailed as failure:
        # Older versions of nox give the exit status only in these words.
        if failure.reason == f"Returned code {CannotJudge.exit_status}":
            session.error("cannot judge: this machine is in the way, which counts against no set")
        if failure.reason == f"Returned code {hints.LEFT_OUT}":
            _left_out.append(session.name)
            if len(_left_out) == len(session._runner.manifest):
                session.error("every set that was chosen is left out, so nothing was tested")
            session.skip("it is known to fault a GPU or take a machine down")
        raise


def run_tool(session: nox.Session, name: str, *arguments: str) -> None:
    _check_selection(session)
    options = session._runner.global_config
    if options.extra_pythons:
        session.error(
            "it runs on the Python of the project's tools. For another, delete .tools and start "
            f"scripts/run with it: `python{options.extra_pythons[0]} scripts/run nox`"
        )
    if options.install_only:
        session.error(
            "--install-only would check nothing. `scripts/run pytest --version` installs the tools"
        )
    if name == "wheelproof":
        _run_wheelproof(session, *arguments)
    else:
        _run(session, [name, *arguments], {})


def _check_selection(session: nox.Session) -> None:
    """Fail if a name or a tag that was asked for selects nothing; skip if this was not asked for.

    nox reads names as Python expressions, so to it jax-0.1, jax-0.10 and jax-0.100 are the same.
    And it ignores `-s` altogether beside `-t` or `-k`.
    """
    runner = session._runner
    options = runner.global_config
    known_names: set[str] = set()
    known_tags: set[str] = set()
    for other, _ in runner.manifest.list_all_sessions():
        known_names.update([other.name, *other.signatures])
        known_tags.update(other.tags)
    listing = "--list shows this machine's, and how to see the rest"
    for tag in options.tags or []:
        if tag not in known_tags:
            remedy = did_you_mean(tag, known_tags, listing)
            session.error(f"no session has the tag '{tag}'. {remedy}")
    asked = options.sessions or []
    for name in asked:
        if name not in known_names:
            remedy = did_you_mean(name, known_names, listing)
            session.error(f"no session is called '{name}'. {remedy}")
        if name not in runner.manifest:
            session.error(f"-s asks for {name}, which -t or -k leaves out. Use only one of them")
    if asked and {runner.name, *runner.signatures}.isdisjoint(asked):
        session.skip("it was not asked for")


def _check_options_of_set(session: nox.Session, name: str) -> None:
    """Fail on the options that assume a venv of nox's own. wheelproof builds one for each run."""
    options = session._runner.global_config
    install = hints.launched(f"invoke install {name} --venv DIR")
    if options.install_only:
        session.error(
            f"--install-only would keep nothing, as a run deletes its venv. `{install}` builds one "
            "that stays, and `-- --no-gpu` only installs and links"
        )
    if options.no_install or session._runner.reuse_existing_venv():
        session.error(
            "every run builds a fresh venv, so drop -r, -R and --no-install. To test one venv "
            f"many times: `{install}`, then `{hints.launched('jaxcheck --python DIR')}`"
        )
    if options.extra_pythons and not options.force_pythons:
        session.error("a set names one Python. Use --force-python in place of --extra-python")
    if session.python and any(word.partition("=")[0] == "--python" for word in session.posargs):
        session.error("--force-python and `-- --python` both name a Python. Keep one of them")


def _run_wheelproof(session: nox.Session, *arguments: str) -> None:
    """Run wheelproof in the user's folder, to which its arguments and its hints refer."""
    locating = []
    if Path(session.invoked_from) != tool.ROOT:
        locating = ["-f", str(tool.ROOT / "noxfile.py")]
    with contextlib.chdir(session.invoked_from):
        variables = tool.variables_for_wheelproof("nox", tool.as_typed("nox", locating))
        _run(session, ["wheelproof", *arguments], variables)


def _run(session: nox.Session, arguments: list[str], variables: dict[str, str]) -> None:
    command = [*tool.RUN, *arguments]
    session.run(*command, env=variables, interrupt_timeout=_SECONDS_TO_STOP, stderr=None, log=False)
