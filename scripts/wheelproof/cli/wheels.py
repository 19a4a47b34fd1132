"""From the NAME or RECORD that the user gives to the wheels that it stands for.

A record may be a stranger's, and packages run code. So it is checked and shown, and the user asked.
"""

import argparse
import sys

from packaging.requirements import Requirement

from wheelproof.cli.flags import changes_from
from wheelproof.cli.loading import find_record, record_folders
from wheelproof.cli.terminal import Terminal
from wheelproof.errors import BadInput
from wheelproof.evidence.wheels import Wheels, newest_passing_run
from wheelproof.records import store, withheld
from wheelproof.records.model import Record
from wheelproof.records.store import Stored
from wheelproof.running.sources.existing import without_defaults
from wheelproof.sets import moving, validation
from wheelproof.sets.definition import is_same_definition
from wheelproof.sets.files import discover
from wheelproof.sets.installing.origins import is_plain_pin
from wheelproof.sets.model import WheelSet, package_name
from wheelproof.sets.validation import find_set, load_all
from wheelproof.sets.variables import STAND_IN
from wheelproof.sets.vendors import is_placeholder
from wheelproof.workspace import Workspace


def wheels_named(args: argparse.Namespace) -> Wheels:
    workspace, changes = Workspace.find(), changes_from(args)
    if _names_a_record(args.name, workspace):
        stored = withheld.restored(find_record(args.name))
        if args.newest:
            problem = "--newest takes a set, since a record stands for its exact packages"
            raise BadInput(problem, "Drop it, or name a set.")
        if not (place := stored.record.place).has_whole_set:
            problem = f"{stored.path}: a run with {place.flag} has only some of the packages"
            raise BadInput(problem, f"Name its set, {stored.record.set.name}, or another record.")
        refuse_if_unsafe(stored)
        record = without_defaults(stored.record)
        return Wheels(changes.applied_to(record.set), record, session=None)
    session = find_set(workspace, args.name)
    wheel_set = moving.pin_newest(changes.applied_to(session))[0]
    as_tested = wheel_set if session.is_moving else session
    # Not those of the working directory: only what the advice sees may choose versions unasked.
    records = store.read_all(workspace.folders("results"), [])
    run = None if args.newest else newest_passing_run(as_tested, records)
    return Wheels(wheel_set, run, session)


def _names_a_record(word: str, workspace: Workspace) -> bool:
    """Say whether a word that is no set's name is a path, a run id or an environment's name."""
    if word.strip().lower() in discover(workspace.folders("sessions")):
        return False
    if word.lower().endswith(".toml"):
        remedy = "Give the set's name. `wheelproof sets --all` lists those in sessions/."
        raise BadInput(f"{word}: that is a session file, and not a set's name", remedy)
    if word.lower().endswith(".json"):
        return True
    paths = store.record_paths(record_folders())
    return any(word in (path.stem, path.parent.name) for path in paths)


def has_session_file(record: Record) -> bool:
    """Say whether a session file defines a record's set, and so vouches for its indexes."""
    sets, _ = load_all(Workspace.find())
    return any(is_same_definition(session, record.set) for session in sets)


def refuse_if_unsafe(stored: Stored) -> None:
    """Raise BadInput unless what would be installed is just what `show_contents` says."""
    wheel_set = stored.record.set
    remedy = "Run a set instead: `wheelproof sets` lists them."
    if not wheel_set.requirements:
        raise BadInput(f"{stored.path}: it does not say which packages it had", remedy)
    routed = _not_from_pypi(wheel_set)
    for package in stored.record.packages:
        if not is_plain_pin(package):
            raise BadInput(f"{stored.path}: packages: {package.name!r} is not a plain pin", remedy)
        if is_placeholder(package.name) and package.name not in routed:
            raise BadInput(f"{stored.path}: it does not say which index had {package.name}", remedy)
    for name, value in wheel_set.env.items():
        if STAND_IN.search(value):
            remedy = f"Give your own: `wheelproof run {wheel_set.name} --env {name}=...`."
            raise BadInput(f"{stored.path}: the value of {name} was redacted", remedy)
    validation.check(wheel_set, str(stored.path))


def show_contents(record: Record, out: Terminal) -> None:
    """Print all that a record would install and set. repr keeps escape codes from hiding any."""
    wheel_set, routed = record.set, _not_from_pypi(record.set)
    if not record.packages:
        out.say("The record lists no exact packages, so the set will be resolved afresh.")
    sources = []
    for index in wheel_set.index:
        sources.append(f"{index.url!r}: {', '.join(map(package_name, index.packages))}")
    sources += [repr(text) for text, _ in wheel_set.requirements if Requirement(text).url]
    pins = [f"{each.name}=={each.version}" for each in record.packages if each.name not in routed]
    sources.append(f"pypi: {', '.join(pins or wheel_set.packages)}")
    variables = [f"{name}={value!r}" for name, value in wheel_set.env.items()]
    extras = [f"library path {path}" for path in wheel_set.library_paths]
    extras += [f"import {module}" for module in wheel_set.imports]
    extras += [f"link {link}" for link in wheel_set.symlinks]
    out.section("Indexes:", sources)
    out.section("Variables:", variables or ["none"])
    out.section("Also:", extras)


def ask_to_install(out: Terminal) -> None:
    out.say("Installing these runs their code as you. Go on? [y/N]", "warning")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise BadInput("not confirmed, so nothing was installed", "Answer y, or pass --yes.")


def _not_from_pypi(wheel_set: WheelSet) -> set[str]:
    return {package_name(text) for text, index in wheel_set.requirements if index or "@" in text}
