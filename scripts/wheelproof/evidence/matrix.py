"""Collate records into rows, and mark the failures that other rows overrule."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import compress
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec.json import encode
from msgspec.structs import replace

from wheelproof.evidence.machines import MachineKey, is_the_machines_failure, machines_of
from wheelproof.evidence.matching import holds_for
from wheelproof.evidence.results import Observation, recency
from wheelproof.evidence.rows import Row, RowKey, Run
from wheelproof.evidence.targets import target_order
from wheelproof.records.model import Record, Throughput
from wheelproof.records.places import EMULATED, Place
from wheelproof.records.store import Stored
from wheelproof.sets.vendors import is_notable
from wheelproof.stages import INSTALL, LINK, role_of
from wheelproof.stages.registry import DEFECT_PREFIX
from wheelproof.text import natural

_ending = attrgetter("status", "cause", "phase", "exit_code", "workaround")


class Measurement(NamedTuple):
    figure: Throughput
    stored: Stored


class Matrix(NamedTuple):
    rows: list[Row]
    measurements: list[Measurement]


def collate(records: Iterable[Stored]) -> Matrix:
    shared: dict[object, Any] = {}
    records = (stored for stored in records if not stored.record.added_packages)
    kept = sorted((_slimmed(stored, shared) for stored in records), key=recency, reverse=True)
    runs: dict[RowKey, list[Run]] = defaultdict(list)
    measurements: dict[tuple[object, ...], Measurement] = {}
    for stored, machine in zip(kept, machines_of(each.record for each in kept), strict=True):
        if stored.record.place.proves:
            _add_measurements(measurements, stored, machine)
        if not stored.record.is_benchmark:
            for part in _split_if_cut_short(stored):
                for key, run in _runs_by_row(part, machine):
                    runs[key].append(run)
    rows = [Row(key, each) for key, each in runs.items()]
    rows = sorted((row for row in rows if row.stages), key=_row_order)
    _mark_overruled(rows)
    return Matrix(rows, [measurements[where] for where in sorted(measurements)])


def _slimmed(stored: Stored, shared: dict[object, Any]) -> Stored:
    """Drop what no row shows, so that thousands of records fit in memory.

    Only notable packages stay. Equal sets become one object. So do a stage's equal passes, and the
    results in which a known defect ends in the same way.
    """
    record, stages = stored.record, []
    for stage in record.stages:
        if len(stage.attempts) > 1:
            pass
        elif stage.status == "ok" and not stage.details:
            stage = shared.setdefault(stage.name, stage)
        elif stage.status == "ok":
            stage = shared.setdefault((stage.name, encode(stage.details)), stage)
        elif stage.status == "fail" and stage.name.startswith(DEFECT_PREFIX) and not stage.details:
            ending = stage.name, stage.cause, *map(_ending, stage.attempts)
            stage = shared.setdefault(ending, stage)
        stages.append(stage)
    packages = tuple([package for package in record.packages if is_notable(package.name)])
    slim = replace(
        record,
        stages=stages,
        packages=shared.setdefault(packages, list(packages)),
        set=shared.setdefault(encode(record.set), record.set),
    )
    return Stored(stored.path, slim)


def _split_if_cut_short(stored: Stored) -> list[Stored]:
    """Part the stages that hit a short time limit from the rest, which hold for the plain set."""
    record = stored.record
    if not record.was_cut_short:
        return [stored]
    cut = [stage for stage in record.stages if stage.timed_out and not stage.faulted]
    rest = [stage for stage in record.stages if stage not in cut]
    plain = replace(record, stages=rest, variant=record.set_variant, short_timeout=None)
    return [Stored(stored.path, plain), Stored(stored.path, replace(record, stages=cut))]


def _runs_by_row(stored: Stored, machine: MachineKey) -> Iterator[tuple[RowKey, Run]]:
    record = stored.record
    outcomes = tuple(map(attrgetter("name", "status"), record.stages))
    is_ordinary, is_defect = _evidence_masks(record.place, outcomes)
    stages = list(compress(record.stages, is_ordinary))
    defects = list(compress(record.stages, is_defect))
    if record.place is EMULATED:
        stages = [stage for stage in stages if not stage.tested_only_the_host]
    failed = [stage for stage in stages if stage.status != "ok"]
    key = RowKey.of(record)
    if excused := [stage for stage in failed if is_the_machines_failure(stage, record)]:
        yield key._replace(on_bad_machine=True), Run(stored, machine, excused, [])
        stages = [stage for stage in stages if stage not in excused]
    if stages or defects:
        yield key, Run(stored, machine, stages, defects)


@functools.lru_cache(maxsize=1024)  # Most records end alike.
def _evidence_masks(
    place: Place, outcomes: tuple[tuple[str, str], ...]
) -> tuple[list[bool], list[bool]]:
    is_ordinary, is_defect = [], []
    for name, status in outcomes:
        role = role_of(name)
        counts = role.published and role.is_weighed and place.judges(name, status)
        is_ordinary.append(counts and not role.is_defect)
        is_defect.append(counts and role.is_defect)
    return is_ordinary, is_defect


def _add_measurements(
    newest: dict[tuple[object, ...], Measurement], stored: Stored, machine: MachineKey
) -> None:
    """Keep each machine's first figure for each benchmark. The keys sort as they are shown."""
    for figure in stored.record.throughput:
        key, owner = RowKey.of(stored.record), (machine.id, machine.label or "")
        if figure.median is None and key.short_timeout:
            continue  # It was given no time, which says nothing about the set.
        where = (target_order(key.target), key.name, key.device, key.kind, owner)
        work = (figure.workload, figure.env, figure.environments or 0, figure.on)
        newest.setdefault((where, work), Measurement(figure, stored))


def _row_order(row: Row) -> tuple[object, ...]:
    is_set_aside = row.key.short_timeout != "" or row.key.on_bad_machine
    return target_order(row.target), natural(row.name), is_set_aside, row.record.started, row.key


def _mark_overruled(rows: list[Row]) -> None:
    alike = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.fullness, reverse=True):
        if row.counts_for_its_set:
            alike[row.plugin or row.definition].append(row)
    for group in alike.values():
        for row in (row for row in group if not row.place.has_whole_set):
            for failure in row.failed_runs:
                if other := next((each for each in group if _overrules(each, failure, row)), None):
                    row.overruled[failure] = other.place


def _overrules(row: Row, failure: Observation, failing_row: Row) -> bool:
    name, failed = failure.stage.name, failure.stored.record
    if name not in row.stages or not row.stages[name].works:
        return False
    if failure.lacks_kernels and name == LINK.name:
        return False  # An older wheelproof passed `link` without looking for kernels.
    if row.definition != failing_row.definition and not holds_for(name, failed, row.record.set):
        return False
    results = row.stages[name].results
    newer = [each for each in results if each.recency > failure.recency]
    # Wheels can vanish from an index, so only a newer install counts.
    passes = [each for each in (newer if name == INSTALL else results) if each.overrules(failure)]
    if failure.stage.status not in ("fail", "fault"):  # The machine may have been slow.
        passes += [each for each in newer if each.speaks_against(failure)]
    return any(not _has_other_versions(each.stored.record, failed) for each in passes)


def _has_other_versions(a: Record, b: Record) -> bool:
    """Say whether two records differ in a package that the set names, as unpinned ones can."""
    named = a.set.pins
    in_a = {package.name: package.version for package in a.packages if package.name in named}
    return any(in_a.get(package.name, package.version) != package.version for package in b.packages)
