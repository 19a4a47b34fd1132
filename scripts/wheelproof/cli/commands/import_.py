"""Take in records from another machine, or a results.jsonl from strix-halo-jax."""

import argparse

from wheelproof.cli.commands._evidence import report
from wheelproof.cli.terminal import Terminal, print_json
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


def run(args: argparse.Namespace) -> int:
    workspace, out = Workspace.find(), Terminal(stderr=args.json)
    if importing.holds_records(args.file):
        return _import_records(args, workspace, out)
    return _import_lines(args, workspace, out)


def _import_records(args: argparse.Namespace, workspace: Workspace, out: Terminal) -> int:
    """Copy each sound record, and name each other: one bad node must not hold up the rest."""
    has_credit = args.credit != DEFAULT_CREDIT
    if args.set or args.target or args.url or has_credit:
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
    report(errors, "error")
    if args.json:
        problems = [{"error": error.problem, "fix": error.remedy} for error in errors]
        print_json({"records": paths, "problems": problems})
    return BadInput.exit_status if errors else 0


def _import_lines(args: argparse.Namespace, workspace: Workspace, out: Terminal) -> int:
    """Write a record for each label and choice of flags in the file."""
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
            out.say(
                "The file does not say which GPU this was. "
                "To say so, delete that record and add --target or --set.",
                "warning",
                indent=2,
            )
    if args.json:
        print_json({"records": paths})
    return 0
