"""The seed from which the emulator draws the order of waves and workgroups.

A record keeps one. Each repeat of a stage takes the next number, since a race shows only in some
orders. A workaround starts again from the record's, so that it meets the orders that failed.
"""

import os
import re
import secrets

from wheelproof.errors import BadInput
from wheelproof.limits import MAX_REPEAT
from wheelproof.records.model import MAX_SEED, Attempt, Record, StageResult, severity
from wheelproof.stages import STAGES
from wheelproof.text import one_line

VARIABLE = "WHEELPROOF_EMULATOR_SEED"
"""The user sets it for wheelproof, and wheelproof for each attempt."""


def draw() -> int:
    return secrets.randbelow(1_000_000)  # Short enough to type.


def given() -> int | None:
    """Return the user's seed, if there is one. Raises BadInput."""
    text = os.environ.get(VARIABLE, "").strip()
    if not text:
        return None
    if not re.fullmatch("[0-9]{1,10}", text) or int(text) > MAX_SEED:
        problem = f"{VARIABLE}: '{one_line(text, 40)}' is not a whole number from 0 to {MAX_SEED}"
        raise BadInput(problem, "Give the seed that a failure names, or unset it.")
    return int(text)


def choose(usual: int | None) -> int:
    """Return the user's seed, or else `usual`, or else a new one. Raises BadInput."""
    return next(seed for seed in (given(), usual, draw()) if seed is not None)


def variables(seed: int | None) -> dict[str, str]:
    return {} if seed is None else {VARIABLE: str(seed)}


def after(record: Record, earlier: list[Attempt], workaround: str | None) -> int | None:
    """Return the seed of the attempt that follows these of one stage."""
    if record.emulator_seed is None:
        return None
    repeats = sum(attempt.workaround == workaround for attempt in earlier)
    return (record.emulator_seed + repeats) % (MAX_SEED + 1)


def orders_tried(record: Record) -> int:
    """Return how many repeats it takes to meet every order that a run's plain attempts met."""
    if record.emulator_seed is None:
        return 1
    counts = [len(stage.plain_attempts) for stage in record.stages]
    return min(max([1, *counts]), MAX_REPEAT)


def of_failure(record: Record, stage: StageResult, workaround: str | None = None) -> int | None:
    """Return the seed of the first worst attempt. None if the stage is not one that has kernels."""
    attempts = [attempt for attempt in stage.attempts if attempt.workaround == workaround]
    if not (attempts and stage.name in STAGES and STAGES[stage.name].uses_device):
        return None
    worst = attempts.index(max(attempts, key=severity))
    return after(record, attempts[:worst], workaround)
