"""From the NAME or RECORD that `install` and `export` take to the wheels that it stands for."""

import argparse

from wheelproof.cli.commands import _options
from wheelproof.cli.commands._consent import refuse_if_unsafe
from wheelproof.cli.commands._evidence import find_record, record_folders
from wheelproof.errors import BadInput
from wheelproof.evidence.danger import stages_harmed
from wheelproof.installing.wheels import Wheels, newest_passing_run
from wheelproof.records import store, withheld
from wheelproof.records.model import Record
from wheelproof.running.sources.existing import without_defaults
from wheelproof.sets import moving
from wheelproof.sets.definition import is_same_definition
from wheelproof.sets.files import discover
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import find_set, load_all
from wheelproof.workspace import Workspace


def wheels_named(args: argparse.Namespace, workspace: Workspace) -> Wheels:
    """Return the wheels of the set or the record that the arguments name, with their changes."""
    changes = _options.changes_from(args)
    if _names_a_record(args.name, workspace):
        stored = withheld.restored(find_record(workspace, args.name))
        if args.newest:
            problem = "--newest takes a set, since a record stands for its exact packages"
            raise BadInput(problem, "Drop it, or name a set.")
        if not (place := stored.record.place).has_whole_set:
            problem = f"{stored.path}: a run with {place.flag} has only some of the packages"
            raise BadInput(problem, f"Name its set, {stored.record.set.name}, or another record.")
        refuse_if_unsafe(stored)
        record = without_defaults(stored.record)
        return Wheels(changes.applied_to(record.set), record, is_exact=True)
    session = find_set(workspace, args.name)
    wheel_set = changes.applied_to(session)
    if session.is_moving:
        session = wheel_set = moving.pin_newest(wheel_set)[0]
    if args.newest:
        return Wheels(wheel_set)
    return Wheels(wheel_set, _run_to_follow(session, workspace))


def _run_to_follow(session: WheelSet, workspace: Workspace) -> Record | None:
    """Return the newest passing run against whose packages no fault or wrong result stands."""
    records = store.read_all(workspace.folders("results"), [])
    own = [stored for stored in records if is_same_definition(session, stored.record.set)]
    while run := newest_passing_run(session, own):
        if not stages_harmed(each for each in own if each.record.packages == run.packages):
            break
        own = [each for each in own if each.record.packages != run.packages]
    return run


def _names_a_record(word: str, workspace: Workspace) -> bool:
    """Say whether a word that is no set's name is a path, a run id or an environment's name."""
    if word.strip().lower() in discover(workspace.folders("sessions")):
        return False
    if word.lower().endswith(".toml"):
        remedy = "Give the set's name. `wheelproof sets --all` lists those in sessions/."
        raise BadInput(f"{word}: that is a session file, and not a set's name", remedy)
    if word.lower().endswith(".json"):
        return True
    paths = store.record_paths(record_folders(workspace))
    return any(word in (path.stem, path.parent.name) for path in paths)


def has_session_file(recorded: WheelSet, workspace: Workspace) -> bool:
    """Say whether a session file defines this set, so that its indexes are not just a record's."""
    sets, _ = load_all(workspace)
    return any(is_same_definition(session, recorded) for session in sets)
