"""Could luck explain it? The arithmetic behind crediting a flag, and behind bisect's repeats."""

import math
from fractions import Fraction
from typing import NamedTuple

LEVEL = Fraction(1, 20)
"""A conclusion needs a chance of being luck that is under this."""


class Count(NamedTuple):
    failures: int
    runs: int

    def __str__(self) -> str:
        return f"{self.failures} of {self.runs}"


def chance(failing: Count, clean_runs: int, flags: int) -> Fraction:
    """Return the chance that all failures miss `clean_runs` other runs that are no different.

    That is Fisher's exact test. Any of the flags could be the lucky one, so it is multiplied by
    their number (Bonferroni's correction). It is doubled too, because it is looked at after every
    run, which gives luck more than one try: benchmarks/error_rates.py shows that this is enough.
    """
    ways = math.comb(failing.runs, failing.failures)
    all_ways = math.comb(failing.runs + clean_runs, failing.failures)
    return min(2 * flags * Fraction(ways, all_ways), Fraction(1))


def runs_to_decide(failing: Count, clean_runs: int, flags: int) -> int:
    """Return how many more runs, of both kinds together, would decide if nothing changes."""
    runs = max(failing.runs, clean_runs)
    while chance(Count(failing.failures * runs // failing.runs, runs), runs, flags) >= LEVEL:
        runs += 1
    return 2 * runs - failing.runs - clean_runs


def chance_of_passing(seen: Count, runs: int) -> Fraction:
    """Return the chance that what has failed so often passes its next `runs` runs.

    This is Laplace's rule of succession, which allows for how little a few runs say of a rate.
    """
    passes = seen.runs - seen.failures
    return Fraction(math.perm(passes + runs, runs), math.perm(seen.runs + 1 + runs, runs))
