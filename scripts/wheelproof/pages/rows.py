"""One row of the matrix in words: a cell for each column, and why each stage did not pass."""

from collections.abc import Iterable

from wheelproof.diagnosis import base_workaround
from wheelproof.evidence.needs import stages_in, suite_stages
from wheelproof.evidence.results import Observation, stated_conditions
from wheelproof.evidence.rows import Row
from wheelproof.evidence.summary import StageSummary, Standing
from wheelproof.host.hardware import known_bad
from wheelproof.host.model import facts
from wheelproof.pages import words
from wheelproof.pages.cells import Cell, name_and_cause, stage_cell, stage_verdict
from wheelproof.pages.failures import problems_of
from wheelproof.pages.words import host_calls_note, listed, not_emulated_note
from wheelproof.records.model import StageResult, severity
from wheelproof.records.places import LINKED, PLACES
from wheelproof.stages import DEFECTS, EXTRAS, LOAD, role_of
from wheelproof.text import first_few, slug

RESULTS = {place.result: place.result_title for place in PLACES}
RESULTS |= {"caution": "With cautions", "bad": "Failed"}
"""The site's filters, with their titles."""
MAX_LABELS = 12
_ORDER = (LOAD, "Math", "Scatter", "Neural", "MJX", "PPO", EXTRAS, "ONNX", DEFECTS.group)
"""From small programs to large. Any other group follows these, in alphabetical order."""


class RowView:
    is_recommended = False

    def __init__(self, row: Row) -> None:
        self.row, self.name, self.anchor = row, row.name, row.anchor
        self.provenance = provenance(row)
        self.labels = row.labels_of({run.machine for run in row.runs})

        tested = in_column_order(role_of(name).group for name in [*row.stages, *row.defects])
        self.columns = {group: Column(row, group) for group in tested}
        self.troubles = [each for column in self.columns.values() for each in column.troubles]
        self.on_the_host = [each for column in self.columns.values() for each in column.on_the_host]

        machines = f"Machines: {first_few(self.labels, MAX_LABELS)}." if self.labels else None
        notes = [machines, not_emulated_note(row.not_emulated), host_calls_note(self.on_the_host)]
        self.notes = [note for note in notes if note]

    def cell(self, group: str) -> Cell:
        if group in self.columns:
            return self.columns[group].cell
        is_left_out = any(role_of(name).group == group for name in self.row.not_emulated)
        return Cell("none", "not emulated" if is_left_out else "untested")


def results_of(row: Row) -> list[str]:
    """Return those of `RESULTS` that fit a row. One that needs a workaround has passed as well."""
    worst = max(row.standing_of(stage) for stage in row.stages.values())
    used_a_device = any(role_of(name).proves == "device" for name in row.stages)
    passed = row.place.result if used_a_device else LINKED.result
    if worst == Standing.WORKS:
        return [passed]
    if worst == Standing.BROKEN:
        return ["bad"]
    has_failed = any(stage.failing or stage.failed_before for stage in row.stages.values())
    return ["caution"] if has_failed else [passed, "caution"]


def provenance(row: Row) -> str:
    record = row.record
    notes = ["reported, not run by this suite" if record.is_reported else row.place.note]
    if record.compiled_for and record.compiled_for != row.target:
        notes.append(f"for {record.compiled_for}")
    if record.gpu and not record.gpu.target:
        notes.append(record.gpu.name)
    notes += [record.variant, record.image, record.label]
    if record.existing_environment and not record.label:
        notes.append("an existing environment")
    if row.key.on_bad_machine:
        notes.append("the machine's problem, not the set's")
    if row.machines > 1:
        notes.append(f"{row.machines:,} machines")
    return listed(*notes, record.started.date().isoformat())


def in_column_order(groups: Iterable[str]) -> list[str]:
    distinct = set(groups)
    return [group for group in _ORDER if group in distinct] + sorted(distinct.difference(_ORDER))


def stages_by_column() -> dict[str, list[str]]:
    groups = {role_of(name).group for name in suite_stages()}
    return {group: stages_in(group) for group in in_column_order(groups)}


