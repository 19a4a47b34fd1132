"""The columns of the matrix, and what one row says in each."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from wheelproof.diagnosis import base_workaround
from wheelproof.evidence.machines import count_others
from wheelproof.evidence.needs import stages_in, suite_stages
from wheelproof.evidence.results import Observation
from wheelproof.evidence.rows import Row
from wheelproof.evidence.summary import StageSummary
from wheelproof.pages.words import (
    conditions_of,
    defects_headline,
    defects_remark,
    listed,
    status_of,
    title_of,
    unproven_pass,
    with_cause,
    with_workaround,
)
from wheelproof.records.model import NOT_EMULATED, Attempt, severity
from wheelproof.records.places import LINKED, PLACES, PassTone
from wheelproof.stages import DEFECTS, EXTRAS, LOAD, role_of
from wheelproof.text import count

Tone = Literal[PassTone, "caution", "bad", "info", "none"]
COLUMN_ORDER = (LOAD, "Math", "Scatter", "Neural", "MJX", "PPO", EXTRAS, "ONNX", DEFECTS.group)
"""From small programs to large. Any other group follows these, in alphabetical order."""

RESULTS = {
    **{place.result: place.result_title for place in PLACES},
    "caution": "With cautions",
    "bad": "Failed",
}
"""The values of `results_of`, with their titles."""

_BEST_TO_WORST: tuple[Tone, ...] = ("none", "ok", "emulated", "compiled", "caution", "bad")


@dataclass(frozen=True)
class Cell:
    """A verdict in a few words, and a note in smaller print."""

    tone: Tone
    text: str
    note: str = ""


def stages_by_column() -> dict[str, list[str]]:
    """Return the stages of every column, in the columns' order."""
    groups = {role_of(name).group for name in suite_stages()}
    return {group: stages_in(group) for group in in_column_order(groups)}


def columns(row: Row) -> list[str]:
    """Return the columns that a row has tested."""
    return in_column_order(role_of(name).group for name in [*row.stages, *row.defects])


def in_column_order(groups: Iterable[str]) -> list[str]:
    distinct = set(groups)
    known = [group for group in COLUMN_ORDER if group in distinct]
    return known + sorted(distinct.difference(COLUMN_ORDER))


def column_of(row: Row, group: str) -> list[StageSummary]:
    return [stage for name, stage in row.stages.items() if role_of(name).group == group]


def stage_cell(stage: StageSummary) -> Cell:
    """Sum up one stage over all of its machines. Disagreement is never merged to the best."""
    place = stage.place
    asides = list(dict.fromkeys(try_outcome(*each) for each in stage.workaround_failures))
    if not stage.failures:
        if stage.failed_before:
            return Cell("caution", place.ok, listed("failed in an earlier run", *asides))
        return Cell(place.tone, place.ok, listed(*asides))
    worst = stage.failures[0]
    outcome = _outcome(worst)
    asides = [aside for aside in asides if aside != outcome]
    for workaround in stage.workarounds_that_failed_before:
        asides.append(f"failed with {title_of(workaround)} in an earlier run")
    if unproven := unproven_pass(worst.stage):
        asides.append(unproven)
    if stage.passed_as_well(worst):
        asides.append("passed in another run")
    if passing := count_others(stage.by_machine.keys(), {each.machine for each in stage.failures}):
        text = f"{place.ok} on {passing} of {passing + len(stage.failures)} machines"
        return Cell("caution", text, listed(f"else {outcome}", *asides))
    tone: Tone = "caution" if worst.works or worst.is_suspicion else "bad"
    return Cell(tone, outcome, listed(_failed_tries(worst), *asides))


def cell_in_row(row: Row, stage: StageSummary) -> Cell:
    """Return `stage_cell`, unless a place that shows more has overruled the stage's failures."""
    if not is_overruled(row, stage):
        return stage_cell(stage)
    worst = stage.failures[0]
    passes = f"it passes {row.overruled[worst].whereabouts}"
    if worst.is_suspicion:
        return Cell(row.place.tone, row.place.ok, f"a false alarm of the scan, as {passes}")
    return Cell("caution", _outcome(worst), f"but {passes}")


def is_overruled(row: Row, stage: StageSummary) -> bool:
    return bool(stage.failures) and all(each in row.overruled for each in stage.failures)


def stage_verdict(stage: StageSummary) -> str:
    """Return the text of a failing stage's cell, with its cause, for use in a sentence."""
    worst, text = stage.failures[0], stage_cell(stage).text
    if (worst.workaround or worst.place.qualifier) and text != _outcome(worst):
        text += f", else {_outcome(worst)}"
    return with_cause(text, worst.verdict.cause)


def try_outcome(result: Observation, attempt: Attempt) -> str:
    """Say how a try with a workaround ended: "fault with the Brax shim"."""
    return with_workaround(result.place.qualified(attempt.status), attempt.workaround)


def not_emulated(row: Row, group: str | None = None) -> list[str]:
    """Return the stages that have no result as they were not emulated, of one column or of all."""
    if row.place.has_whole_set:
        return []
    stages = (stage for run in row.runs for stage in run.stored.record.stages)
    left = {stage.name for stage in stages if stage.cause == NOT_EMULATED} - row.stages.keys()
    names = stages_in(group) if group else suite_stages()
    return [name for name in names if name in left and not role_of(name).is_defect]


