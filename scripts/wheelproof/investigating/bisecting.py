"""Test both ends, search between them, and confirm the final pair."""

import re
from dataclasses import dataclass, replace

from wheelproof.backends import Backend
from wheelproof.diagnosis import CauseId, Setting, finding
from wheelproof.emulator import seeds
from wheelproof.errors import BadInput, CannotJudgeSet
from wheelproof.evidence.diff import Changed, Diff
from wheelproof.investigating import search
from wheelproof.investigating.candidates import Revision
from wheelproof.investigating.steps import (
    Investigation,
    RunStep,
    has_runs_left,
    is_from_a_gpu,
    why_unfinished,
)
from wheelproof.pages.failures import advice_for
from wheelproof.records.chance import Count
from wheelproof.records.model import Record, StageResult
from wheelproof.running.jobs import Job
from wheelproof.running.request import Options, Request
from wheelproof.running.sources.fresh import FreshVenv
from wheelproof.stages import INSTALL
from wheelproof.text import count, slug

RUNS_TO_SEE_A_FAILURE = 15
"""After this many passes the bad end is not bad. One failure in five shows with a chance of 96%."""
FURTHER_FAILURES = 3
"""How many more failures of the bad end are awaited, to measure its rate."""
_GPU_IN_DOUBT = (CauseId.DEVICE_NOT_FOUND, CauseId.RUNTIME_REFUSED)
"""What both a broken candidate and a GPU that an earlier one left stuck can give."""
_WORDS = {True: "good", False: "bad", None: "unknown"}


@dataclass(frozen=True)
class Conclusion:
    """When the search was for a fix, `last_good` is the later one: last as seen from its end."""

    last_good: str
    first_bad: str
    unknown: list[str]
    """Candidates between the two that could not be judged."""
    confirmed: bool
    packages: Changed
    cause: str | None
    error: str | None
    explanation: str
    fix: str
    repeats: search.Repeats
    seed: int | None
    """With which the first bad candidate failed in emulation."""


