"""Compare two runs: their stages, known defects, packages, hosts and variables."""

import argparse

from wheelproof.cli.commands._evidence import find_record
from wheelproof.cli.terminal import Terminal, print_json
from wheelproof.evidence.defects import Upgrade
from wheelproof.pages.differences import Changes, changed_results, compare, defect_changes
from wheelproof.pages.words import with_remark
from wheelproof.text import count, one_line
from wheelproof.workspace import Workspace, shown

_MAX_CELL_LENGTH = 160


def run(args: argparse.Namespace) -> int:
    """Print the differences in each aspect; with --check, return 1 if a result changed."""
    workspace = Workspace.find()
    a, b = find_record(workspace, args.a), find_record(workspace, args.b)
    differences = compare(a.record, b.record)
    changed = changed_results(a.record, b.record)
    defects = defect_changes(a.record, b.record)
    status = 1 if args.check and changed else 0
    if args.json:
        places = {"a": a.record.place.name, "b": b.record.place.name}
        runs = {"a": a.path, "b": b.path, "places": places}
        print_json({**runs, **differences, "defects": defects, "changed": changed})
        return status
    out = Terminal()
    for letter, (path, record) in (("A", a), ("B", b)):
        out.say(with_remark(f"{letter}: {shown(path)}", record.place.qualifier))
    _print_tables(differences, out)
    _print_defects(defects, out)
    if args.check:
        out.say()
        for line in changed:
            out.say(f"Changed: {one_line(line)}", "fail")
        if not changed:
            out.say("Every stage that A ran has the same result in B.")
    return status


def _print_tables(differences: dict[str, Changes], out: Terminal) -> None:
    for aspect, changes in differences.items():
        out.say()
        if not changes:
            out.say(f"{aspect.capitalize()}: the same")
            continue
        rows = []
        for key, (in_a, in_b) in changes.items():
            rows.append([_table_cell(key), _table_cell(in_a), _table_cell(in_b)])
        out.table([aspect.capitalize(), "A", "B"], rows)


def _print_defects(upgrade: Upgrade, out: Terminal) -> None:
    for verb, sightings in (("fixes", upgrade.fixes), ("brings", upgrade.brings)):
        if sightings:
            out.say(f"\nB {verb} {count(len(sightings), 'known defect')}", "bold")
        for sighting in sightings:
            out.say(one_line(str(sighting)), indent=2)
    for title, sightings in (
        ("Known defects of both", upgrade.keeps),
        ("Known defects of one, which the other did not judge", upgrade.not_compared),
    ):
        if sightings:
            out.say(f"\n{title}: {one_line(', '.join(sighting.stage for sighting in sightings))}")


def _table_cell(text: str | None) -> str:
    return one_line(text or "-", _MAX_CELL_LENGTH)
