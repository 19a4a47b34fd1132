"""What to run next, as pure functions of the record. A resumed run asks the same questions."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wheelproof.backends import Backend
from wheelproof.diagnosis import base_workaround, catalogue, combined, finding
from wheelproof.limits import AUTOMATIC_BUDGET, SWEEP_BUDGET
from wheelproof.platforms import PLATFORMS
from wheelproof.records.attempts import Skip
from wheelproof.records.model import (
    NO_RULES,
    NOT_INSTALLED,
    PREREQUISITE,
    Attempt,
    Record,
    StageResult,
)
from wheelproof.running.jobs import Job
from wheelproof.running.program import executable_of
from wheelproof.running.request import Options, Request, Subject
from wheelproof.stages import JAX

MAX_ATTEMPTS_TO_COMPARE = 1500
"""A run with this many attempts adds none beyond its repeats, to keep its record small enough."""
PROGRAM_ROUNDS = 5
"""How often a sweep runs the user's program each way before it gives up on seeing a failure."""
SUSPECT_ROUNDS = 25
"""The same for any stage, once it has failed with a flag and not yet without."""
_UPSETS_THE_GPU = ("fault", "timeout")


@dataclass(frozen=True)
class NextAttempt:
    workaround: str | None


def reason_to_skip(job: Job, record: Record, subject: Subject, backend: Backend) -> Skip | None:
    """Return why the job cannot run in this environment, or after what has failed, if it cannot."""
    if skip := backend.skip(job.stage):
        return skip
    if missing := _missing_for(job, subject):
        return Skip(NOT_INSTALLED, f"{missing} is not installed")
    framework = subject.wheel_set.framework
    for name, value in subject.parameters(job.stage).items():
        if value is None:
            where = f"{framework.title} on {subject.wheel_set.platform}"
            return Skip(NO_RULES, f"wheelproof has no {name} for {where}")
    for name in backend.prerequisites(job.stage, record):
        if _has_failed(record.stage(name)):
            return Skip(PREREQUISITE, f"needs {name}")
    return None


def _missing_for(job: Job, subject: Subject) -> str | None:
    """Return a module or a program that the job needs, and that the environment lacks."""
    if job.program and not executable_of(job.program, subject):
        return job.program.argv[0]
    for module in job.stage.imports:
        if module.partition(".")[0] not in subject.venv.modules:
            return module
    framework = subject.wheel_set.framework
    return framework.name if job.stage.takes and not subject.has(framework) else None


def _has_failed(stage: StageResult | None) -> bool:
    if stage is None:
        return False
    if stage.status == "skipped":
        return stage.cause == PREREQUISITE
    return stage.status != "ok" and not stage.passed_with


def next_attempt(
    job: Job,
    stage: StageResult,
    request: Request,
    platform: str,
    env: Mapping[str, str],
    attempts_in_run: int = 0,
) -> NextAttempt | None:
    """Return the attempt that follows those in `stage`, or None when the stage is finished.

    The plain stage and its workarounds take turns, so that a passing spell favours none. Each gets
    its repeats, and then as many runs as tell a cure from luck. `env` holds the stage's variables.
    """
    options = request.options
    if any(attempt.status == "incomplete" for attempt in stage.attempts):
        return None  # It took the machine down, and would again.
    if options.until_failures and stage.count_with(None).failures >= options.until_failures:
        return None
    tries = Counter(attempt.workaround for attempt in stage.attempts)
    workarounds = _workarounds_in_play(job, stage, request, platform, env) if tries[None] else []
    due = [way for way in (None, *workarounds) if tries[way] < options.repeat]
    if not due and _has_budget(stage, options) and attempts_in_run < MAX_ATTEMPTS_TO_COMPARE:
        due = _ways_to_compare(stage, workarounds, options, is_program=job.stage.is_program)
    return NextAttempt(min(due, key=lambda way: _turn_order(way, tries[way]))) if due else None


def _turn_order(way: str | None, runs_so_far: int) -> tuple[int, float]:
    """Return a sort key that keeps the first round in order, and shuffles the rest in pairs.

    In a fixed order, a program that fails every fifth run would fail in just one of five ways.
    With each round shuffled alone, one that fails every second run fools one search in ten.
    """
    if not runs_so_far:
        return 0, 0
    pair, place = divmod(runs_so_far + 1, 2)
    draw = random.Random(f"{way} {pair}")
    return pair, sorted([draw.random(), draw.random()])[place]


def _workarounds_in_play(
    job: Job, stage: StageResult, request: Request, platform: str, env: Mapping[str, str]
) -> list[str]:
    """Return all workarounds in a sweep, and otherwise those up to one that passes or faults."""
    options = request.options
    if not (request.tries_workarounds and request.backend.executes and job.stage.uses_device):
        return []
    if job.stage.role.is_defect and not options.sweep:
        return []  # It is known already, and every build would pay for the tries.
    # Elsewhere they change nothing, so they would get the credit when a race happened to pass.
    takes_gpu_flags = PLATFORMS[platform].takes_gpu_flags and job.stage in JAX.stages
    takes_gpu_flags &= request.backend.uses_device  # They cure races and runtimes.
    faulted = {attempt.workaround for attempt in stage.attempts if attempt.status == "fault"}
    in_play = []
    for name in _workarounds_to_try(stage, request, env, takes_gpu_flags):
        in_play.append(name)
        has_faulted = name in faulted and not options.retry_faults
        if not options.sweep and (has_faulted or not stage.count_with(name).failures):
            break
    return in_play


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


def _has_budget(stage: StageResult, options: Options) -> bool:
    """Say whether the stage may run once more than its repeats call for."""
    tries = Counter(attempt.workaround for attempt in stage.attempts)
    spent = sum(max(number - options.repeat, 0) for number in tries.values())
    if options.budget:
        return spent < options.budget
    # Each control run may be another fault or hang, and those have to be asked for.
    statuses = {attempt.status for attempt in stage.attempts}
    if options.sweep:
        return spent < SWEEP_BUDGET and (options.retry_faults or "fault" not in statuses)
    return spent < AUTOMATIC_BUDGET and statuses.isdisjoint(_UPSETS_THE_GPU)


def _ways_to_compare(
    stage: StageResult, workarounds: Sequence[str], options: Options, *, is_program: bool
) -> list[str | None]:
    """Return the workarounds that need more runs, each after its control. None is the plain stage.

    A workaround that has failed once is no cure, so it needs no more.
    """
    if stage.status == "ok" and options.sweep and workarounds:
        return _ways_while_it_passes(stage, workarounds, is_program)
    ways: list[str | None] = []
    cures = stage.cures
    for name in stage.passed_with:
        if name in workarounds and name not in cures:
            ways += [base_workaround(name), name]
    return ways


def _ways_while_it_passes(
    stage: StageResult, workarounds: Sequence[str], is_program: bool
) -> list[str | None]:
    """Look further for a plain failure, or for proof that a flag does harm."""
    harmful = stage.broken_by
    left = [name for name in workarounds if name not in harmful]
    rounds = PROGRAM_ROUNDS if is_program else 0
    if any(stage.count_with(name).failures for name in left):
        rounds = SUSPECT_ROUNDS
    upsetting = {each.workaround for each in stage.attempts if each.status in _UPSETS_THE_GPU}
    ways = [None, *(name for name in left if name not in upsetting)]
    return [way for way in ways if stage.count_with(way).runs < rounds]
