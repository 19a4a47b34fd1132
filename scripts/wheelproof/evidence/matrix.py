"""Collate records into rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from wheelproof.evidence.defects import symptom_of
from wheelproof.evidence.machines import MachineKey, is_the_machines_failure, machines_of
from wheelproof.evidence.overruling import mark_overruled
from wheelproof.evidence.results import recency
from wheelproof.evidence.rows import Row, RowKey, Run
from wheelproof.evidence.targets import target_order
from wheelproof.records.model import StageResult, Throughput
from wheelproof.records.store import Stored
from wheelproof.sets.vendors import is_notable
from wheelproof.stages import role_of
from wheelproof.text import natural


class Measurement(NamedTuple):
    """A benchmark's figure, and the record that holds it."""

    figure: Throughput
    stored: Stored


class Matrix(NamedTuple):
    """All the evidence, in the order in which it is shown."""

    rows: list[Row]
    measurements: list[Measurement]


def collate(records: Iterable[Stored]) -> Matrix:
    """Sort records into rows, and keep each machine's newest figure for each benchmark."""
    shared: dict[object, StageResult] = {}
    kept = sorted((_slimmed(stored, shared) for stored in records), key=recency, reverse=True)
    runs: dict[RowKey, list[Run]] = defaultdict(list)
    measurements: dict[tuple[object, ...], Measurement] = {}
    for stored, machine in zip(kept, machines_of(each.record for each in kept), strict=True):
        if stored.record.place.proves:
            _add_measurements(measurements, stored, machine)
        if not stored.record.is_benchmark:
            for part in _split_if_cut_short(stored):
                for key, run in _runs_of(part, machine):
                    runs[key].append(run)
    rows = [Row(key, each) for key, each in runs.items()]
    rows = sorted((row for row in rows if row.stages), key=_row_order)
    mark_overruled(rows)
    return Matrix(rows, [measurements[where] for where in sorted(measurements)])


def _slimmed(stored: Stored, shared: dict[object, StageResult]) -> Stored:
    """Drop what no row shows, so that thousands of records fit in memory.

    Only notable packages stay. A stage's plain passes become one object, and so do the results in
    which a known defect shows in the same way.
    """
    stages = []
    for stage in stored.record.stages:
        if stage.details:
            pass
        elif stage.status == "ok" and len(stage.attempts) < 2:
            stage = shared.setdefault(stage.name, stage)
        elif role_of(stage.name).is_defect:
            stage = shared.setdefault((stage.name, stage.status, symptom_of(stage)), stage)
        stages.append(stage)
    packages = [package for package in stored.record.packages if is_notable(package.name)]
    return Stored(stored.path, replace(stored.record, stages=stages, packages=packages))


def _split_if_cut_short(stored: Stored) -> list[Stored]:
    """Part the stages that hit a short time limit from the rest, which hold for the plain set."""
    record = stored.record
    if not record.was_cut_short:
        return [stored]
    cut = [stage for stage in record.stages if stage.timed_out and not stage.faulted]
    rest = [stage for stage in record.stages if stage not in cut]
    plain = replace(record, stages=rest, variant=record.set_variant, short_timeout=None)
    return [Stored(stored.path, plain), Stored(stored.path, replace(record, stages=cut))]


def _runs_of(stored: Stored, machine: MachineKey) -> Iterator[tuple[RowKey, Run]]:
    """Yield a record's evidence for its row, and any failures that its machine explains."""
    record, place = stored.record, stored.record.place
    run, excused = Run(stored, machine, [], []), Run(stored, machine, [], [])
    for stage in record.stages:
        role = role_of(stage.name)
        if not (role.published and place.judges(stage.name, stage.status)):
            continue
        if role.is_defect:
            run.defects.append(stage)
        elif stage.status != "ok" and is_the_machines_failure(stage, record):
            excused.stages.append(stage)
        else:
            run.stages.append(stage)
    key = RowKey.of(record)
    if run.stages or run.defects:
        yield key, run
    if excused.stages:
        yield key._replace(on_bad_machine=True), excused


def _add_measurements(
    newest: dict[tuple[object, ...], Measurement], stored: Stored, machine: MachineKey
) -> None:
    """Add those of a record's figures that `newest` lacks. Its keys sort as they are shown."""
    for figure in stored.record.throughput:
        key, owner = RowKey.of(stored.record), (machine.id, machine.label or "")
        if figure.median is None and key.short_timeout:
            continue  # It was given no time, which says nothing about the set.
        where = (target_order(key.target), key.name, key.device, key.kind, owner)
        work = (figure.workload, figure.env, figure.environments or 0, figure.on)
        newest.setdefault((where, work), Measurement(figure, stored))


def _row_order(row: Row) -> tuple[object, ...]:
    return (
        target_order(row.target),
        natural(row.name),
        row.key.short_timeout != "" or row.key.on_bad_machine,
        row.record.started,
        row.key,
    )
