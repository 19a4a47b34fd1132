"""Compare two runs: their stages, known defects, packages, hosts and variables."""

import argparse

from wheelproof.cli.loading import find_record
from wheelproof.cli.terminal import Terminal
from wheelproof.evidence.diff import Changed, Diff
from wheelproof.pages.words import outcome_and_cause_of, with_remark
from wheelproof.records.model import Record
from wheelproof.stages import role_of
from wheelproof.text import count, one_line
from wheelproof.workspace import shown


def run(args: argparse.Namespace, out: Terminal) -> int:
    a, b = find_record(args.a), find_record(args.b)
    diff = Diff(a.record, b.record)
    differences = {
        "stages": diff.changes_in(stages_in_words),
        "packages": diff.packages,
        "host": diff.host,
        "environment": diff.environment,
    }
    changed = changed_results(diff)
    status = 1 if args.check and changed else 0
    if args.json:
        places = {"a": a.record.place.name, "b": b.record.place.name}
        runs = {"a": a.path, "b": b.path, "places": places}
        out.result({**runs, **differences, "defects": diff.defects, "changed": changed})
        return status
    for letter, (path, record) in (("A", a), ("B", b)):
        out.say(with_remark(f"{letter}: {shown(path)}", record.place.qualifier))
    _print_tables(differences, out)
    _print_defects(diff, out)
    if args.check:
        out.say()
        for line in changed:
            out.say(f"Changed: {one_line(line)}", "fail")
        if not changed:
            out.say("Every stage that A ran has the same result in B.")
    return status


def stages_in_words(record: Record) -> dict[str, str]:
    stages = [stage for stage in record.stages if not role_of(stage.name).is_defect]
    return {stage.name: outcome_and_cause_of(stage, record) for stage in stages}


def changed_results(diff: Diff) -> list[str]:
    lines = []
    for old in diff.changed:
        new = diff.new.stage(old.name)
        now = outcome_and_cause_of(new, diff.new) if new else "not run"
        lines.append(f"{old.name}: {outcome_and_cause_of(old, diff.old)} in A, {now} in B")
    return lines


def _print_tables(differences: dict[str, Changed], out: Terminal) -> None:
    for aspect, changes in differences.items():
        out.say()
        if not changes:
            out.say(f"{aspect.capitalize()}: the same")
            continue
        rows = []
        for key, values in changes.items():
            rows.append([one_line(cell or "-", 160) for cell in (key, *values)])
        out.table([aspect.capitalize(), "A", "B"], rows)


def _print_defects(diff: Diff, out: Terminal) -> None:
    for verb in ("fixes", "brings"):
        lines = [one_line(str(sighting)) for sighting in diff.defects[verb]]
        out.section(f"\nB {verb} {count(len(lines), 'known defect')}", lines)
    for key, title in (
        ("keeps", "Known defects of both"),
        ("not_compared", "Known defects of one, which the other did not judge"),
    ):
        if names := ", ".join(sighting.stage for sighting in diff.defects[key]):
            out.say(f"\n{title}: {one_line(names)}")
