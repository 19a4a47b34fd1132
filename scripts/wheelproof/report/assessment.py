"""Judge one row against the stages that a user needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from wheelproof.diagnosis import CauseId
from wheelproof.report.cells import stage_cell, stage_verdict, stages_run
from wheelproof.report.needs import framework_for
from wheelproof.report.problems import (
    unsafe_workarounds,
    workaround_problems,
    workarounds_that_failed_before,
)
from wheelproof.report.rows import Row
from wheelproof.report.words import title_of, with_remark
from wheelproof.stages import LOAD, role_of


class Standing(IntEnum):
    """How well a row meets the needs, from best to worst."""

    WORKS = 0
    WITH_WORKAROUND = 1
    DISPUTED = 2
    UNTESTED = 3
    BROKEN = 4


@dataclass(frozen=True)
class Assessment:
    """A row's standing, which is that of the worst stage that counts, and the reasons for it."""

    row: Row
    standing: Standing
    reasons: list[str]
    """Those that decide the standing come first."""
    workarounds: list[str]
    """The workarounds to apply. None of them was seen to fail."""
    other_failures: list[str]
    """The stages that fail, but do not count for these needs."""


class _StageAssessment(NamedTuple):
    standing: Standing
    reason: str | None = None
    cures: Sequence[str] = ()


def assess(row: Row, needed: Sequence[str], if_tested: Sequence[str] = ()) -> Assessment:
    """Judge a row by its framework's basics, by the needed stages and by how it loads.

    Those of `if_tested` that it has count as well. With nothing needed, every stage that was run
    counts too, except training.
    """
    counted = _stages_that_count(row, [*needed, *filter(row.results.get, if_tested)])
    by_stage = {stage: _assess_stage(row, stage) for stage in counted}
    standing = max(found.standing for found in by_stage.values())
    reasons, workarounds = [], []
    for stage, found in sorted(by_stage.items(), key=lambda pair: -pair[1].standing):
        if standing == Standing.BROKEN and found.standing == Standing.UNTESTED:
            continue  # Beside a failure, what is untested is only noise.
        if found.reason:
            reasons.append(found.reason)
        if found.cures:
            unsafe = unsafe_workarounds(row, stage)
            workarounds += [cure for cure in found.cures if cure not in unsafe]
    other_failures = []
    for stage in stages_run(row):
        if stage not in counted and row.failures(stage):
            other_failures.append(stage)
        for reason in workaround_reasons(row, stage):
            if reason not in reasons:
                reasons.append(reason)
    return Assessment(row, standing, reasons, list(dict.fromkeys(workarounds)), other_failures)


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


def _stages_that_count(row: Row, needed: Sequence[str]) -> list[str]:
    framework = framework_for(needed)
    device_works = row.passes(framework.opening_stage)
    counted = []
    for stage in stages_run(row):
        role = role_of(stage)
        if role.proves == "link" and device_works and not _took_a_system_rocm(row, stage):
            continue  # A device that works overrules a check of its libraries.
        if role.group == LOAD or (not needed and not role.trains):
            counted.append(stage)
    return list(dict.fromkeys([*counted, *framework.basics, *needed]))


def _took_a_system_rocm(row: Row, stage: str) -> bool:
    """Say whether libraries came from outside the set, so that the GPU's results are not its."""
    return any(result.stage.cause == CauseId.SYSTEM_ROCM for result in row.failures(stage))


def _assess_stage(row: Row, stage: str) -> _StageAssessment:
    if stage not in row.results:
        return _StageAssessment(Standing.UNTESTED, f"{stage} is untested")
    failures = row.failures(stage)
    if not failures:
        if row.failed_before(stage):
            return _StageAssessment(Standing.DISPUTED, f"{stage} {stage_cell(row, stage).note}")
        return _StageAssessment(Standing.WORKS)
    cures = [result.stage.cures[0] for result in failures if result.stage.cures]
    uncured = len(failures) - len(cures)
    if uncured == 0:
        reason = f"{stage} needs {title_of(cures[0])}"
        if cures[0] in workarounds_that_failed_before(row, stage):
            reason += ", and failed with that in an earlier run"
            return _StageAssessment(Standing.DISPUTED, reason, cures)
        return _StageAssessment(Standing.WITH_WORKAROUND, reason, cures)
    most_machines_pass = 2 * uncured < len(row.results[stage])
    standing = Standing.DISPUTED if most_machines_pass else Standing.BROKEN
    return _StageAssessment(standing, f"{stage}: {stage_verdict(row, stage)}", cures)
