"""Take in records from another machine, or a results.jsonl from strix-halo-jax."""

import argparse

from wheelproof.cli.terminal import Terminal, report
from wheelproof.cli.usage.definitions import DEFAULT_CREDIT
from wheelproof.errors import BadInput
from wheelproof.platforms import PLATFORMS
from wheelproof.records import importing, store
from wheelproof.records.model import Source
from wheelproof.records.redaction import Redactor
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import find_set, load_all
from wheelproof.workspace import Workspace, shown

_NOTE = "Imported from another checker's results.jsonl, which may not have compared values."


def run(args: argparse.Namespace, out: Terminal) -> int:
    workspace = Workspace.find()
    if importing.holds_records(args.file):
        return _import_records(args, workspace, out)
    return _import_lines(args, workspace, out)


def _import_records(args: argparse.Namespace, workspace: Workspace, out: Terminal) -> int:
    """Copy each sound record, and name each other: one bad node must not hold up the rest."""
    if args.set or args.target or args.url or args.credit != DEFAULT_CREDIT:
        problem = f"{args.file}: wheelproof's own records are taken as they are"
        raise BadInput(problem, "Drop --set, --target, --credit and --url.")
    paths, errors = [], []
    for source in importing.records_at(args.file):
        try:
            path, is_new = importing.copy_record(source, workspace.results)
        except BadInput as error:
            errors.append(error)
        else:
            paths.append(path)
            out.say(f"Wrote {shown(path)}." if is_new else f"{shown(path)} is there already.")
    report(errors)
    out.result({"records": paths, "problems": errors})
    return BadInput.exit_status if errors else 0


def _import_lines(args: argparse.Namespace, workspace: Workspace, out: Terminal) -> int:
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
        redacted = Redactor().record(record)
        if path.exists() and store.read(path).record != redacted:
            problem = f"{args.file}: {shown(path)} exists already, and differs"
            raise BadInput(problem, "To replace that record, delete it and import again.")
        store.write(path, redacted)
        paths.append(path)
        out.say(f"Wrote {shown(path)}.")
        if PLATFORMS[record.set.platform].target and not record.set.target:
            remedy = "To say so, delete that record and add --target or --set."
            out.say(f"The file does not say which GPU this was. {remedy}", "warning", indent=2)
    out.result({"records": paths})
    return 0
