"""The columns of the matrix, and what one row says in each."""

from dataclasses import dataclass
from itertools import islice
from typing import Literal

from wheelproof.diagnosis import underneath
from wheelproof.evidence.machines import count_others
from wheelproof.evidence.rows import Result, Row
from wheelproof.pages.problems import workaround_problems, workarounds_that_failed_before
from wheelproof.pages.words import (
    conditions_of,
    host_calls_note,
    listed,
    not_emulated_note,
    status_of,
    title_of,
    unproven_pass,
    with_cause,
    with_workaround,
)
from wheelproof.records.model import severity
from wheelproof.records.places import LINKED, PLACES, PassTone
from wheelproof.records.store import Stored
from wheelproof.stages import DEFECTS, INSTALL, LOAD, STAGES, role_of
from wheelproof.text import count

Tone = Literal[PassTone, "caution", "bad", "info", "none"]
SYMBOLS: dict[Tone, str] = {
    "ok": "✅",
    "emulated": "🟣",
    "compiled": "🔷",
    "caution": "⚠️",
    "bad": "❌",
    "info": "🐞",
    "none": "",
}
COLUMN_ORDER = (LOAD, "Math", "Scatter", "Neural", "MJX", "PPO", "ONNX", DEFECTS.group)
"""From small programs to large. Any other group follows these, in alphabetical order."""

RESULTS = {
    **{place.result: place.result_title for place in PLACES},
    "caution": "With cautions",
    "bad": "Failed",
}
"""The values of `result_of`, with their titles."""

_BEST_TO_WORST: tuple[Tone, ...] = ("none", "ok", "emulated", "compiled", "caution", "bad")


@dataclass(frozen=True)
class Cell:
    """A verdict in a few words, and a note in smaller print."""

    tone: Tone
    text: str
    note: str = ""


def plain_pass(row: Row) -> Cell:
    """Return the cell of a stage that passed in this row, with nothing more to say."""
    return Cell(row.place.tone, row.place.ok)


def suite_stages() -> list[str]:
    """Return the stages that a full run holds, in the order in which they run."""
    return [INSTALL] + [name for name, stage in STAGES.items() if stage.suite]


def stages_in(group: str) -> list[str]:
    """Return the stages that make up a column."""
    return [name for name in suite_stages() if role_of(name).group == group]


def stages_by_column() -> dict[str, list[str]]:
    """Return the stages of every column, in the columns' order."""
    groups = {role_of(name).group for name in suite_stages()}
    return {group: stages_in(group) for group in _in_column_order(groups)}


def training_columns() -> list[str]:
    """Return the columns that hold a stage that tests training."""
    groups = {stage.group for stage in STAGES.values() if stage.role.trains and stage.suite}
    return _in_column_order(groups)


def columns(rows: list[Row]) -> list[str]:
    """Return the columns that at least one of these rows has tested."""
    groups = set()
    for row in rows:
        for stage in row.results:
            groups.add(role_of(stage).group)
        if row.defects:
            groups.add(DEFECTS.group)
    return _in_column_order(groups)


def _in_column_order(groups: set[str]) -> list[str]:
    known = [group for group in COLUMN_ORDER if group in groups]
    return known + sorted(groups.difference(COLUMN_ORDER))


def stages_run(row: Row, group: str | None = None) -> list[str]:
    """Return the stages that a row has results for, in one column or in all.

    This suite's stages come in their own order, and then any that only another checker knows.
    """
    names = [name for name in suite_stages() if name in row.results]
    names += sorted(row.results.keys() - names)
    if group is None:
        return names
    return [name for name in names if role_of(name).group == group]


def stage_cell(row: Row, stage: str) -> Cell:
    """Sum up one stage over all of a row's machines. Disagreement is never merged to the best."""
    passed = plain_pass(row)
    if stage not in row.flaky and stage not in row.failed_workarounds:
        return passed
    failures = row.failures(stage)
    if not failures:
        if row.failed_before(stage):
            note = listed("failed in an earlier run", *_asides(row, stage))
            return Cell("caution", passed.text, note)
        return Cell(passed.tone, passed.text, listed(*_asides(row, stage)))
    worst = failures[0]
    outcome = _outcome(worst)
    asides = [aside for aside in _asides(row, stage) if aside != outcome]
    for workaround in workarounds_that_failed_before(row, stage):
        asides.append(f"failed with {title_of(workaround)} in an earlier run")
    if unproven := unproven_pass(worst.stage):
        asides.append(unproven)
    if row.passed_as_well(worst):
        asides.append("passed in another run")
    if passing := count_others(row.results[stage].keys(), {each.machine for each in failures}):
        text = f"{passed.text} on {passing} of {passing + len(failures)} machines"
        return Cell("caution", text, listed(f"else {outcome}", *asides))
    tone: Tone = "caution" if worst.stage.cures else "bad"
    return Cell(tone, outcome, listed(_failed_tries(worst), *asides))


def stage_verdict(row: Row, stage: str) -> str:
    """Return the text of a failing stage's cell, with its cause, for use in a sentence."""
    worst = row.failures(stage)[0]
    text = stage_cell(row, stage).text
    if (worst.workaround or worst.place.qualifier) and text != _outcome(worst):
        text += f", else {_outcome(worst)}"
    return with_cause(text, worst.verdict.cause)


def failing_stages(row: Row, stages: list[str]) -> str:
    """List stages that fail, with where if no device failed them: "fft, sort in emulation"."""
    return listed(*(row.failures(stage)[0].place.qualified(stage) for stage in stages))


