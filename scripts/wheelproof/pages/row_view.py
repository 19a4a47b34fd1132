"""One row of the matrix, as plain values."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from wheelproof.evidence.defects import DefectTally
from wheelproof.evidence.machines import MachineKey
from wheelproof.evidence.needs import stages_in
from wheelproof.evidence.results import Observation
from wheelproof.evidence.rows import Row, device_of
from wheelproof.evidence.summary import StageSummary
from wheelproof.host.hardware import known_bad
from wheelproof.pages import cells
from wheelproof.pages.cells import Cell
from wheelproof.pages.problems import Problem, machines_differ, problems_of
from wheelproof.pages.words import (
    host_calls_note,
    not_emulated_note,
    some_labels,
    with_remark,
)
from wheelproof.records.model import Record, StageResult
from wheelproof.records.store import Stored
from wheelproof.stages import DEFECTS, LOAD, role_of
from wheelproof.text import natural, slug


@dataclass(frozen=True, kw_only=True)
class Trouble:
    """A stage that did not simply pass."""

    stage: str
    cell: Cell
    verdict: str
    problems: list[Problem]
    notes: list[str]
    """Sentences on the machines on which it fails."""


@dataclass(frozen=True, kw_only=True)
class Column:
    cell: Cell
    anchor: str
    passed: list[str]
    troubles: list[Trouble]
    not_emulated: list[str]
    untested: list[str]
    host_calls: str | None
    defects: DefectTally | None
    records: list[Stored]


@dataclass(frozen=True, kw_only=True)
class RowView:
    name: str
    target: str
    anchor: str
    record: Record
    """The newest, which describes the row."""
    device: str
    provenance: str
    machines: int
    labels: list[str]
    results: list[str]
    stages: dict[str, Cell]
    columns: dict[str, Column]
    """Those that it has tested."""
    not_emulated: list[str]
    host_calls: list[str]
    notes: list[str]
    defects: DefectTally
    records: list[Stored]

    @property
    def troubles(self) -> list[Trouble]:
        return [each for column in self.columns.values() for each in column.troubles]

    def cell(self, group: str) -> Cell:
        if group in self.columns:
            return self.columns[group].cell
        is_left_out = any(role_of(name).group == group for name in self.not_emulated)
        return Cell("none", "not emulated" if is_left_out else "untested")


def row_view(row: Row) -> RowView:
    stages = {name: cells.cell_in_row(row, stage) for name, stage in row.stages.items()}
    left_out, labels = cells.not_emulated(row), _labels_of(row, row.labels)
    on_the_host = _with_host_calls(row, chain(_results(row.stages.values()), row.defects.values()))
    notes = [
        f"Machines: {some_labels(labels)}." if labels else None,
        not_emulated_note(left_out) if left_out else None,
        host_calls_note(on_the_host),
    ]
    return RowView(
        name=row.name,
        target=row.target,
        anchor=row.anchor,
        record=row.record,
        device=device_of(row.record),
        provenance=cells.provenance(row),
        machines=row.machines,
        labels=labels,
        results=cells.results_of(row),
        stages=stages,
        columns={group: _column(row, group, stages, left_out) for group in cells.columns(row)},
        not_emulated=left_out,
        host_calls=sorted({call for stage in on_the_host for call in stage.host_calls}),
        notes=[note for note in notes if note],
        defects=row.defect_tally,
        records=row.evidence,
    )


def _column(row: Row, group: str, shown: dict[str, Cell], not_emulated: list[str]) -> Column:
    stages, plain = cells.column_of(row, group), Cell(row.place.tone, row.place.ok)
    is_defects = group == DEFECTS.group
    results = list(row.defects.values() if is_defects else _results(stages))
    missing = [name for name in stages_in(group) if name not in row.stages]
    untested = [name for name in missing if name not in not_emulated]
    return Column(
        cell=cells.cell(row, group),
        anchor=f"{row.anchor}--{slug(group.lower())}",
        passed=[stage.name for stage in stages if shown[stage.name] == plain],
        troubles=[_trouble(row, each) for each in stages if shown[each.name] != plain],
        not_emulated=[name for name in missing if name in not_emulated],
        untested=[] if is_defects or group == LOAD else untested,
        host_calls=host_calls_note(_with_host_calls(row, results)),
        defects=row.defect_tally if is_defects else None,
        records=row.records_of(results),
    )


def _trouble(row: Row, stage: StageSummary) -> Trouble:
    cell = cells.cell_in_row(row, stage)
    problems = [] if cells.is_overruled(row, stage) else problems_of(row.stages, stage)
    if not problems:
        return Trouble(
            stage=stage.name, cell=cell, verdict=f"{cell.text}, {cell.note}", problems=[], notes=[]
        )
    failure, record = problems[0].failure, problems[0].stored.record
    if stage.failures:
        verdict = cells.stage_verdict(stage)
    else:
        verdict = f"{row.place.qualified('ok')}, but {with_remark(failure.outcome, failure.cause)}"
    notes = _where_it_fails(row, stage)
    notes += [f"The machines differ: {line}." for line in machines_differ(stage)[:3]]
    notes += [f"On that machine, {rule.problem}." for rule in known_bad(record.host, record.gpu)]
    return Trouble(stage=stage.name, cell=cell, verdict=verdict, problems=problems, notes=notes)


def _where_it_fails(row: Row, stage: StageSummary) -> list[str]:
    if not (row.labels and stage.failures):
        return []
    passing = [each.machine for each in stage.results if each.stage.status == "ok"]
    named = {
        "fails": _labels_of(row, (each.machine for each in stage.failures)),
        "passes": _labels_of(row, passing),
    }
    parts = [f"{verb} on {some_labels(labels)}" for verb, labels in named.items() if labels]
    return [f"It {'; it '.join(parts)}."] if parts else []


def _labels_of(row: Row, machines: Iterable[MachineKey]) -> list[str]:
    return sorted({row.labels[each] for each in machines if each in row.labels}, key=natural)


def _results(stages: Iterable[StageSummary]) -> Iterator[Observation]:
    return (result for stage in stages for result in stage.by_machine.values())


def _with_host_calls(row: Row, results: Iterable[Observation]) -> list[StageResult]:
    if row.place.has_whole_set:
        return []  # It had the libraries themselves.
    return [each.stage for each in results if each.stage.host_calls]
