"""Test both ends, search between them, and confirm the final pair."""

from dataclasses import dataclass

from wheelproof.bisecting import search
from wheelproof.bisecting.candidates import Candidate
from wheelproof.bisecting.trials import Trial, Trials
from wheelproof.errors import BadInput, CannotJudgeSet
from wheelproof.report.differences import Changes, changes
from wheelproof.report.words import advice_for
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


def _answer(trial: Trial, bad_end: Trial) -> search.Answer:
    if trial.stage.status == "ok":
        return "good"
    return "bad" if trial.signature == bad_end.signature else "unknown"


def _ends(candidates: list[Candidate], trials: Trials) -> tuple[Trial, Trial]:
    good, bad = candidates[0], candidates[-1]
    trials.observer.heading(f"Checking the good end, {good.label}")
    first = trials.run(good, "step")
    if first.stage.status != "ok":
        raise BadInput(
            f"the good end, {good.label}, is not good: {first.stage.name}: {first.stage.error}",
            "Give a --good that passes, or swap the two.",
        )
    trials.observer.heading(f"Checking the bad end, {bad.label}")
    last = trials.run(bad, "step")
    if last.stage.status in ("ok", "skipped") or last.stage.name == INSTALL:
        why = "it passes" if last.stage.status == "ok" else f"it did not run: {last.stage.error}"
        raise BadInput(
            f"the bad end, {bad.label}, is not bad: {why}",
            "Give a --bad that fails. If the failure comes and goes, add --repeat N.",
        )
    return first, last


def bisect(candidates: list[Candidate], trials: Trials) -> Conclusion:
    end = len(candidates) - 1
    tried = dict(zip((0, end), _ends(candidates, trials), strict=True))
    known: dict[int, search.Answer] = {0: "good", end: "bad"}
    known |= {n: "unknown" for n, candidate in enumerate(candidates) if not candidate.wheel_set}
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
    explanation, fix = advice_for(tried[bad].stage)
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
    )
