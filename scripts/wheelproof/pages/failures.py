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

_REPEATED_NAME = re.compile(r"\b(\w+)(?:, \1\b)+")


@dataclass(kw_only=True)
class Failure:
    """One way in which a stage failed, with all that is needed to explain it."""

    stage: str
    workaround: str | None
    """The workaround under which it failed; None for the stage's own failure."""
    status: Status
    cause: str | None
    error: str | None
    explanation: str
    fix: str
    log: str | None
    """The name that `Stored.log_path` and `Stored.log_tail` take."""
    fix_is_quoted: bool = False
    """The catalogue lacks the cause, so the fix is the record's: set none of it as a command."""
    qualifier: str = ""
    """That of the place in which it failed."""

    @property
    def verdict(self) -> str:
        """Its status in words: "fault", or "fault in emulation"."""
        return f"{self.status} {self.qualifier}".strip()

    @property
    def title(self) -> str:
        """What was run: "ppo", or "ppo with the Brax shim"."""
        return with_workaround(self.stage, self.workaround)

    @property
    def outcome(self) -> str:
        """How it ended: "fail", or "fault with the Brax shim"."""
        return with_workaround(self.verdict, self.workaround)

    @property
    def circumstances(self) -> str:
        return f"With {title_of(self.workaround)}" if self.workaround else "Without a workaround"

    @property
    def upstream(self) -> str | None:
        """The address of the public report from which the catalogue knows its cause."""
        source = finding(self.cause).cause.source if self.cause else ""
        return None if " " in source else web_address(source)


class Problem(NamedTuple):
    """A failure, and the record that holds it and its log."""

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
    """Return each way in which a stage failed, starting with the one that matters most.

    These are its own failure, if it has one, and each workaround's that differs from it. No fix
    advises a workaround that failed in this stage, or one of those in `failed_elsewhere`.
    """
    failed = failed_workarounds(stage).union(failed_elsewhere)
    setting = _setting_of(record)
    failures = []
    if stage.status not in ("ok", "skipped"):
        failures.append(_own_failure(stage, setting, failed))
    overriding = overriding_attempt(stage)
    for attempt in new_failures(stage):
        failure = _failure(stage, attempt, recall(attempt.cause, setting, attempt.error), failed)
        if attempt is overriding:
            failures.insert(0, failure)
        else:
            failures.append(failure)
    return [replace(failure, qualifier=record.place.qualifier) for failure in failures]


def advice_for(stage: StageResult, setting: Setting | None = None) -> tuple[str, str]:
    """Return the explanation and the fix for the stage's own cause. `failures_of` has the rest."""
    failure = _own_failure(stage, setting or Setting(), failed_workarounds(stage))
    return failure.explanation, failure.fix


def _setting_of(record: Record) -> Setting:
    packages = {package.name: package.version for package in record.packages}
    if not packages:  # A report has only its set's pins, and may leave jaxlib's to be understood.
        packages = {name: version for name, version in record.set.pins.items() if version}
        if "jax" in packages:
            packages.setdefault("jaxlib", packages["jax"])
    return Setting(packages, record.set.target)


def _own_failure(stage: StageResult, setting: Setting, failed: set[str]) -> Failure:
    reboot = f"{finding(CauseId.UNKILLABLE).fix} "
    stored_fix = (stage.fix or "").removeprefix(reboot)
    found = recall(stage.cause, setting, stage.error, stage.explanation, stored_fix)
    failure = _failure(stage, stage, found, failed)
    is_known = stage.cause in (None, found.cause.id)
    if stage.explanation and (found.lacks_a_name or not is_known):
        failure.explanation = stage.explanation.replace("`", "")
    outlived = any(attempt.outlived_sigkill for attempt in stage.plain_attempts)
    if stage.fix and not is_known:
        failure.fix, failure.fix_is_quoted = stage.fix, True
    elif outlived and found.cause.id != CauseId.UNKILLABLE:
        failure.fix = reboot + failure.fix
    if stage.error and stage.cause == CauseId.MISCOMPILE:
        # Some records name a kernel once for each hit.
        failure.error = _REPEATED_NAME.sub(r"\1", stage.error)
    return failure


def _failure(
    stage: StageResult, ending: StageResult | Attempt, found: Finding, failed: set[str]
) -> Failure:
    return Failure(
        stage=stage.name,
        workaround=ending.workaround if isinstance(ending, Attempt) else None,
        status=ending.status,
        cause=ending.cause,
        error=ending.error,
        explanation=found.explanation,
        fix=_replacement_fix(stage, found, failed) or found.fix,
        log=ending.log,
    )


def _replacement_fix(stage: StageResult, found: Finding, failed: set[str]) -> str | None:
    """Return what to say in place of a cause's usual fix, if that is a workaround that failed."""
    titles = [title_of(name) for name in found.workarounds if name in failed]
    if not titles:
        return None
    tried = f"The usual fix, {' or '.join(titles)}, was tried with this set and failed."
    for cure in stage.cures:
        if cure not in failed:
            return f"{tried} It passed with {title_of(cure)}."
    return (
        f"{tried} Choose another with `wheelproof recommend`, "
        "and report it with `wheelproof report RECORD`."
    )
