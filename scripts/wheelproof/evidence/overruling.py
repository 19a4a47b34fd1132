"""Decide which emulated and compiled failures still stand."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from wheelproof.evidence.plugins import holds_for
from wheelproof.evidence.results import Observation
from wheelproof.evidence.rows import Row
from wheelproof.records.model import Record
from wheelproof.stages import INSTALL, LINK


def mark_overruled(rows: Sequence[Row]) -> None:
    """Fill in each row's `overruled`, from the rows that have its plugin or its definition."""
    if all(row.place.has_whole_set for row in rows):
        return
    alike = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.fullness, reverse=True):
        if row.counts_for_its_set:
            alike[row.plugin or row.definition].append(row)
    for group in alike.values():
        for row in (row for row in group if not row.place.has_whole_set):
            for failure in _failures_in(row):
                if other := next((each for each in group if _overrules(each, failure, row)), None):
                    row.overruled[failure] = other.place


def standing_failures(row: Row) -> list[Observation]:
    """Return the failures of an emulated or compiled row that nothing has overruled or cured.

    Newer results replace none: what a compiler makes of a program does not change.
    """
    return [each for each in _failures_in(row) if each not in row.overruled and not each.works]


def _failures_in(row: Row) -> Iterator[Observation]:
    return (failure for stage in row.stages.values() for failure in stage.failed_runs)


def _overrules(row: Row, failure: Observation, failing_row: Row) -> bool:
    """Say whether `row` passes the very program that failed, in a way that says more."""
    name, failed = failure.stage.name, failure.stored.record
    if name not in row.stages or (failure.lacks_kernels and name == LINK.name):
        return False  # An older wheelproof passed `link` without looking for kernels.
    if row.definition != failing_row.definition and not holds_for(name, failed, row.record.set):
        return False
    passes = [each for each in row.stages[name].results if each.works_as_built]
    was_slow = failure.stage.status not in ("fail", "fault")
    shows_more = row.place.proves or (row.place.computes and failure.is_suspicion)
    if not (row.stages[name].works and (shows_more or was_slow)):
        return False
    if name == INSTALL or not shows_more:  # Wheels can vanish from an index.
        passes = [each for each in passes if each.recency > failure.recency]
    passes = [each for each in passes if each.is_as_real_as(failure)]
    return any(not _has_other_versions(each.stored.record, failed) for each in passes)


def _has_other_versions(a: Record, b: Record) -> bool:
    """Say whether two records differ in a package that the set names, as unpinned ones can."""
    named = a.set.pins
    in_a = {package.name: package.version for package in a.packages if package.name in named}
    return any(in_a.get(package.name, package.version) != package.version for package in b.packages)
