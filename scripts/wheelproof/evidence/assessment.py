"""Judge the evidence about one set against the stages that a user needs. See docs/advice.md."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from wheelproof.diagnosis import CauseId
from wheelproof.evidence.needs import framework_for, training_stages, workload_stages
from wheelproof.evidence.rows import Row
from wheelproof.evidence.votes import Votes, mostly_passes, votes_on
from wheelproof.pages.cells import failing_stages, stage_cell, stage_verdict, stages_run
from wheelproof.pages.problems import (
    unsafe_workarounds,
    workaround_problems,
    workarounds_that_failed_before,
)
from wheelproof.pages.words import title_of, with_cause, with_remark
from wheelproof.sets.model import WheelSet
from wheelproof.stages import LOAD, Framework, role_of


class Standing(IntEnum):
    """How well a set meets the needs, from best to worst."""

    WORKS = 0
    WITH_WORKAROUND = 1
    DISPUTED = 2
    UNTESTED = 3
    BROKEN = 4


@dataclass(frozen=True)
class Assessment:
    """A set's standing, which is that of the worst stage that counts, and the reasons for it."""

    row: Row
    """The row that shows the standing best."""
    standing: Standing
    reasons: list[str]
    """Those that decide the standing come first."""
    workarounds: list[str]
    """The workarounds to apply. None of them was seen to fail."""
    other_failures: list[str]
    """The stages that fail on some machine, but do not count for these needs."""
    exceptions: list[str] = field(default_factory=list)
    """Those of `other_failures` that fail on most machines, with no cure."""
    exceptions_in_words: str = ""
    """Says of each that no device failed where it did fail."""
    rows: list[Row] = field(default_factory=list)
    """All the rows that were counted."""
    session: WheelSet | None = None
    """The session file that has this definition, if `recommend` found one."""

    standing_without_accidents: Standing = Standing.WORKS
    """What its standing would be if each lone accident that is disputed had not happened."""

    @property
    def name(self) -> str:
        """The name of the set today. Its records may have an earlier one."""
        return self.session.name if self.session else self.row.name

    @property
    def run_on_a_device(self) -> set[str]:
        """The stages that have a result from the set's own device."""
        return {stage for row in self.rows if row.place.proves for stage in row.results}


class _StageAssessment(NamedTuple):
    standing: Standing
    reason: str | None = None
    cures: Sequence[str] = ()


def assess(row: Row, needed: Sequence[str], if_tested: Sequence[str] = ()) -> Assessment:
    """Judge a row by how it loads, by its framework's basics and by the needed stages.

    Those of `if_tested` that it has count as well. With nothing needed, so does its workload.
    """
    counted = _stages_that_count(row, needed, if_tested)
    vouched_for = _stages_vouched_for(row, framework_for(needed))
    by_stage = {stage: _assess_stage(row, stage) for stage in counted}
    deciding = [stage for stage in counted if stage in row.results or stage not in vouched_for]
    standing = max((by_stage[stage].standing for stage in deciding), default=Standing.WORKS)
    without_accidents = [Standing.WORKS]
    for stage in deciding:
        is_disputed = by_stage[stage].standing == Standing.DISPUTED
        if not (is_disputed and votes_on(row, stage).is_lone_accident):
            without_accidents.append(by_stage[stage].standing)

    reasons, workarounds = [], []
    for stage, found in sorted(by_stage.items(), key=lambda pair: -pair[1].standing):
        if standing == Standing.BROKEN and found.standing == Standing.UNTESTED:
            continue  # Beside a failure, what is untested is only noise.
        if found.reason:
            reasons.append(found.reason)
        workarounds += _safe_cures(row, stage, found)

    others = [stage for stage in stages_run(row) if stage in row.flaky and stage not in counted]
    exceptions = []
    for stage in others:
        found = _assess_stage(row, stage)
        if found.standing == Standing.BROKEN and role_of(stage).group != LOAD:
            exceptions.append(stage)
        if found.reason and not needed and _is_ordinary(stage):
            reasons.append(found.reason)
            workarounds += _safe_cures(row, stage, found)
    for stage in stages_run(row):
        reasons += workaround_reasons(row, stage)
    return Assessment(
        row,
        standing,
        reasons=list(dict.fromkeys(reasons)),
        workarounds=list(dict.fromkeys(workarounds)),
        other_failures=[stage for stage in others if row.failures(stage)],
        exceptions=exceptions,
        exceptions_in_words=failing_stages(row, exceptions),
        rows=[row],
        standing_without_accidents=max(without_accidents),
    )


