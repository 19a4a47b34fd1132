"""What to run next, as pure functions of the history. A resumed run asks the same questions."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from wheelproof.diagnosis import CauseId, catalogue, combined, finding, underneath
from wheelproof.platforms import PLATFORMS
from wheelproof.records.model import (
    NEEDS_EXECUTION,
    NO_RULES,
    NOT_INSTALLED,
    PREREQUISITE,
    Attempt,
    StageResult,
)
from wheelproof.running.history import History, Skip
from wheelproof.running.plan import Job
from wheelproof.running.request import Request
from wheelproof.running.subject import Subject
from wheelproof.stages import JAX, LINK


@dataclass(frozen=True)
class NextAttempt:
    """An attempt that is due."""

    workaround: str | None = None


def reason_to_skip(job: Job, history: History, subject: Subject, has_gpu: bool) -> Skip | None:
    """Return why the job cannot run in this environment, or after what has failed, if it cannot."""
    if subject.compile_for and not job.stage.can_compile:
        return Skip(NEEDS_EXECUTION, "it has to run, and this only compiles")
    if module := subject.missing_import(job.stage):
        return Skip(NOT_INSTALLED, f"{module} is not installed")
    framework = subject.wheel_set.framework
    if job.stage.takes and not subject.has(framework):
        return Skip(NOT_INSTALLED, f"{framework.name} is not installed")
    for name, value in subject.parameters(job.stage).items():
        if value is None:
            where = f"{framework.title} on {subject.wheel_set.platform}"
            return Skip(NO_RULES, f"wheelproof has no {name} for {where}")
    if subject.compile_for:
        return None  # Nothing runs, so no stage's failure stands in another's way.
    needs = list(job.stage.needs)
    if job.stage.uses_device and not has_gpu:
        needs.append(LINK.name)  # With a GPU present, we try it whatever the loader said.
    for name in needs:
        if _has_failed(history.result(name)):
            return Skip(PREREQUISITE, f"needs {name}")
    return None


def _has_failed(stage: StageResult) -> bool:
    if stage.status == "skipped":
        return stage.cause == PREREQUISITE
    return stage.status != "ok" and not stage.cures


def next_attempt(
    job: Job, stage: StageResult, request: Request, platform: str, env: Mapping[str, str]
) -> NextAttempt | None:
    """Return the attempt that follows those in `stage`, or None when the stage is finished.

    The plain repeats come first. Then each workaround is repeated as often, until one cures the
    stage or faults the GPU. `env` holds the stage's variables.
    """
    options = request.options
    if any(attempt.status == "incomplete" for attempt in stage.attempts):
        return None  # It took the machine down, and would again.
    tries = Counter(attempt.workaround for attempt in stage.attempts)
    if tries[None] < options.repeat:
        return NextAttempt()
    if not (request.policy.tries_workarounds and request.opens_device(job)):
        return None
    if job.stage.role.is_defect and not options.sweep:
        return None  # It is known already, and every build would pay for the tries.
    # Elsewhere they change nothing, so they would get the credit when a race happened to pass.
    takes_gpu_flags = PLATFORMS[platform].takes_gpu_flags and job.stage in JAX.stages
    faulted = {attempt.workaround for attempt in stage.attempts if attempt.status == "fault"}
    for name in _workarounds_to_try(stage, request, env, takes_gpu_flags):
        if tries[name] < options.repeat:
            return NextAttempt(name)
        if name in stage.passed_with and (due := _confirming_attempt(stage, name)):
            return due
        has_faulted = name in faulted and not options.retry_faults
        if not options.sweep and (name in stage.passed_with or has_faulted):
            break
    return None


def _confirming_attempt(stage: StageResult, name: str) -> NextAttempt | None:
    """Alternate tries without and with a flag that seems to cure wrong values, as luck can."""
    without = stage.attempts_without(name)
    if name in stage.cures or any(attempt.cause != CauseId.WRONG_RESULT for attempt in without):
        return None
    with_it = [attempt for attempt in stage.attempts if attempt.workaround == name]
    return NextAttempt(name if len(with_it) < len(without) else underneath(name))


def _workarounds_to_try(
    stage: StageResult, request: Request, env: Mapping[str, str], takes_gpu_flags: bool
) -> list[str]:
    """Return the workarounds for the stage's own failure, in the order in which to try them.

    One in Python, such as the Brax shim, may only let the stage get as far as its real failure. The
    flags for that failure then follow, each on top of it.
    """
    known = catalogue().workarounds

    def for_failure(failure: StageResult | Attempt) -> list[str]:
        names = []
        if failure.cause:
            cause = finding(failure.cause).cause
            names += cause.workarounds
            if takes_gpu_flags:
                names += cause.gpu_flags
        if request.options.sweep or (failure.status == "fault" and request.options.retry_faults):
            names += [name for name in known if not known[name].python and name not in names]
        # A flag that is in force already would change nothing.
        return [name for name in names if known[name].python or known[name].applied_to(env) != env]

    to_try = for_failure(stage)
    for attempt in stage.workaround_failures:
        code = attempt.workaround
        if code and code in to_try and code in known and known[code].python:
            flags = [name for name in for_failure(attempt) if not known[name].python]
            after = to_try.index(code) + 1
            to_try[after:after] = [combined(code, flag) for flag in flags]
    return to_try