class Column:
    def __init__(self, row: Row, group: str) -> None:
        self._row, self._group = row, group
        self._stages = [stage for name, stage in row.stages.items() if role_of(name).group == group]
        self.anchor = f"{row.anchor}--{slug(group.lower())}"
        self.defects = row.defect_tally if group == DEFECTS.group else None
        self.not_emulated = [name for name in row.not_emulated if role_of(name).group == group]
        troubled = [each for each in self._stages if each.failed_runs or each.workaround_failures]
        self.troubles = [Trouble(row, stage) for stage in troubled]
        self.passed = [stage.name for stage in self._stages if stage not in troubled]
        self.cell = self._summed_up()

    @property
    def untested(self) -> list[str]:
        if self._group in (LOAD, DEFECTS.group):
            return []
        accounted_for = {*self._row.stages, *self.not_emulated}
        return [name for name in stages_in(self._group) if name not in accounted_for]

    @property
    def results(self) -> list[Observation]:
        if self._group == DEFECTS.group:
            return list(self._row.defects.values())
        return [result for stage in self._stages for result in stage.results]

    @property
    def on_the_host(self) -> list[StageResult]:
        """The results in which an emulator stood in for the vendor's libraries."""
        if self._row.place.has_whole_set:
            return []
        return [each.stage for each in self.results if each.stage.host_calls]

    def _summed_up(self) -> Cell:
        row, stages, place = self._row, self._stages, self._row.place
        if self.defects is not None:
            headline = words.defects_headline(self.defects, place)
            return Cell("info", headline, words.defects_remark(self.defects))
        stating = [stage for stage in stages if role_of(stage.name).conditions]
        conditions = words.conditions_of(each.stage for stage in stating for each in stage.results)
        worst = max(stages, key=self._badness)
        if row.standing_of(worst) != Standing.WORKS:
            shown = stage_cell(row, worst)
            faults = _workaround_faults([stage for stage in stages if stage is not worst])
            coverage = self._coverage() if role_of(worst.name).trains else None
            note = listed(shown.note, name_and_cause(worst), *faults, coverage, conditions)
            return Cell(shown.tone, shown.text, note)
        faults = _workaround_faults(stages)
        if self._group != LOAD:
            return Cell(place.tone, place.ok, listed(*faults, self._coverage(), conditions))
        proven = {role_of(stage.name).proves for stage in stages}
        how_far = "links" if "link" in proven else "installs"
        note = listed(*faults, *(f"{name} not emulated" for name in self.not_emulated))
        return Cell(place.tone, place.ok if "device" in proven else how_far, note)

    def _badness(self, stage: StageSummary) -> tuple[Standing, int, bool]:
        if not stage.failures:
            return stage.standing, 0, False
        worst = stage.failures[0]
        needs_two = any(base_workaround(cure) for cure in worst.cures[:1])
        return self._row.standing_of(stage), severity(worst.verdict), needs_two

    def _coverage(self) -> str | None:
        tested, total = len(self._stages), len(stages_in(self._group))
        if tested >= total:
            return None
        if learners := listed(*(role_of(stage.name).learner for stage in self._stages)):
            return f"only {learners}"
        left_out = f"{len(self.not_emulated)} not emulated" if self.not_emulated else None
        return listed(f"{tested} of {total} stages tested", left_out)


def _workaround_faults(stages: list[StageSummary]) -> list[str]:
    """Name the GPU faults that workarounds met in these stages, which a cell must never hide."""
    faults = []
    for stage in stages:
        for result, attempt in stage.workaround_failures:
            if attempt.status == "fault":
                faults.append(f"{stage.name}: {words.try_outcome(attempt, result.place)}")
    return list(dict.fromkeys(faults))


class Trouble:
    """A stage that did not simply pass."""

    def __init__(self, row: Row, stage: StageSummary) -> None:
        self.stage = stage.name
        self.cell = stage_cell(row, stage)
        self.problems = [] if row.is_overruled(stage) else problems_of(row.stages, stage)
        self.verdict = f"{self.cell.text}, {self.cell.note}"
        self.notes: list[str] = []
        if not self.problems:
            return
        failure, stored = self.problems[0]
        if stage.failures:
            self.verdict = stage_verdict(stage)
            passes = [result for result in stage.results if result.stage.status == "ok"]
            for verb, results in (("fails", stage.failures), ("passes", passes)):
                if labels := row.labels_of({result.machine for result in results}):
                    self.notes.append(f"It {verb} on {first_few(labels, MAX_LABELS)}.")
            self.notes += [f"The machines differ: {line}." for line in machines_differ(stage)[:3]]
        else:
            outcome = words.with_remark(failure.outcome, failure.cause)
            self.verdict = f"{row.place.qualified('ok')}, but {outcome}"
        for rule in known_bad(stored.record.host, stored.record.gpu):
            self.notes.append(f"On that machine, {rule.problem}.")


def machines_differ(stage: StageSummary) -> list[str]:
    if not 0 < len(stage.failures) < len(stage.results):
        return []
    passing: list[dict[str, str]] = []
    failing: list[dict[str, str]] = []
    for result in stage.results:
        record = result.stored.record
        known = facts(record.host, record.gpu) | stated_conditions(result.stage)
        (passing if result.stage.status == "ok" else failing).append(known)
    lines = []
    for name in sorted(set().union(*passing, *failing)):
        good = {known.get(name, "none") for known in passing}
        bad = {known.get(name, "none") for known in failing}
        if good.isdisjoint(bad):
            passes, fails = first_few(sorted(good), 3, " or "), first_few(sorted(bad), 3, " or ")
            lines.append(f"{name} is {passes} where it passes, {fails} where it fails")
    return lines
