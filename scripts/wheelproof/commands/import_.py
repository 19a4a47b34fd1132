"""Take a results.jsonl from strix-halo-jax in as reported results."""

import argparse

from wheelproof.platforms import PLATFORMS
from wheelproof.records import importing, store
from wheelproof.records.model import Source
from wheelproof.records.redaction import Redactor
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import find_set, load_all
from wheelproof.terminal import Terminal, print_json
from wheelproof.workspace import Workspace, shown

_NOTE = "Imported from another checker's results.jsonl, which may not have compared values."


def run(args: argparse.Namespace) -> int:
    """Write a record for each label and choice of flags in the file."""
    workspace, out = Workspace.find(), Terminal(stderr=args.json)
    lines = importing.read_lines(args.file)
    named_set = find_set(workspace, args.set) if args.set else None
    sets, _ = load_all(workspace)
    by_name = {wheel_set.name.lower(): wheel_set for wheel_set in sets}

    def set_for(label: str) -> WheelSet:
        if named_set:
            return named_set
        if label.lower() in by_name and not args.target:
            return by_name[label.lower()]
        return importing.unnamed_set(label, args.target)

    source = Source(credit=args.credit, url=args.url, note=_NOTE)
    paths = []
    for record in importing.to_records(lines, source, set_for):
        path = store.record_path(workspace.results, record)
        store.write(path, Redactor().record(record))
        paths.append(path)
        out.say(f"Wrote {shown(path)}.")
        if PLATFORMS[record.set.platform].target and not record.set.target:
            out.say(
                "The file does not say which GPU this was. "
                "To say so, delete that record and add --target or --set.",
                "warning",
                indent=2,
            )
    if args.json:
        print_json({"records": paths})
    return 0
