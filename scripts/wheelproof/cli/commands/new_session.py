"""Start a session file as a copy of another set."""

import argparse
import re
from pathlib import Path
from typing import Any

import msgspec

from wheelproof.cli.terminal import Terminal
from wheelproof.errors import BadInput
from wheelproof.files import write_atomically
from wheelproof.platforms import OVERRIDE, PLATFORMS
from wheelproof.sets import files
from wheelproof.sets.model import WheelSet
from wheelproof.sets.project import toml_text
from wheelproof.sets.validation import find_set, name_contradiction
from wheelproof.workspace import Workspace, shown


def run(args: argparse.Namespace, out: Terminal) -> int:
    workspace = Workspace.find()
    if not files.is_session_name(args.name):
        raise BadInput(f"{args.name!r} cannot name a session", files.NAME_RULE)
    path = workspace.root / "sessions" / f"{args.name}.toml"
    sessions = files.discover(workspace.folders("sessions"))
    if path.exists() or args.name.lower() in sessions:
        raise BadInput(f"{args.name} exists already", "Choose another name.")
    other = find_set(workspace, args.like)
    pattern = PLATFORMS[other.platform].target
    named = re.match(pattern, args.name) if pattern else None
    target = named[0] if named else other.target
    table = _copy_table_for_target(target, other, sessions[other.name.lower()].path)
    write_atomically(path, toml_text(table))
    out.result({"path": path})
    next_step = f"Edit its description and pins, then: `wheelproof run {args.name}`"
    out.say(f"Wrote {shown(path)}. {next_step}")
    if contradiction := name_contradiction(msgspec.structs.replace(other, name=args.name)):
        out.say(f"It will be refused until you do: {contradiction}.", "warning")
    return 0


def _copy_table_for_target(target: str | None, other: WheelSet, path: Path) -> dict[str, Any]:
    table = files.read_table(path)
    for key in ("name", "target", "targets", "runs_as", "preferred", "does_not_resolve"):
        table.pop(key, None)
    flags = table.pop("xla_flags", {})
    if target is None:
        return table
    if target != other.target:  # The file may spell its target out, as in an index's address.
        for written_out in filter(None, [other.target, other.runs_as]):
            table = files.substitute(table, written_out, "{target}")
        if other.runs_as:
            table.get("env", {}).pop(OVERRIDE, None)
    head = {"target": target}
    for session in files.sessions_in(path):
        if session.table.get("target") == target and "runs_as" in session.table:
            head["runs_as"] = session.table["runs_as"]
    if own_flags := files.flags_for(target, flags):
        table["xla_flags"] = {flag: [target] for flag in own_flags}
    return head | table