def not_emulated(row: Row, group: str | None = None) -> list[str]:
    """Return the stages that have no result as they were not emulated, of one column or of all."""
    left = row.not_emulated - row.results.keys()
    if not left:
        return []
    return [name for name in (stages_in(group) if group else suite_stages()) if name in left]


def emulation_notes(row: Row) -> list[str]:
    """Return sentences on what a row's emulator left out, and on what the host did for it."""
    notes = [not_emulated_note(left)] if (left := not_emulated(row)) else []
    return notes + ([calls] if (calls := host_calls_note(row.with_host_calls())) else [])


def _outcome(result: Result) -> str:
    if result.stage.cures:
        return with_workaround(result.place.qualified("ok"), result.stage.cures[0])
    if result.workaround:
        return with_workaround(result.place.qualified(result.verdict.status), result.workaround)
    return status_of(result.stage, result.stored.record)


def _failed_tries(result: Result) -> str:
    """Say how many tries failed, if others like them passed."""
    workaround = result.workaround
    tries = [attempt for attempt in result.stage.attempts if attempt.workaround == workaround]
    failed = [attempt for attempt in tries if attempt.status != "ok"]
    if len(failed) == len(tries):
        return ""
    return f"{len(failed)} of {len(tries)} tries"


def _asides(row: Row, stage: str) -> list[str]:
    """Name each new way in which a workaround failed, once."""
    outcomes = [problem.failure.outcome for problem in workaround_problems(row, stage)]
    return list(dict.fromkeys(outcomes))


def cell(row: Row, group: str) -> Cell:
    """Sum up a column by its worst stage; or, when all is well, by how much of it was tested."""
    if group == DEFECTS.group and (defects := row.defect_tally):
        return Cell("info", defects.headline(row.place), defects.remark)
    names = stages_run(row, group)
    if not names:
        return Cell("none", "not emulated" if not_emulated(row, group) else "untested")
    conditions = _conditions(row, names)
    worst_name = max(names, key=lambda name: _badness(row, name))
    worst = stage_cell(row, worst_name)
    passed = plain_pass(row)
    if worst.tone != passed.tone:
        faults = _workaround_faults(row, [name for name in names if name != worst_name])
        coverage = _coverage(row, names, group) if role_of(worst_name).trains else ""
        note = listed(worst.note, _name_and_cause(row, worst_name), *faults, coverage, conditions)
        return Cell(worst.tone, worst.text, note)
    faults = _workaround_faults(row, names)
    if group == LOAD:
        left_out = [f"{name} not emulated" for name in not_emulated(row, group)]
        return Cell(passed.tone, _how_far_it_loaded(row, names), listed(*faults, *left_out))
    return Cell(passed.tone, passed.text, listed(*faults, _coverage(row, names, group), conditions))


def _coverage(row: Row, tested: list[str], group: str) -> str:
    """Say how much of a column was tested, if not all. Of training, say what was trained."""
    whole = len(stages_in(group))
    if len(tested) >= whole:
        return ""
    if learners := listed(*(role_of(name).learner for name in tested)):
        return f"only {learners}"
    left_out = len(not_emulated(row, group))
    untested = whole - len(tested) - left_out
    return listed(
        f"{count(len(tested), 'stage')} tested",
        f"{left_out} not emulated" if left_out else None,
        f"{untested} untested" if untested else None,
    )


def _conditions(row: Row, stages: list[str]) -> str:
    results = []
    for stage in stages:
        if role_of(stage).conditions:
            results += row.results_of(stage)
    return conditions_of(result.stage for result in results)


def _badness(row: Row, stage: str) -> tuple[int, int, bool]:
    """Rank a column's stages. Of two that are cured, the one that needs more is the worse."""
    tone = _BEST_TO_WORST.index(stage_cell(row, stage).tone)
    failures = row.failures(stage)
    if not failures:
        return tone, 0, False
    needs_two = any(underneath(cure) for cure in failures[0].stage.cures[:1])
    return tone, severity(failures[0].verdict), needs_two


def _name_and_cause(row: Row, stage: str) -> str:
    failures = row.failures(stage)
    if failures and failures[0].verdict.cause:
        return f"{stage}: {failures[0].verdict.cause}"
    return stage


def _workaround_faults(row: Row, stages: list[str]) -> list[str]:
    """Name the GPU faults that workarounds met in these stages, which a cell must never hide."""
    faults = []
    for stage in stages:
        for failure, _ in workaround_problems(row, stage):
            phrase = f"{stage}: {failure.outcome}"
            if failure.status == "fault" and phrase not in faults:
                faults.append(phrase)
    return faults


def _how_far_it_loaded(row: Row, passed: list[str]) -> str:
    proven = {role_of(name).proves for name in passed}
    if "device" in proven:
        return row.place.ok
    if "link" in proven:
        return "links"
    return "installs"


def worst_tone(row: Row) -> Tone:
    """Return the tone of a row's worst stage."""
    tones = [stage_cell(row, stage).tone for stage in row.results]
    return max(tones, key=_BEST_TO_WORST.index)


def result_of(row: Row) -> str:
    """Sum up a whole row as one of `RESULTS`. Only what computed on a GPU is "ok"."""
    tone = worst_tone(row)
    if tone != row.place.tone:
        return tone
    used_a_device = any(role_of(stage).proves == "device" for stage in row.results)
    return row.place.result if used_a_device else LINKED.result


def records_behind(row: Row, group: str, most: int) -> list[Stored]:
    """Return the newest `most` of the records that a cell rests on."""
    results = [result for stage in stages_run(row, group) for result in row.results_of(stage)]
    if group == DEFECTS.group:
        results += row.defects.values()
    used = {id(result.stored) for result in results}
    return list(islice((stored for stored in row.evidence if id(stored) in used), most))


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
