"""Which attempt is due, as a pure function of a stage's result. A resumed run asks the same.

A "way" to run a stage is a workaround's name, or None for the plain stage.
"""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wheelproof.diagnosis import base_workaround, catalogue, combined, finding
from wheelproof.limits import AUTOMATIC_BUDGET, SWEEP_BUDGET
from wheelproof.platforms import PLATFORMS
from wheelproof.records.model import Attempt, StageResult
from wheelproof.running.jobs import Job
from wheelproof.running.request import Options, Request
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
    workarounds = []
    if tries[None] and _may_try_workarounds(job, request):
        # Elsewhere GPU flags change nothing, and would get the credit if a race happened to pass.
        is_jax_on_gpu = job.stage in JAX.stages and request.backend.uses_device
        with_gpu_flags = is_jax_on_gpu and PLATFORMS[platform].takes_gpu_flags
        workarounds = _workarounds_to_try(stage, options, env, with_gpu_flags)
    due = [way for way in (None, *workarounds) if tries[way] < options.repeat]
    if not due and _has_budget(stage, options) and attempts_in_run < MAX_ATTEMPTS_TO_COMPARE:
        due = _ways_to_prove_cures(stage, workarounds)
        if stage.status == "ok" and options.sweep and workarounds:
            due = _ways_while_it_passes(stage, workarounds, job.stage.is_program)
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


def _may_try_workarounds(job: Job, request: Request) -> bool:
    if job.stage.role.is_defect and not request.options.sweep:
        return False  # It is known already, and every build would pay for the tries.
    if job.stage.has_cases and not request.options.sweep:
        return False  # Each try takes minutes.
    return request.tries_workarounds and request.backend.executes and job.stage.uses_device


def _workarounds_to_try(
    stage: StageResult, options: Options, env: Mapping[str, str], with_gpu_flags: bool
) -> list[str]:
    """Return all workarounds in a sweep, and otherwise those up to one that passes or faults.

    A workaround in Python, such as the Brax shim, may only let the stage reach its real failure.
    The flags for that failure then follow, each on top of it.
    """
    known = catalogue().workarounds

    def for_failure(failure: StageResult | Attempt) -> list[str]:
        names = []
        if failure.cause:
            cause = finding(failure.cause).cause
            names += cause.workarounds
            if with_gpu_flags:
                names += cause.gpu_flags
        if options.sweep or (failure.status == "fault" and options.retry_faults):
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
    return to_try if options.sweep else _up_to_a_pass_or_fault(stage, to_try, options)


def _up_to_a_pass_or_fault(stage: StageResult, names: list[str], options: Options) -> list[str]:
    faulted = {attempt.workaround for attempt in stage.attempts if attempt.status == "fault"}
    for number, name in enumerate(names, 1):
        if (name in faulted and not options.retry_faults) or not stage.count_with(name).failures:
            return names[:number]
    return names


def _has_budget(stage: StageResult, options: Options) -> bool:
    tries = Counter(attempt.workaround for attempt in stage.attempts)
    extra_runs = sum(max(number - options.repeat, 0) for number in tries.values())
    if options.budget:
        return extra_runs < options.budget
    # Each control run may be another fault or hang, and those have to be asked for.
    statuses = {attempt.status for attempt in stage.attempts}
    if options.sweep:
        return extra_runs < SWEEP_BUDGET and (options.retry_faults or "fault" not in statuses)
    return extra_runs < AUTOMATIC_BUDGET and statuses.isdisjoint(_UPSETS_THE_GPU)


def _ways_to_prove_cures(stage: StageResult, workarounds: Sequence[str]) -> list[str | None]:
    """Return the workarounds that may have passed by luck, each after its control."""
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
    upsetting = {tried.workaround for tried in stage.attempts if tried.status in _UPSETS_THE_GPU}
    ways = [None, *(name for name in left if name not in upsetting)]
    return [way for way in ways if stage.count_with(way).runs < rounds]
