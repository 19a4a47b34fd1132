"""Test both ends, search between them, and confirm the final pair."""

from dataclasses import dataclass

from wheelproof.diagnosis import Setting, finding
from wheelproof.errors import BadInput, CannotJudgeSet
from wheelproof.investigating.bisecting import search
from wheelproof.investigating.bisecting.candidates import Revision
from wheelproof.investigating.bisecting.repeats import (
    FURTHER_FAILURES,
    RUNS_TO_SEE_A_FAILURE,
    Repeats,
    plan_repeats,
)
from wheelproof.investigating.bisecting.trials import BisectStep, BisectSteps
from wheelproof.pages.differences import Changes, changes
from wheelproof.pages.failures import advice_for
from wheelproof.records.chance import Count
from wheelproof.stages import INSTALL
from wheelproof.text import count


@dataclass(frozen=True)
class Conclusion:
    """When the search was for a fix, `last_good` is the later one: last as seen from its end."""

    last_good: str
    first_bad: str
    unknown: list[str]
    """Candidates between the two that could not be judged."""
    confirmed: bool
    packages: Changes
    cause: str | None
    error: str | None
    explanation: str
    fix: str
    repeats: Repeats


def _answer(trial: BisectStep, bad_end: BisectStep) -> search.Answer:
    if trial.stage.status == "ok":
        return "good"
    if trial.stage.status == "skipped":  # Even with the bad end's cause, it is no failure.
        return "unknown"
    return "bad" if trial.signature == bad_end.signature else "unknown"


def _require_judged(trial: BisectStep, end: str, label: str, trials: BisectSteps) -> None:
    if trial.stage.status == "skipped":
        raise BadInput(
            f"the {end} end, {label}, cannot be judged {trials.backend.where}: "
            f"{trial.stage.name} did not run: {trial.stage.error}",
            f"Give a --{end} on which it runs.",
        )


def _ends(
    candidates: list[Revision], trials: BisectSteps, budget: int
) -> tuple[BisectStep, BisectStep]:
    good, bad = candidates[0], candidates[-1]
    trials.observer.heading(f"Checking the good end, {good.label}")
    first = trials.run(good, "step")
    _require_judged(first, "good", good.label, trials)
    if first.stage.status != "ok":
        raise BadInput(
            f"the good end, {good.label}, is not good: {first.stage.name}: {first.stage.error}",
            "Give a --good that passes, or swap the two.",
        )
    trials.observer.heading(f"Checking the bad end, {bad.label}")
    runs = max(trials.options.repeat, min(RUNS_TO_SEE_A_FAILURE, budget))
    last = trials.repeating(runs).run(bad, "step")
    _require_judged(last, "bad", bad.label, trials)
    if last.stage.status == "ok" or last.stage.name == INSTALL:
        why = f"it did not run: {last.stage.error}"
        if last.stage.status == "ok":
            why = f"it passes, in {count(runs, 'run')}"
        raise BadInput(
            f"the bad end, {bad.label}, is not bad: {why}",
            "Give a --bad that fails. If the failure is rarer than that, add --repeat N.",
        )
    return first, last


def _repeats(
    bad: Revision, first: BisectStep, steps: int, trials: BisectSteps, budget: int
) -> Repeats:
    """Measure how often the bad end fails, and say at once what that means for the search."""
    seen, least = first.stage.count_with(None), trials.options.repeat
    if seen.runs == 1 and finding(first.stage.cause or "").cause.deterministic:
        return Repeats(seen.failures, seen.runs, least, least, 0.0)
    if first.stage.status != "incomplete":  # That one has frozen the machine twice already.
        trials.observer.heading(f"Measuring how often {bad.label} fails")
        more = trials.repeating(budget, FURTHER_FAILURES).run(bad, "rate").stage.count_with(None)
        seen = Count(seen.failures + more.failures, seen.runs + more.runs)
    repeats = plan_repeats(seen, steps, least, budget)
    trials.observer.note(
        f"  It failed {seen} runs, so a candidate is good after {repeats.each} passes."
    )
    if repeats.warning:
        trials.observer.note(f"warning: {repeats.warning}")
    return repeats


def bisect(candidates: list[Revision], trials: BisectSteps, budget: int) -> Conclusion:
    """Search, running no candidate more than `budget` times at one go unless --repeat says so."""
    end = len(candidates) - 1
    tried = dict(zip((0, end), _ends(candidates, trials, budget), strict=True))
    known: dict[int, search.Answer] = {0: "good", end: "bad"}
    known |= {n: "unknown" for n, candidate in enumerate(candidates) if not candidate.wheel_set}
    repeats = _repeats(candidates[end], tried[end], search.steps_left(known), trials, budget)
    trials = trials.repeating(repeats.each)
    while (position := search.next_candidate(known)) is not None:
        label, left = candidates[position].label, count(search.steps_left(known), "step")
        trials.observer.heading(f"Trying {label} (about {left} left)")
        try:
            tried[position] = trials.run(candidates[position], "step")
            known[position] = _answer(tried[position], tried[end])
        except CannotJudgeSet as error:
            trials.observer.note(f"  {error.problem}")
            known[position] = "unknown"
        trials.observer.note(f"  {label} is {known[position]}")
    good, bad = search.bounds(known)
    confirmed = True
    for position in (good, bad):
        trials.observer.heading(
            f"Confirming that {candidates[position].label} is {known[position]}"
        )
        again = trials.run(candidates[position], "confirm")
        confirmed &= _answer(again, tried[end]) == known[position]
    setting = Setting(tried[bad].packages, tried[bad].target)
    explanation, fix = advice_for(tried[bad].stage, setting)
    return Conclusion(
        last_good=candidates[good].label,
        first_bad=candidates[bad].label,
        unknown=[candidate.label for candidate in candidates[good + 1 : bad]],
        confirmed=confirmed,
        packages=changes(tried[good].packages, tried[bad].packages),
        cause=tried[bad].stage.cause,
        error=tried[bad].stage.error,
        explanation=explanation,
        fix=fix,
        repeats=repeats,
    )
