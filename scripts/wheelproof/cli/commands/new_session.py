"""Start a session file as a copy of another set."""

import argparse
import re

import msgspec

from wheelproof.cli.terminal import Terminal, print_json
from wheelproof.errors import BadInput
from wheelproof.files import write_atomically
from wheelproof.platforms import PLATFORMS
from wheelproof.sets.files import NAME_RULE, discover, is_session_name
from wheelproof.sets.model import WheelSet
from wheelproof.sets.naming import name_contradiction
from wheelproof.sets.override import OVERRIDE, refusal_note
from wheelproof.sets.toml_text import toml_text
from wheelproof.sets.validation import find_set
from wheelproof.workspace import Workspace, shown


def run(args: argparse.Namespace) -> int:
    """Write the copy, for the target with which its name starts."""
    workspace = Workspace.find()
    if not is_session_name(args.name):
        raise BadInput(f"{args.name!r} cannot name a session", NAME_RULE)
    path = workspace.root / "sessions" / f"{args.name}.toml"
    if path.exists() or args.name.lower() in discover(workspace.folders("sessions")):
        raise BadInput(f"{args.name} exists already", "Choose another name.")
    other = find_set(workspace, args.like)
    write_atomically(path, _copy_of(other, args.name))
    if args.json:
        print_json({"path": path})
        return 0
    out = Terminal()
    out.say(
        f"Wrote {shown(path)}. Edit its description and pins, then: `wheelproof run {args.name}`"
    )
    if contradiction := name_contradiction(msgspec.structs.replace(other, name=args.name)):
        out.say(f"It will be refused until you do: {contradiction}.", "warning")
    return 0


def _copy_of(other: WheelSet, name: str) -> str:
    """Return the session file of a copy. Another target does not inherit an override."""
    other = _as_written(other.unmarked())
    pattern = PLATFORMS[other.platform].target
    match = re.match(pattern, name) if pattern else None
    if match is None or other.target is None or match[0] == other.target:
        return _as_toml(other)
    text = _as_toml(msgspec.structs.replace(other, runs_as=None))
    if other.runs_as:
        text = text.replace(other.runs_as, match[0])
    return text.replace(other.target, match[0])


def _as_written(wheel_set: WheelSet) -> WheelSet:
    """Take out of the description and the variables what `runs_as` puts there."""
    if not (wheel_set.target and wheel_set.runs_as):
        return wheel_set
    note = refusal_note(wheel_set.target, wheel_set.runs_as)
    description = wheel_set.description.removesuffix(note).strip()
    env = {name: value for name, value in wheel_set.env.items() if name != OVERRIDE}
    return msgspec.structs.replace(wheel_set, description=description, env=env)


def _as_toml(wheel_set: WheelSet) -> str:
    """Write a set as a session file, without its name."""
    table = msgspec.to_builtins(wheel_set)
    del table["name"]
    return toml_text(table)
