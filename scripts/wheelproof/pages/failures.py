"""Each way in which a stage failed, with its explanation and its fix."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from wheelproof.diagnosis import CauseId, Finding, finding, hinted_findings
from wheelproof.evidence.workarounds import (
    failed_workarounds,
    new_failures,
    overriding_attempt,
    usual_workarounds,
)
from wheelproof.pages.words import title_of, with_workaround
from wheelproof.records.model import Attempt, Record, StageResult, Status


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
    """Only the record vouches for the fix's words, so a page sets none of them as a command."""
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
    failures = []
    if stage.status not in ("ok", "skipped"):
        failures.append(_own_failure(stage, failed))
    overriding = overriding_attempt(stage)
    for attempt in new_failures(stage):
        failure = _workaround_failure(stage, attempt, failed)
        if attempt is overriding:
            failures.insert(0, failure)
        else:
            failures.append(failure)
    return [replace(failure, qualifier=record.place.qualifier) for failure in failures]


def advice_for(stage: StageResult) -> tuple[str, str]:
    """Return the explanation and the fix for the stage's own cause. `failures_of` has the rest."""
    failure = _own_failure(stage, failed_workarounds(stage))
    return failure.explanation, failure.fix


def _own_failure(stage: StageResult, failed: set[str]) -> Failure:
    # The record's words come first, because they name the details, such as which library.
    general = finding(stage.cause or CauseId.UNKNOWN)
    fix = stage.fix or general.fix
    if fix not in [hint.fix for hint in general.cause.hints]:  # A hint is not the workaround.
        fix = _replacement_fix(stage, stage.cause, failed) or fix
    return Failure(
        stage=stage.name,
        workaround=None,
        status=stage.status,
        cause=stage.cause,
        error=stage.error,
        explanation=stage.explanation or general.explanation,
        fix=fix,
        log=stage.log,
        fix_is_quoted=fix == stage.fix and not _is_the_catalogues(fix, general),
    )


def _is_the_catalogues(fix: str, general: Finding) -> bool:
    hinted = [found.fix for _, found in hinted_findings(general.cause)]
    return fix in [general.fix, *hinted]


def _workaround_failure(stage: StageResult, attempt: Attempt, failed: set[str]) -> Failure:
    general = finding(attempt.cause or CauseId.UNKNOWN)
    return Failure(
        stage=stage.name,
        workaround=attempt.workaround,
        status=attempt.status,
        cause=attempt.cause,
        error=attempt.error,
        explanation=general.explanation,
        fix=_replacement_fix(stage, attempt.cause, failed) or general.fix,
        log=attempt.log,
    )


def _replacement_fix(stage: StageResult, cause: str | None, failed: set[str]) -> str | None:
    """Return what to say in place of a cause's usual fix, if that is a workaround that failed."""
    titles = [title_of(name) for name in usual_workarounds(cause) if name in failed]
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
