"""From a verdict to the record's attempt, and from a stage's attempts to its result."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from wheelproof.diagnosis import CauseId, Finding, finding
from wheelproof.guard import Outcome
from wheelproof.host.obstacles import Obstacle
from wheelproof.records.model import (
    INTERRUPTED,
    Attempt,
    ScriptCopy,
    StageResult,
    Status,
    host_calls_in,
    severity,
    skipped,
)
from wheelproof.text import one_line

_STACK_LINES = 25
_NO_PROCESS = Outcome("", 0.0, None)


@dataclass(frozen=True)
class Skip:
    """Why a stage has no result."""

    cause: str
    reason: str
    is_expected: bool = True
    """If not, the run cannot exit with 0, and the catalogue must have a fix for the cause."""
    details: dict[str, Any] = field(default_factory=dict)

    def as_obstacle(self) -> Obstacle:
        return Obstacle(self.cause, self.reason, finding(self.cause).fix, is_limit=True)


@dataclass(frozen=True)
class Verdict:
    """The judgement of one outcome. Unless it is ok, it has a finding and an error."""

    status: Status
    finding: Finding | None = None
    error: str | None = None
    outcome: Outcome = _NO_PROCESS
    details: dict[str, Any] = field(default_factory=dict)
    """What the stage reported for the record."""
    kernel_log: list[str] = field(default_factory=list)
    excuse: Skip | Obstacle | None = None
    """Why it counts neither for nor against the set. A skip ends the stage, an obstacle the run."""

    @property
    def cause(self) -> str | None:
        return self.finding.cause.id if self.finding else None

    def quoted_after(self, reason: str, stage: str) -> str:
        if self.error is None:
            return reason
        return f"{reason.rstrip('.')} ({stage} ended with: {one_line(self.error, 300)})"

    def as_attempt(
        self,
        *,
        workaround: str | None = None,
        log: str | None = None,
        script: ScriptCopy | None = None,
    ) -> Attempt:
        assert self.excuse is None
        attempt = Attempt(
            status=self.status,
            cause=self.cause,
            seconds=round(self.outcome.seconds, 2),
            exit_code=self.outcome.exit_code,
            using_cpu=self.outcome.busy,
            outlived_sigkill=self.outcome.survived,
            workaround=workaround,
            log=log,
        )
        if self.finding:
            attempt.error = one_line(self.error or "", 120)
            attempt.phase = self.outcome.phase
            attempt.script = script
        return attempt


def untried(name: str) -> StageResult:
    """Return the result of a stage whose first attempt has not ended."""
    return skipped(name, INTERRUPTED, "interrupted")


def fold(stage: StageResult, attempt: Attempt, verdict: Verdict) -> StageResult:
    """Add a verdict's attempt. The first worst one without a workaround decides the result."""
    is_plain = attempt.workaround is None
    decides = is_plain and (not stage.plain_attempts or severity(attempt) > severity(stage))
    stage = _with_attempts(stage, [*stage.attempts, attempt])
    # An attempt that died reports no details, but it ran under the same conditions as the others.
    # One that passed with a workaround got further, and may have more to report.
    if is_plain or attempt.status == "ok":
        calls = {*stage.host_calls, *host_calls_in(verdict.details)}
        if decides:
            stage.details = stage.details | verdict.details
        else:
            stage.details = verdict.details | stage.details
        if calls:
            stage.details["host_calls"] = sorted(calls)
    if decides or not stage.kernel_log:
        stage.kernel_log = verdict.kernel_log or stage.kernel_log
    return _decided_by(stage, attempt, verdict) if decides else stage


def without_last_attempt(stage: StageResult) -> StageResult:
    stage = _with_attempts(stage, stage.attempts[:-1])
    if not stage.plain_attempts:
        return untried(stage.name)
    worst = max(stage.plain_attempts, key=severity)
    if worst.status == stage.status:
        return stage
    verdict = Verdict(worst.status, finding(worst.cause) if worst.cause else None, worst.error)
    return _decided_by(stage, worst, verdict)


def _with_attempts(stage: StageResult, attempts: list[Attempt]) -> StageResult:
    counts = Counter(attempt.status for attempt in attempts if attempt.workaround is None)
    return replace(stage, attempts=attempts, counts=dict(counts))


def _decided_by(stage: StageResult, attempt: Attempt, verdict: Verdict) -> StageResult:
    explanation = fix = stack = None
    if verdict.finding:
        explanation, fix = verdict.finding.explanation, verdict.finding.fix
        if attempt.outlived_sigkill and attempt.cause != CauseId.UNKILLABLE:
            fix = f"{finding(CauseId.UNKILLABLE).fix} {fix}"
        stack = "\n".join(verdict.outcome.stack.splitlines()[:_STACK_LINES]) or None
    return replace(
        stage,
        status=attempt.status,
        cause=attempt.cause,
        seconds=attempt.seconds,
        error=verdict.error,
        explanation=explanation,
        fix=fix,
        stack=stack,
    )