def workaround_reasons(row: Row, stage: str) -> list[str]:
    """Describe how workarounds failed in a stage: "ppo: fault with the Brax shim (page-fault)"."""
    reasons = []
    failures = row.failures(stage)
    for position, (failure, _) in enumerate(workaround_problems(row, stage)):
        if position == 0 and failures and failures[0].workaround:
            verdict = stage_verdict(row, stage)  # This also says on how many machines.
        else:
            verdict = with_remark(failure.outcome, failure.cause)
        reasons.append(f"{stage}: {verdict}")
    return reasons


def _stages_that_count(row: Row, needed: Sequence[str], if_tested: Sequence[str]) -> list[str]:
    framework = framework_for(needed)
    tested = stages_run(row)
    wanted = [*needed, *(stage for stage in if_tested if stage in tested)]
    if not wanted or any(role_of(stage).trains for stage in wanted):
        wanted += [stage for stage in workload_stages(framework) if stage in tested]
    device_works = mostly_passes(row, framework.opening_stage)
    counted = []
    for stage in tested:
        role = role_of(stage)
        if role.proves == "link" and device_works and not _took_a_system_rocm(row, stage):
            continue  # A device that works overrules a check of its libraries.
        # Of a set that no device has run, any failure is all that is known.
        if role.group == LOAD or not (needed or device_works or role.trains):
            counted.append(stage)
    return list(dict.fromkeys([*counted, *framework.basics, *wanted]))


def _stages_vouched_for(row: Row, framework: Framework) -> list[str]:
    """Return the stages that need no result of their own, because larger work has passed.

    People report that they train, and not that a matrix product is right.
    """
    workload, training = workload_stages(framework), training_stages(framework)
    if training and mostly_passes(row, training[-1]):
        return [*framework.basics, *workload, *training]
    large = [stage.name for stage in framework.stages if stage.suite == "full"]
    if any(mostly_passes(row, stage) for stage in [*workload[-1:], *large]):
        return framework.basics
    return []


def _is_ordinary(stage: str) -> bool:
    """Say whether a stage matters to someone who names no need: it neither loads nor trains."""
    role = role_of(stage)
    return role.group != LOAD and not role.trains


def _took_a_system_rocm(row: Row, stage: str) -> bool:
    """Say whether libraries came from outside the set, so that the GPU's results are not its."""
    return any(result.stage.cause == CauseId.SYSTEM_ROCM for result in row.failures(stage))


def _safe_cures(row: Row, stage: str, found: _StageAssessment) -> list[str]:
    if not found.cures:
        return []
    unsafe = unsafe_workarounds(row, stage)
    return [cure for cure in found.cures if cure not in unsafe]


def _assess_stage(row: Row, stage: str) -> _StageAssessment:
    if stage not in row.results:
        return _StageAssessment(Standing.UNTESTED, f"{stage} is untested")
    failures = row.failures(stage)
    if not failures:
        if row.failed_before(stage):
            return _StageAssessment(Standing.DISPUTED, f"{stage} {stage_cell(row, stage).note}")
        return _StageAssessment(Standing.WORKS)
    cures = [result.stage.cures[0] for result in failures if result.stage.cures]
    votes = votes_on(row, stage)
    if not votes.failing:
        reason = f"{stage} needs {title_of(cures[0])}"
        if cures[0] in workarounds_that_failed_before(row, stage):
            reason += ", and failed with that in an earlier run"
            return _StageAssessment(Standing.DISPUTED, reason, cures)
        return _StageAssessment(Standing.WITH_WORKAROUND, reason, cures)

    reason = f"{stage}: {_failure_in_words(row, stage, votes)}"
    if mostly_passes(row, stage):
        return _StageAssessment(Standing.DISPUTED, reason, cures)
    if votes.is_lone_accident:
        return _StageAssessment(Standing.UNTESTED, f"{reason}, on one machine", cures)
    if votes.passing == len(votes.failing) or row.passed_as_well(failures[0]):
        reason += ", which stands until passes on other machines outnumber it"
    return _StageAssessment(Standing.BROKEN, reason, cures)


def _failure_in_words(row: Row, stage: str, votes: Votes) -> str:
    machines = votes.passing + len(votes.failing)
    if machines <= len(row.results[stage]):
        return stage_verdict(row, stage)
    worst = row.failures(stage)[0]  # The others got past the stage, with no result for it.
    verdict = f"ok on {votes.passing} of {machines} machines"
    if worst.place.qualifier:
        verdict += f", else {worst.place.qualified(worst.verdict.status)}"
    return with_cause(verdict, worst.verdict.cause)
