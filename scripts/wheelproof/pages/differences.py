"""What differs between two runs."""

from collections.abc import Mapping

from wheelproof.evidence.defects import DefectTally, Upgrade
from wheelproof.host.model import facts
from wheelproof.pages.words import outcome_and_cause_of
from wheelproof.records.model import Record
from wheelproof.sets.model import PYPI
from wheelproof.stages import role_of

Changes = dict[str, tuple[str | None, str | None]]
"""By key, its value in the first run and in the second; None where a run lacks the key."""


def changes(a: Mapping[str, str], b: Mapping[str, str]) -> Changes:
    """Return the keys whose values differ, in the order of `a` and then of `b`."""
    found = {}
    for key in [*a, *b]:
        if a.get(key) != b.get(key):
            found[key] = (a.get(key), b.get(key))
    return found


def compare(a: Record, b: Record) -> dict[str, Changes]:
    """Return the changes in each aspect of two runs: stages, packages, host and environment."""
    first, second = _aspects(a), _aspects(b)
    return {aspect: changes(first[aspect], second[aspect]) for aspect in first}


def defect_changes(a: Record, b: Record) -> Upgrade:
    """Return the known defects that going from `a` to `b` fixes, brings and keeps."""
    old, new = DefectTally.of_record(a), DefectTally.of_record(b)
    if a.place is b.place:  # What compiling shows in one, it can clear in the other.
        old.absent += old.compiled
        new.absent += new.compiled
    elif not (a.place.proves and b.place.proves):  # Each place shows other defects.
        old.absent, new.absent = [], []
    return Upgrade.between(old, new)


def changed_results(a: Record, b: Record) -> list[str]:
    """Describe each stage that `a` ran, and that has another status or cause in `b`, or none.

    A result in emulation is never the same as a device's.
    """
    lines = []
    for before in a.stages:
        if before.status == "skipped":
            continue
        if role_of(before.name).is_defect and a.place.computes:  # Some are races.
            continue
        after = b.stage(before.name)
        is_same = after and (after.status, after.cause) == (before.status, before.cause)
        if is_same and a.place.qualifier == b.place.qualifier:
            continue
        now = outcome_and_cause_of(after, b) if after else "not run"
        lines.append(f"{before.name}: {outcome_and_cause_of(before, a)} in A, {now} in B")
    return lines


def _aspects(record: Record) -> dict[str, dict[str, str]]:
    packages = {}
    for package in record.packages:
        packages[package.name] = package.version
        if package.index not in (PYPI, "unknown"):
            packages[package.name] += f" from {package.index}"
    host = facts(record.host, record.gpu) | {"Python": record.python or record.set.python}
    if record.compiled_for:
        host[f"{record.place.name.capitalize()} for"] = record.compiled_for
    stages = {}
    for stage in record.stages:
        if not role_of(stage.name).is_defect:
            stages[stage.name] = outcome_and_cause_of(stage, record)
    return {
        "stages": stages,
        "packages": packages,
        "host": host,
        "environment": record.environment,
    }
