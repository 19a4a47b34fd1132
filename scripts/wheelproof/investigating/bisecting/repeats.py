"""How often to run each candidate, from how often the bad end fails."""

from dataclasses import dataclass

from wheelproof.limits import MAX_BUDGET
from wheelproof.records.chance import Count, chance_of_passing, repeats_for

RUNS_TO_SEE_A_FAILURE = 15
"""After this many passes the bad end is not bad. One failure in five shows with a chance of 96%."""
FURTHER_FAILURES = 3
"""How many more failures of the bad end are awaited, to measure its rate."""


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
        """What to tell the user if the budget is too small."""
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
    """Choose the repeats for a search of this many steps: at least `least`, else within budget."""
    steps = max(steps, 1)
    needed = repeats_for(seen, steps)
    each = max(min(needed, budget), least)
    risk = min(float(steps * chance_of_passing(seen, each)), 1.0)
    return Repeats(seen.failures, seen.runs, each, needed, risk)
