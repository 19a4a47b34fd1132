"""Each way in which a stage failed, with its explanation and its fix."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from wheelproof.diagnosis import CauseId, Finding, Setting, finding, recall
from wheelproof.evidence.workarounds import (
    failed_workarounds,
    new_failures,
    overriding_attempt,
)
from wheelproof.pages.words import title_of, with_workaround
from wheelproof.records.model import Attempt, Record, StageResult, Status

_REPEATED_NAME = re.compile(r"\b(\w+)(?:, \1\b)+")


@dataclass(frozen=True, kw_only=True)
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
        failure = _workaround_failure(stage, attempt, setting, failed)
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
    is_known = stage.cause in (None, found.cause.id)
    explanation = found.explanation
    if stage.explanation and (found.lacks_a_name or not is_known):
        explanation = stage.explanation.replace("`", "")
    fix = _replacement_fix(stage, found, failed) or found.fix
    if found.cause.id != CauseId.UNKILLABLE and any(
        attempt.outlived_sigkill for attempt in stage.plain_attempts
    ):
        fix = reboot + fix
    quoted = None if is_known else stage.fix
    error = stage.error
    if error and stage.cause == CauseId.MISCOMPILE:  # Some records name a kernel once for each hit.
        error = _REPEATED_NAME.sub(r"\1", error)
    return Failure(
        stage=stage.name,
        workaround=None,
        status=stage.status,
        cause=stage.cause,
        error=error,
        explanation=explanation,
        fix=quoted or fix,
        log=stage.log,
        fix_is_quoted=bool(quoted),
    )


def _workaround_failure(
    stage: StageResult, attempt: Attempt, setting: Setting, failed: set[str]
) -> Failure:
    found = recall(attempt.cause, setting, attempt.error)
    return Failure(
        stage=stage.name,
        workaround=attempt.workaround,
        status=attempt.status,
        cause=attempt.cause,
        error=attempt.error,
        explanation=found.explanation,
        fix=_replacement_fix(stage, found, failed) or found.fix,
        log=attempt.log,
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
