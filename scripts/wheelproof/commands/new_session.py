"""Start a session file as a copy of another set."""

import argparse
import json
import re

import msgspec

from wheelproof.errors import BadInput
from wheelproof.files import write_atomically
from wheelproof.sets.files import NAME_RULE, discover, is_session_name
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import find_set
from wheelproof.terminal import Terminal, print_json
from wheelproof.workspace import Workspace, shown


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", help="by convention TARGET-jaxX.Y.Z, with -VARIANT if need be")
    parser.add_argument("--like", required=True, metavar="OTHER", help="the set to start from")


def run(args: argparse.Namespace) -> int:
    workspace = Workspace.find()
    if not is_session_name(args.name):
        raise BadInput(f"{args.name!r} cannot name a session", NAME_RULE)
    path = workspace.root / "sessions" / f"{args.name}.toml"
    if path.exists() or args.name.lower() in discover(workspace.folders("sessions")):
        raise BadInput(f"{args.name} exists already", "Choose another name.")
    other = find_set(workspace, args.like)
    text = _as_toml(other)
    if other.target and (target := re.match(r"gfx[0-9a-f]{3,4}", args.name)):
        text = text.replace(other.target, target[0])
    write_atomically(path, text)
    if args.json:
        print_json({"path": path})
    else:
        Terminal().say(
            f"Wrote {shown(path)}. "
            f"Edit its description and pins, then: `wheelproof run {args.name}`"
        )
    return 0


def _as_toml(wheel_set: WheelSet) -> str:
    table = msgspec.to_builtins(msgspec.structs.replace(wheel_set, preferred=False))
    del table["name"]
    indexes = table.pop("index", [])
    sections = {key: table.pop(key) for key in ("env", "symlinks") if key in table}
    blocks = [_lines(table), *(f"[[index]]\n{_lines(index)}" for index in indexes)]
    return "\n".join([*blocks, *(f"[{key}]\n{_lines(pairs)}" for key, pairs in sections.items())])


def _lines(table: dict[str, object]) -> str:
    """JSON's strings, lists and booleans are also TOML's."""
    return "".join(
        f"{key if key.isidentifier() else json.dumps(key)} = "
        f"{json.dumps(value, indent=4, ensure_ascii=False)}\n"
        for key, value in table.items()
    )
