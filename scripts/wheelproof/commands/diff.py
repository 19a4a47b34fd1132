"""Compare two runs: their stages, packages, hosts and variables."""

import argparse

from wheelproof.records import store
from wheelproof.report.differences import compare
from wheelproof.terminal import Terminal, print_json
from wheelproof.text import one_line
from wheelproof.workspace import Workspace, shown


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name in ("a", "b"):
        parser.add_argument(name, metavar=name.upper(), help=store.WAYS_TO_NAME)


def run(args: argparse.Namespace) -> int:
    a, b = (store.find(Workspace.find().folders("results"), name) for name in (args.a, args.b))
    differences = compare(a.record, b.record)
    if args.json:
        print_json({"a": a.path, "b": b.path, **differences})
        return 0
    out = Terminal()
    out.say(f"A: {shown(a.path)}\nB: {shown(b.path)}")
    for aspect, changes in differences.items():
        out.say()
        if changes:
            rows = (
                [one_line(text or "-", 80) for text in (key, *pair)]
                for key, pair in changes.items()
            )
            out.table([aspect.capitalize(), "A", "B"], rows)
        else:
            out.say(f"{aspect.capitalize()}: the same")
    return 0
