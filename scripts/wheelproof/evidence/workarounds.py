"""What the tries with workarounds say about a stage."""

from wheelproof.diagnosis import finding
from wheelproof.records.model import Attempt, StageResult, severity


def failed_workarounds(stage: StageResult) -> set[str]:
    """Return the workarounds with which the stage failed, in its own way or in a new one."""
    names = set()
    for attempt in stage.attempts:
        if attempt.workaround and attempt.status not in ("ok", "skipped"):
            names.add(attempt.workaround)
    return names


def new_failures(stage: StageResult) -> list[Attempt]:
    """Return the tries with a workaround that ran, and failed in a new way; the worst first."""
    return [attempt for attempt in stage.workaround_failures if attempt.status != "skipped"]


def usual_workarounds(cause: str | None) -> list[str]:
    """Return the workarounds that the catalogue's fix for this cause advises."""
    if cause is None:
        return []
    return finding(cause).cause.workarounds


def overriding_attempt(stage: StageResult) -> Attempt | None:
    """Return the try with a workaround that matters more than the stage's own failure, if any.

    A worse status matters more. So does an equal one under the workaround that users would be told
    to apply, because that failure is the one that they would be left with.
    """
    for attempt in new_failures(stage):
        if severity(attempt) > severity(stage):
            return attempt
        if attempt.status == stage.status and attempt.workaround in usual_workarounds(stage.cause):
            return attempt
    return None
