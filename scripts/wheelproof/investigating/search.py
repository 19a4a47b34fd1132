"""The arithmetic of a bisection: which candidate to try next, and how often to run it."""

from collections.abc import Mapping
from dataclasses import dataclass

from wheelproof.limits import MAX_BUDGET
from wheelproof.records.chance import LEVEL, Count, chance_of_passing

Tried = Mapping[int, bool | None]
"""By position, whether a candidate is good; None if that cannot be told. The good end is 0."""


def bounds(is_good: Tried) -> tuple[int, int]:
    bad = min(position for position in is_good if is_good[position] is False)
    good = max(position for position in is_good if is_good[position] and position < bad)
    return good, bad


def next_candidate(is_good: Tried) -> int | None:
    untried = _untried(is_good)
    return untried[len(untried) // 2] if untried else None


def steps_left(is_good: Tried) -> int:
    """At most, if every further candidate is either good or bad."""
    return len(_untried(is_good)).bit_length()


def _untried(is_good: Tried) -> list[int]:
    good, bad = bounds(is_good)
    return [position for position in range(good + 1, bad) if position not in is_good]


@dataclass(frozen=True)
class Repeats:
    """What was seen at the bad end, and what follows from it."""

    failures: int
    runs: int
    each: int
    """How many passes make a candidate good."""
    needed: int
    """How many would keep `risk` under 5%."""
    risk: float
    """At most, the chance that some bad candidate passes them all."""

    @property
    def warning(self) -> str | None:
        if self.each >= self.needed:
            return None
        remedy = f"--budget {self.needed} would bring it under 5%."
        if self.needed > MAX_BUDGET:
            remedy = "No budget is enough: make the failure more frequent."
        return (
            f"the failure is too rare for {self.each} runs a candidate: the chance of a wrong step "
            f"is up to {self.risk:.0%}. {remedy}"
        )


def plan_repeats(seen: Count, steps: int, least: int, budget: int) -> Repeats:
    """`least`, which is --repeat, overrides the budget."""
    steps, needed = max(steps, 1), 1
    while steps * chance_of_passing(seen, needed) >= LEVEL:  # Luck may mislead none of the steps.
        needed += 1
    each = max(min(needed, budget), least)
    risk = min(float(steps * chance_of_passing(seen, each)), 1.0)
    return Repeats(seen.failures, seen.runs, each, needed, risk)
