"""Each way in which a stage failed, with its explanation and its fix."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from wheelproof.diagnosis import CauseId, Finding, Setting, finding, recall
from wheelproof.evidence.results import failed_workarounds, new_failures, overriding_attempt
from wheelproof.evidence.summary import StageSummary, unsafe_workarounds
from wheelproof.pages.markup import web_address
from wheelproof.pages.words import title_of, with_workaround
from wheelproof.records.model import Attempt, Record, StageResult, Status
from wheelproof.records.store import Stored


@dataclass(kw_only=True)
class Failure:
    stage: str
    workaround: str | None
    """The workaround under which it failed; None for the stage's own failure."""
    status: Status
    cause: str | None
    error: str | None
    explanation: str
    fix: str
    log: str | None
    fix_is_quoted: bool = False
    """The catalogue lacks the cause, so the fix is the record's: set none of it as a command."""
    qualifier: str = ""

    @property
    def verdict(self) -> str:
        return f"{self.status} {self.qualifier}".strip()

    @property
    def title(self) -> str:
        return with_workaround(self.stage, self.workaround)

    @property
    def outcome(self) -> str:
        return with_workaround(self.verdict, self.workaround)

    @property
    def circumstances(self) -> str:
        return f"With {title_of(self.workaround)}" if self.workaround else "Without a workaround"

    @property
    def upstream(self) -> str | None:
        source = finding(self.cause).cause.source if self.cause else ""
        return None if " " in source else web_address(source)


class Problem(NamedTuple):
    failure: Failure
    stored: Stored

    @property
    def log_link(self) -> str | None:
        return self.failure.log and f"results/{self.stored.path.parent.name}/{self.failure.log}"


def problems_of(stages: Mapping[str, StageSummary], stage: StageSummary) -> list[Problem]:
    """Return the failures to explain for a stage, starting with the one that its cell names.

    These are all of the worst machine's, and each further way in which a workaround failed on any
    machine: a GPU fault must not hide behind another machine's result.
    """
    unsafe = unsafe_workarounds(stages, stage)
    problems = []
    for worst in stage.failures[:1]:
        failures = failures_of(worst.stage, worst.stored.record, unsafe)
        failures.sort(key=lambda failure: failure.workaround != worst.workaround)
        problems += [Problem(failure, worst.stored) for failure in failures]
    for result, attempt in stage.workaround_failures:
        if result not in stage.failures[:1]:
            failures = failures_of(result.stage, result.stored.record, unsafe)
            its = (each for each in failures if each.workaround == attempt.workaround)
            problems += [Problem(failure, result.stored) for failure in its]
    return problems


def failures_of(
    stage: StageResult, record: Record, failed_elsewhere: Collection[str] = ()
) -> list[Failure]:
    """Return a stage's own failure and its workarounds', starting with the one that matters most.

    No fix advises a workaround that failed in this stage, or one of those in `failed_elsewhere`.
    """
    failed = failed_workarounds(stage).union(failed_elsewhere)
    setting = _setting_of(record)
    failures = []
    if stage.status not in ("ok", "skipped"):
        failures.append(_own_failure(stage, setting, failed))
    for attempt in new_failures(stage):
        failure = _failure(stage, attempt, recall(attempt.cause, setting, attempt.error), failed)
        failures.insert(0 if attempt is overriding_attempt(stage) else len(failures), failure)
    return [replace(failure, qualifier=record.place.qualifier) for failure in failures]


def advice_for(stage: StageResult, setting: Setting | None = None) -> tuple[str, str]:
    failure = _own_failure(stage, setting or Setting(), failed_workarounds(stage))
    return failure.explanation, failure.fix


def _setting_of(record: Record) -> Setting:
    packages = record.versions
    if not packages:  # A report has only its set's pins, and may leave jaxlib's to be understood.
        packages = {name: version for name, version in record.set.pins.items() if version}
        if "jax" in packages:
            packages.setdefault("jaxlib", packages["jax"])
    return Setting(packages, record.set.target)


def _own_failure(stage: StageResult, setting: Setting, failed: set[str]) -> Failure:
    reboot = f"{finding(CauseId.UNKILLABLE).fix} "
    stored_fix = (stage.fix or "").removeprefix(reboot)
    diagnosis = recall(stage.cause, setting, stage.error, stage.explanation, stored_fix)
    failure = _failure(stage, stage, diagnosis, failed)
    is_known = stage.cause in (None, diagnosis.cause.id)
    if stage.explanation and (diagnosis.lacks_a_name or not is_known):
        failure.explanation = stage.explanation.replace("`", "")
    outlived = any(attempt.outlived_sigkill for attempt in stage.plain_attempts)
    if stage.fix and not is_known:
        failure.fix, failure.fix_is_quoted = stage.fix, True
    elif outlived and diagnosis.cause.id != CauseId.UNKILLABLE:
        failure.fix = reboot + failure.fix
    if stage.error and stage.cause == CauseId.MISCOMPILE:  # Some name a kernel once for each hit.
        failure.error = re.sub(r"\b(\w+)(?:, \1\b)+", r"\1", stage.error)
    return failure


def _failure(
    stage: StageResult, ending: StageResult | Attempt, diagnosis: Finding, failed: set[str]
) -> Failure:
    return Failure(
        stage=stage.name,
        workaround=ending.workaround if isinstance(ending, Attempt) else None,
        status=ending.status,
        cause=ending.cause,
        error=ending.error,
        explanation=diagnosis.explanation,
        fix=_fix(stage, diagnosis, failed),
        log=ending.log,
    )


def _fix(stage: StageResult, diagnosis: Finding, failed: set[str]) -> str:
    titles = [title_of(name) for name in diagnosis.workarounds if name in failed]
    if not titles:
        return diagnosis.fix
    tried = f"The usual fix, {' or '.join(titles)}, was tried with this set and failed."
    if cures := [cure for cure in stage.cures if cure not in failed]:
        return f"{tried} It passed with {title_of(cures[0])}."
    way_on = "Choose another with `wheelproof recommend`"
    return f"{tried} {way_on}, and report it with `wheelproof report RECORD`."
