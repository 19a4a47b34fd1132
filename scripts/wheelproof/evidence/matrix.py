"""Collate records into rows."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import compress
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec.json import encode
from msgspec.structs import replace

from wheelproof.evidence.machines import MachineKey, is_the_machines_failure, machines_of
from wheelproof.evidence.overruling import mark_overruled
from wheelproof.evidence.results import recency
from wheelproof.evidence.rows import Row, RowKey, Run
from wheelproof.evidence.targets import target_order
from wheelproof.records.model import Throughput
from wheelproof.records.places import Place
from wheelproof.records.store import Stored
from wheelproof.sets.vendors import is_notable
from wheelproof.stages import role_of
from wheelproof.stages.registry import DEFECT_PREFIX
from wheelproof.text import natural

_ending = attrgetter("status", "cause", "phase", "exit_code", "workaround")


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
    shared: dict[object, Any] = {}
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


def _runs_of(stored: Stored, machine: MachineKey) -> Iterator[tuple[RowKey, Run]]:
    """Yield a record's evidence for its row, and any failures that its machine explains."""
    record = stored.record
    outcomes = tuple(map(attrgetter("name", "status"), record.stages))
    is_ordinary, is_defect = _which_are_evidence(record.place, outcomes)
    stages = list(compress(record.stages, is_ordinary))
    defects = list(compress(record.stages, is_defect))
    failed = [stage for stage in stages if stage.status != "ok"]
    key = RowKey.of(record)
    if excused := [stage for stage in failed if is_the_machines_failure(stage, record)]:
        yield key._replace(on_bad_machine=True), Run(stored, machine, excused, [])
        stages = [stage for stage in stages if stage not in excused]
    if stages or defects:
        yield key, Run(stored, machine, stages, defects)


@functools.lru_cache(maxsize=1024)  # Most records end alike.
def _which_are_evidence(
    place: Place, outcomes: tuple[tuple[str, str], ...]
) -> tuple[list[bool], list[bool]]:
    """Say of each name and status whether it is an ordinary stage's evidence, and a defect's."""
    is_ordinary, is_defect = [], []
    for name, status in outcomes:
        role = role_of(name)
        counts = role.published and place.judges(name, status)
        is_ordinary.append(counts and not role.is_defect)
        is_defect.append(counts and role.is_defect)
    return is_ordinary, is_defect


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
