"""The failures that a row has to explain, gathered from all of its machines."""

from typing import NamedTuple

from wheelproof.evidence.rows import Result, Row, recency
from wheelproof.evidence.workarounds import failed_workarounds, new_failures
from wheelproof.pages.failures import Failure, failures_of
from wheelproof.records.store import Stored


class Problem(NamedTuple):
    """A failure, and the record that holds it and its log."""

    failure: Failure
    stored: Stored

    @property
    def log_link(self) -> str | None:
        """The place of the failure's log in a checkout, if it has a log."""
        if self.failure.log is None:
            return None
        return f"results/{self.stored.path.parent.name}/{self.failure.log}"


def problems_of(row: Row, stage: str) -> list[Problem]:
    """Return the failures to explain for a stage, starting with the one that its cell names.

    These are all of the worst machine's, and each further way in which a workaround failed on any
    machine: a GPU fault must not hide behind another machine's result.
    """
    failed_elsewhere = unsafe_workarounds(row, stage)
    problems: list[Problem] = []
    if failures := row.failures(stage):
        worst = failures[0]
        for failure in failures_of(worst.stage, worst.stored.record, failed_elsewhere):
            if failure.workaround == worst.workaround:
                problems.insert(0, Problem(failure, worst.stored))
            else:
                problems.append(Problem(failure, worst.stored))
    seen = {_identity(problem.failure) for problem in problems}
    for result in _results_with_new_failures(row, stage):
        for failure in failures_of(result.stage, result.stored.record, failed_elsewhere):
            if failure.workaround and _identity(failure) not in seen:
                seen.add(_identity(failure))
                problems.append(Problem(failure, result.stored))
    return problems


def workaround_problems(row: Row, stage: str) -> list[Problem]:
    """Return those of a stage's problems that arose under a workaround."""
    if stage not in row.failed_workarounds:
        return []
    return [problem for problem in problems_of(row, stage) if problem.failure.workaround]


def unsafe_workarounds(row: Row, stage: str) -> set[str]:
    """Return the workarounds that must not be advised for a stage, as they were seen to fail.

    A workaround is unsafe if this stage fails with it, or did and has not passed with it since. It
    is also unsafe if any stage fails with it in a new way, since users apply it to whole programs.
    """
    unsafe = set(row.failed_workarounds.get(stage, ()))
    if unsafe:
        results = row.results_of(stage)
        for result in results:
            unsafe.difference_update(result.stage.cures)
        for result in results:
            unsafe.update(failed_workarounds(result.stage))
    for name in row.failed_workarounds:
        for result in _results_with_new_failures(row, name):
            for attempt in new_failures(result.stage):
                if attempt.workaround:
                    unsafe.add(attempt.workaround)
    return unsafe


def workarounds_that_failed_before(row: Row, stage: str) -> list[str]:
    """Return the workarounds with which a stage failed only in runs that newer ones replaced."""
    names = set(row.failed_workarounds.get(stage, ()))
    if names:
        for result in row.results_of(stage):
            names -= failed_workarounds(result.stage)
    return sorted(names)


def _results_with_new_failures(row: Row, stage: str) -> list[Result]:
    """Return the results in which a workaround failed in a new way, newest first."""
    if stage not in row.failed_workarounds:
        return []
    results = [result for result in row.results_of(stage) if new_failures(result.stage)]
    return sorted(results, key=lambda result: recency(result.stored), reverse=True)


def _identity(failure: Failure) -> tuple[object, ...]:
    return failure.workaround, failure.status, failure.cause
