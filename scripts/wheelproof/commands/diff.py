"""Compare two runs: their stages, packages, hosts and variables."""

import argparse

from wheelproof.commands._evidence import find_record
from wheelproof.report.differences import compare
from wheelproof.terminal import Terminal, print_json
from wheelproof.text import one_line
from wheelproof.workspace import Workspace, shown

_MAX_CELL_LENGTH = 160


def run(args: argparse.Namespace) -> int:
    """Print a table of the differences in each aspect of the two runs."""
    workspace = Workspace.find()
    a, b = find_record(workspace, args.a), find_record(workspace, args.b)
    differences = compare(a.record, b.record)
    if args.json:
        print_json({"a": a.path, "b": b.path, **differences})
        return 0
    out = Terminal()
    out.say(f"A: {shown(a.path)}\nB: {shown(b.path)}")
    for aspect, changes in differences.items():
        out.say()
        if not changes:
            out.say(f"{aspect.capitalize()}: the same")
            continue
        rows = []
        for key, (in_a, in_b) in changes.items():
            rows.append([_table_cell(key), _table_cell(in_a), _table_cell(in_b)])
        out.table([aspect.capitalize(), "A", "B"], rows)
    return 0


def _table_cell(text: str | None) -> str:
    return one_line(text or "-", _MAX_CELL_LENGTH)
