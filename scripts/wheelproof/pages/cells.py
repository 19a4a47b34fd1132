"""One stage's results, over all machines, in a few words."""

from dataclasses import dataclass
from typing import Literal

from wheelproof.evidence.results import Observation
from wheelproof.evidence.rows import Row
from wheelproof.evidence.summary import StageSummary, Standing
from wheelproof.pages import words
from wheelproof.pages.words import listed
from wheelproof.records.model import Attempt
from wheelproof.records.places import PassTone

Tone = Literal[PassTone, "caution", "bad", "info", "none"]
_TONES: dict[Standing, Tone] = {Standing.DISPUTED: "caution", Standing.BROKEN: "bad"}


@dataclass(frozen=True)
class Cell:
    tone: Tone
    text: str
    note: str = ""


def stage_cell(row: Row, stage: StageSummary) -> Cell:
    tone = _TONES.get(row.standing_of(stage), row.place.tone)
    if not row.is_overruled(stage):
        return Cell(tone, *stage_words(stage))
    worst = stage.failures[0]
    passes = f"it passes {row.overruled[worst].whereabouts}"
    if worst.is_suspicion:
        return Cell(tone, row.place.ok, f"a false alarm of the scan, as {passes}")
    return Cell(tone, _outcome(worst), f"but {passes}")


def stage_words(stage: StageSummary) -> tuple[str, str]:
    """Return a cell's text and note. Disagreement is never merged to the best."""
    tries = (words.try_outcome(each, result.place) for result, each in stage.workaround_failures)
    asides: list[str | None] = list(dict.fromkeys(tries))
    if not stage.failures:
        earlier = "failed in an earlier run" if stage.failed_before else None
        return stage.place.ok, listed(earlier, *asides)
    worst = stage.failures[0]
    outcome = _outcome(worst)
    asides = [aside for aside in asides if aside != outcome]
    for workaround in stage.workarounds_that_failed_before:
        asides.append(f"failed with {words.title_of(workaround)} in an earlier run")
    asides.append(words.unproven_pass(worst.stage))
    if stage.passed_as_well(worst):
        asides.append("passed in another run")
    if passing := stage.passing_plainly:
        text = f"{stage.place.ok} on {passing} of {passing + len(stage.failures)} machines"
        return text, listed(f"else {outcome}", *asides)
    failures, runs = worst.stage.count_with(worst.workaround)
    return outcome, listed(f"{failures} of {runs} tries" if failures < runs else None, *asides)


def stage_verdict(stage: StageSummary) -> str:
    worst = stage.failures[0]
    text, _ = stage_words(stage)
    if (worst.workaround or worst.place.qualifier) and text != _outcome(worst):
        text += f", else {_outcome(worst)}"
    return words.with_cause(text, worst.verdict.cause)


def name_and_cause(stage: StageSummary) -> str:
    cause = stage.failures[0].verdict.cause if stage.failures else None
    return f"{stage.name}: {cause}" if cause else stage.name


def _outcome(result: Observation) -> str:
    if result.cures:
        return words.with_workaround(result.place.qualified("ok"), result.cures[0])
    if isinstance(result.verdict, Attempt):
        return words.try_outcome(result.verdict, result.place)
    return words.status_of(result.stage, result.stored.record)
