"""Take a results.jsonl from strix-halo-jax in as reported results."""

import argparse
from pathlib import Path

from wheelproof.commands._options import matching
from wheelproof.records import importing, store
from wheelproof.records.model import Source
from wheelproof.records.redaction import Redactor
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import find_set, load_all
from wheelproof.terminal import Terminal, print_json
from wheelproof.workspace import Workspace, shown

_NOTE = "Imported from another checker's results.jsonl, which may not have compared values."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path)
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--set",
        metavar="NAME",
        help="the set that was installed (default: the one that a label names, if any)",
    )
    what.add_argument(
        "--target",
        type=matching("(?i)gfx[0-9a-f]{3,4}|cpu|cuda", "gfx1151, cuda or cpu"),
        help="what it ran on (default: what a label names, if anything)",
    )
    parser.add_argument(
        "--credit", default="a user of strix-halo-jax", metavar="TEXT", help="who ran it"
    )
    parser.add_argument(
        "--url", type=matching(r"https?://\S+", "https://..."), help="where it was published"
    )


def run(args: argparse.Namespace) -> int:
    workspace, out = Workspace.find(), Terminal(stderr=args.json)
    lines = importing.read_lines(args.file)
    named = find_set(workspace, args.set) if args.set else None
    sets = {} if args.target else {s.name.lower(): s for s in load_all(workspace)[0]}

    def set_for(label: str) -> WheelSet:
        return named or sets.get(label.lower()) or importing.unnamed_set(label, args.target)

    paths = []
    for record in importing.to_records(
        lines, Source(credit=args.credit, url=args.url, note=_NOTE), set_for
    ):
        paths.append(store.record_path(workspace.results, record))
        store.write(paths[-1], Redactor().record(record))
        out.say(f"Wrote {shown(paths[-1])}.")
        if record.set.platform == "rocm" and not record.set.target:
            out.say(
                "The file does not say which GPU this was. "
                "To say so, delete that record and add --target or --set.",
                "warning",
                indent=2,
            )
    if args.json:
        print_json({"records": paths})
    return 0