def cell(row: Row, group: str) -> Cell:
    """Sum up a tested column by its worst stage; or, if all is well, by how much of it ran."""
    if group == DEFECTS.group:
        defects = row.defect_tally
        return Cell("info", defects_headline(defects, row.place), defects_remark(defects))
    stages = column_of(row, group)
    with_conditions = (stage for stage in stages if role_of(stage.name).conditions)
    conditions = conditions_of(each.stage for stage in with_conditions for each in stage.results)
    worst = max(stages, key=lambda stage: _badness(row, stage))
    shown, place = cell_in_row(row, worst), row.place
    if shown.tone != place.tone:
        faults = _workaround_faults([stage for stage in stages if stage is not worst])
        coverage = _coverage(row, stages, group) if role_of(worst.name).trains else ""
        note = listed(shown.note, name_and_cause(worst), *faults, coverage, conditions)
        return Cell(shown.tone, shown.text, note)
    faults = _workaround_faults(stages)
    if group == LOAD:
        left_out = [f"{name} not emulated" for name in not_emulated(row, group)]
        return Cell(place.tone, _how_far_it_loaded(row, stages), listed(*faults, *left_out))
    return Cell(place.tone, place.ok, listed(*faults, _coverage(row, stages, group), conditions))


def results_of(row: Row) -> list[str]:
    """Return those of `RESULTS` that fit a row. One that needs a workaround has passed as well."""
    tones = [cell_in_row(row, stage).tone for stage in row.stages.values()]
    worst = max(tones, key=_BEST_TO_WORST.index)
    used_a_device = any(role_of(name).proves == "device" for name in row.stages)
    passed = row.place.result if used_a_device else LINKED.result
    if worst == row.place.tone:
        return [passed]
    has_passed = not any(stage.failing or stage.failed_before for stage in row.stages.values())
    return [passed, worst] if has_passed else [worst]


def provenance(row: Row) -> str:
    """Say what a reader must know about where a row comes from, and from when."""
    record = row.record
    notes = ["reported, not run by this suite" if record.is_reported else row.place.note]
    if record.compiled_for and record.compiled_for != row.target:
        notes.append(f"for {record.compiled_for}")
    if record.gpu and not record.gpu.target:
        notes.append(record.gpu.name)
    notes += [record.variant, record.image]
    if record.label:
        notes.append(record.label)
    elif record.existing_environment:
        notes.append("an existing environment")
    if row.key.on_bad_machine:
        notes.append("the machine's problem, not the set's")
    if row.machines > 1:
        notes.append(f"{row.machines:,} machines")
    notes.append(record.started.date().isoformat())
    return listed(*notes)


def _outcome(result: Observation) -> str:
    if result.cures:
        return with_workaround(result.place.qualified("ok"), result.cures[0])
    if isinstance(attempt := result.verdict, Attempt):
        return try_outcome(result, attempt)
    return status_of(result.stage, result.stored.record)


def _failed_tries(result: Observation) -> str:
    """Say how many tries failed, if others like them passed."""
    failures, runs = result.stage.count_with(result.workaround)
    return f"{failures} of {runs} tries" if failures < runs else ""


def _coverage(row: Row, tested: list[StageSummary], group: str) -> str:
    """Say how much of a column was tested, if not all. Of training, say what was trained."""
    whole = len(stages_in(group))
    if len(tested) >= whole:
        return ""
    if learners := listed(*(role_of(stage.name).learner for stage in tested)):
        return f"only {learners}"
    left_out = len(not_emulated(row, group))
    untested = whole - len(tested) - left_out
    return listed(
        f"{count(len(tested), 'stage')} tested",
        f"{left_out} not emulated" if left_out else None,
        f"{untested} untested" if untested else None,
    )


def _badness(row: Row, stage: StageSummary) -> tuple[int, int, bool]:
    """Rank a column's stages. Of two that are cured, the one that needs more is the worse."""
    tone = _BEST_TO_WORST.index(cell_in_row(row, stage).tone)
    if not stage.failures:
        return tone, 0, False
    worst = stage.failures[0]
    return tone, severity(worst.verdict), any(base_workaround(cure) for cure in worst.cures[:1])


def name_and_cause(stage: StageSummary) -> str:
    cause = stage.failures[0].verdict.cause if stage.failures else None
    return f"{stage.name}: {cause}" if cause else stage.name


def _workaround_faults(stages: list[StageSummary]) -> list[str]:
    """Name the GPU faults that workarounds met in these stages, which a cell must never hide."""
    tries = [each for stage in stages for each in stage.workaround_failures]
    faults = [(result, attempt) for result, attempt in tries if attempt.status == "fault"]
    return list(dict.fromkeys(f"{each[0].stage.name}: {try_outcome(*each)}" for each in faults))


def _how_far_it_loaded(row: Row, passed: list[StageSummary]) -> str:
    proven = {role_of(stage.name).proves for stage in passed}
    if "device" in proven:
        return row.place.ok
    return "links" if "link" in proven else "installs"
