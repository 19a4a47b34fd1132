"""Which further runs tell a cure from luck. Pure functions of a stage's attempts."""

from collections import Counter
from collections.abc import Sequence

from wheelproof.diagnosis import base_workaround
from wheelproof.limits import AUTOMATIC_BUDGET, SWEEP_BUDGET
from wheelproof.records.model import StageResult
from wheelproof.running.request import Options

PROGRAM_ROUNDS = 5
"""How often a sweep runs the user's program each way before it gives up on seeing a failure."""
SUSPECT_ROUNDS = 25
"""The same for any stage, once it has failed with a flag and not yet without."""
_UPSETS_THE_GPU = ("fault", "timeout")


def has_budget(stage: StageResult, options: Options) -> bool:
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


def ways_to_compare(
    stage: StageResult, workarounds: Sequence[str], options: Options, *, is_program: bool
) -> list[str | None]:
    """Return the workarounds that need more runs, each after its control. None is the plain stage.

    A workaround that has failed once is no cure, so it needs no more.
    """
    ways: list[str | None] = []
    if stage.status != "ok":
        cures = stage.cures
        for name in stage.passed_with:
            if name in workarounds and name not in cures:
                ways += [base_workaround(name), name]
    elif options.sweep and workarounds:
        ways = _ways_while_it_passes(stage, workarounds, is_program)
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
