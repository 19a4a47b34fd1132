"""The search itself. Candidates are numbered from the good end, 0, to the bad one."""

from collections.abc import Mapping
from typing import Literal

Answer = Literal["good", "bad", "unknown"]


def bounds(known: Mapping[int, Answer]) -> tuple[int, int]:
    """The good and the bad candidate between which the change lies. Both ends must be known."""
    bad = min(position for position, answer in known.items() if answer == "bad")
    good = max(
        position for position, answer in known.items() if answer == "good" and position < bad
    )
    return good, bad


def _untried(known: Mapping[int, Answer]) -> list[int]:
    good, bad = bounds(known)
    return [position for position in range(good + 1, bad) if position not in known]


def next_candidate(known: Mapping[int, Answer]) -> int | None:
    """The middle one of those that could still tell us something, or None when none can."""
    untried = _untried(known)
    return untried[len(untried) // 2] if untried else None


def steps_left(known: Mapping[int, Answer]) -> int:
    """At most, if no further candidate turns out to be unknown."""
    return len(_untried(known)).bit_length()