@dataclass
class Bisection:
    """One search. A candidate is known by its position in `candidates`."""

    candidates: list[Revision]
    """From the good end to the bad one."""
    job: Job
    backend: Backend
    options: Options
    budget: int
    """The most runs of a candidate at one go, unless --repeat asks for more."""
    investigation: Investigation

    def __post_init__(self) -> None:
        self._observer = self.investigation.observer
        self._good_end = self._step("try", 0, self.options.repeat)
        self.investigation.witnesses = [self._good_end]

    def run(self) -> Conclusion:
        """Raises BadInput if an end is not as claimed, CannotJudge if the machine is in the way."""
        end = len(self.candidates) - 1
        records = {0: self._check_good_end(), end: self._check_bad_end(end)}
        is_good: dict[int, bool | None] = {0: True, end: False}
        is_good |= {n: None for n, (_, wheel_set) in enumerate(self.candidates) if not wheel_set}
        failure = _deciding_stage(records[end])
        repeats = self._plan_repeats(end, failure, search.steps_left(is_good))

        while (position := search.next_candidate(is_good)) is not None:
            label, left = self.candidates[position].label, search.steps_left(is_good)
            self._observer.heading(f"Trying {label} (about {count(left, 'step')} left)")
            try:
                records[position] = self._test(self._step("try", position, repeats.each))
                is_good[position] = _is_good(records[position], failure)
            except CannotJudgeSet as error:
                self._observer.note(f"  {error.problem}")
                is_good[position] = None
            self._observer.note(f"  {label} is {_WORDS[is_good[position]]}")

        good, bad = search.bounds(is_good)
        confirmed = True
        for position in (good, bad):
            label = self.candidates[position].label
            self._observer.heading(f"Confirming that {label} is {_WORDS[is_good[position]]}")
            again = self._test(self._step("confirm", position, repeats.each))
            confirmed &= _is_good(again, failure) == is_good[position]
        self.investigation.require_gpu()  # The last run may have left it stuck.
        return self._conclude(good, bad, Diff(records[good], records[bad]), confirmed, repeats)

    def _check_good_end(self) -> Record:
        record = self._test_end("good", 0, self._good_end)
        stage, label = _deciding_stage(record), self.candidates[0].label
        if stage.status != "ok":
            problem = f"the good end, {label}, is not good: {stage.name}: {stage.error}"
            raise BadInput(problem, "Give a --good that passes, or swap the two.")
        return record

    def _check_bad_end(self, end: int) -> Record:
        runs = max(self.options.repeat, min(RUNS_TO_SEE_A_FAILURE, self.budget))
        record = self._test_end("bad", end, self._step("try", end, runs))
        stage = _deciding_stage(record)
        problem = f"the bad end, {self.candidates[end].label}, is not bad"
        remedy = "Give a --bad that fails. If the failure is rarer than that, add --repeat N."
        if stage.status == "ok":
            raise BadInput(f"{problem}: it passes, in {count(runs, 'run')}", remedy)
        if stage.name == INSTALL:
            raise BadInput(f"{problem}: it did not run: {stage.error}", remedy)
        return record

    def _test_end(self, side: str, position: int, step: RunStep) -> Record:
        label = self.candidates[position].label
        self._observer.heading(f"Checking the {side} end, {label}")
        record = self._test(step)
        stage = _deciding_stage(record)
        if stage.status == "skipped":
            raise BadInput(
                f"the {side} end, {label}, cannot be judged {self.backend.where}: "
                f"{stage.name} did not run: {stage.error}",
                f"Give a --{side} on which it runs.",
            )
        return record

    def _plan_repeats(self, end: int, failure: StageResult, steps: int) -> search.Repeats:
        seen, least = failure.count_with(None), self.options.repeat
        if seen.runs == 1 and finding(failure.cause or "").cause.deterministic:
            return search.Repeats(seen.failures, seen.runs, least, least, 0.0)
        if failure.status != "incomplete":  # That one has frozen the machine twice already.
            self._observer.heading(f"Measuring how often {self.candidates[end].label} fails")
            record = self._test(self._step("rate", end, self.budget, FURTHER_FAILURES))
            more = _deciding_stage(record).count_with(None)
            seen = Count(seen.failures + more.failures, seen.runs + more.runs)
        repeats = search.plan_repeats(seen, steps, least, self.budget)
        passes = f"a candidate is good after {repeats.each} passes"
        self._observer.note(f"  It failed {seen} runs, so {passes}.")
        if repeats.warning:
            self._observer.note(f"warning: {repeats.warning}")
        return repeats

    def _step(self, purpose: str, position: int, runs: int, failures: int = 1) -> RunStep:
        label, wheel_set = self.candidates[position]
        assert wheel_set
        key = f"{purpose}-{label}"
        request = Request(
            source=FreshVenv(wheel_set),
            backend=self.backend,
            jobs=[self.job],
            results=self.investigation.folder / slug(key),  # Far from results/ and the matrix.
            options=replace(
                self.options, repeat=runs, until_failures=failures, asked_for=[self.job.name]
            ),
            tries_workarounds=False,
        )
        return RunStep(key, wheel_set, request, max_freezes=2)  # One may be a power cut.

    def _test(self, step: RunStep) -> Record:
        """Raises CannotJudgeSet if just this candidate cannot be judged."""
        earlier = self.investigation.record_of(step)
        if (
            earlier
            and self.investigation.is_finished(step)
            and _needs_more_passes(earlier.record, step)
        ):
            self.investigation.forget(step)  # It passed under a smaller --budget.
        result = self.investigation.run(step)
        if error := why_unfinished(result):
            raise error
        record = result.stored.record
        stage = _deciding_stage(record)
        try:
            if _needs_more_passes(record, step):
                problem = f"not every run of {stage.name} could be judged {self.backend.where}"
                raise CannotJudgeSet(problem, "Run this again.")
            if stage.cause in _GPU_IN_DOUBT and is_from_a_gpu(record):
                self.investigation.probe_gpu(self._good_end)
        except BaseException:
            self.investigation.forget(step)  # It is no result until it has passed both checks.
            raise
        return record

    def _conclude(
        self, good: int, bad: int, diff: Diff, confirmed: bool, repeats: search.Repeats
    ) -> Conclusion:
        failure = _deciding_stage(diff.new)
        explanation, fix = advice_for(failure, Setting(diff.new.versions, diff.new.set.target))
        return Conclusion(
            last_good=self.candidates[good].label,
            first_bad=self.candidates[bad].label,
            unknown=[candidate.label for candidate in self.candidates[good + 1 : bad]],
            confirmed=confirmed,
            packages=diff.versions,
            cause=failure.cause,
            error=failure.error,
            explanation=explanation,
            fix=fix,
            repeats=repeats,
            seed=seeds.of_failure(diff.new, failure),
        )


def _deciding_stage(record: Record) -> StageResult:
    return record.failures[0] if record.failures else record.stages[-1]


def _needs_more_passes(record: Record, step: RunStep) -> bool:
    """Too few would let a rare failure count as good."""
    return _deciding_stage(record).status == "ok" and has_runs_left(record, step.request.options)


def _is_good(record: Record, failure: StageResult) -> bool | None:
    """Return None for a candidate that was skipped, or that fails otherwise than the bad end."""
    stage = _deciding_stage(record)
    if stage.status == "ok":
        return True
    if stage.status != "skipped" and _signature(stage) == _signature(failure):
        return False
    return None


def _signature(failure: StageResult) -> str:
    """Equal for two failures with the same cause."""
    if failure.status == "fault":  # One bug faults in several ways.
        return "fault"
    if failure.cause == CauseId.UNKNOWN:
        return re.split("[:,]", failure.error or "")[0]
    return failure.cause or failure.status
