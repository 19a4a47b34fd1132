"""How often chance fools the search for cures, and bisect: a seeded simulation of the real rules.

usage: scripts/run python benchmarks/error_rates.py [TRIALS]
"""

import random
import sys
from collections.abc import Callable
from pathlib import Path

from wheelproof.investigating import search
from wheelproof.investigating.bisecting import FURTHER_FAILURES, RUNS_TO_SEE_A_FAILURE
from wheelproof.investigating.search import plan_repeats
from wheelproof.limits import BISECT_BUDGET
from wheelproof.records.chance import Count
from wheelproof.records.model import Attempt, StageResult, skipped
from wheelproof.running.jobs import job_for
from wheelproof.running.request import Options, Request
from wheelproof.running.schedule import next_attempt
from wheelproof.running.sources.fresh import FreshVenv
from wheelproof.sets.environment import DEFAULTS
from wheelproof.sets.model import WheelSet
from wheelproof.stages import SCRIPT, STAGES

CURE = "triton-gemm-off"
CANDIDATES = 16
_SOURCE = FreshVenv(WheelSet(name="simulated", platform="rocm", python="3.12"))


def search_for_cures(draw: random.Random, rate: float, cure: str | None, sweep: bool) -> list[str]:
    """Return the flags that get credit, if runs give wrong values at `rate` unless with `cure`.

    Without a sweep the first run fails, since only that starts a search.
    """
    job = job_for(SCRIPT if sweep else STAGES["sort"])
    request = Request(source=_SOURCE, jobs=[job], results=Path(), options=Options(sweep=sweep))
    stage: StageResult = skipped(job.name, "", "")
    while due := next_attempt(job, stage, request, "rocm", DEFAULTS):
        is_cured = cure is not None and due.workaround == cure
        fails = not (sweep or stage.attempts) or (not is_cured and draw.random() < rate)
        attempt = Attempt(status="fail" if fails else "ok", workaround=due.workaround)
        stage.attempts.append(attempt)
        if due.workaround is None and stage.status != "fail":
            stage.status, stage.cause = attempt.status, "wrong-result" if fails else None
    return stage.cures


def search_for_version(draw: random.Random, rate: float) -> str:
    """Return how a bisection ends, if the bad versions fail at `rate`: right, wrong or unsure."""
    first_bad = draw.randint(1, CANDIDATES)

    def run(position: int, most: int, until_failures: int = 1) -> Count:
        failures = runs = 0
        while runs < most and failures < until_failures:
            runs += 1
            failures += position >= first_bad and draw.random() < rate
        return Count(failures, runs)

    first = run(CANDIDATES, RUNS_TO_SEE_A_FAILURE)
    if not first.failures:
        return "unsure"
    more = run(CANDIDATES, BISECT_BUDGET, FURTHER_FAILURES)
    seen = Count(first.failures + more.failures, first.runs + more.runs)
    known: dict[int, bool | None] = {0: True, CANDIDATES: False}
    each = plan_repeats(seen, search.steps_left(known), 1, BISECT_BUDGET).each
    while (position := search.next_candidate(known)) is not None:
        known[position] = not run(position, each).failures
    good, bad = search.bounds(known)
    if run(good, each).failures or not run(bad, each).failures:
        return "unsure"
    return "right" if bad == first_bad else "wrong"


def share(trials: int, happens: Callable[[random.Random], bool]) -> float:
    """Return in what share of seeded trials something happens."""
    return sum(happens(random.Random(seed)) for seed in range(trials)) / trials


def error_rates(trials: int, rate: float) -> list[float]:
    """Return the shares of the table's columns."""
    return [
        share(trials, lambda draw: bool(search_for_cures(draw, rate, None, True))),
        share(trials, lambda draw: search_for_cures(draw, rate, CURE, True) != [CURE]),
        share(trials, lambda draw: bool(search_for_cures(draw, rate, None, False))),
        share(trials, lambda draw: search_for_cures(draw, rate, CURE, False) != [CURE]),
        share(trials, lambda draw: search_for_version(draw, rate) == "wrong"),
        share(trials, lambda draw: search_for_version(draw, rate) == "unsure"),
    ]


if __name__ == "__main__":
    print("| Fails | sweep: false | missed | automatic: false | missed | bisect: wrong | unsure |")
    for rate in (1.0, 0.5, 0.2, 0.1):
        shares = error_rates(int(sys.argv[1]) if sys.argv[1:] else 1000, rate)
        print(f"| {rate:.0%} | " + " | ".join(f"{each:.1%}" for each in shares) + " |", flush=True)
