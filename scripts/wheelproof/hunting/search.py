"""Try program after program, and follow up each that fails."""

from collections import Counter
from dataclasses import dataclass, field
from time import monotonic
from typing import Literal

from wheelproof.backends import Backend
from wheelproof.errors import Interrupted
from wheelproof.host.obstacles import Obstacle
from wheelproof.hunting.findings import FindingsFolder, HuntFinding
from wheelproof.hunting.program import Program, Recipe, RecipeLine
from wheelproof.hunting.shrinking import ALL_EDITS, Edits, fewer_steps, shrink
from wheelproof.hunting.trials import Faulted, Lanes, Trial, require_no_failure
from wheelproof.records.model import host_calls_in
from wheelproof.records.places import EMULATED
from wheelproof.running.harness import Blocked
from wheelproof.running.launcher import ignore
from wheelproof.running.machine import machine_error
from wheelproof.running.observer import Observer, Tick
from wheelproof.text import count

_SHRINK_SECONDS_PER_FINDING = 20.0
_UNCONFIRMED = "unconfirmed"
_CONTROL = Program.of(Recipe(0, "float32", (8,), lines=(RecipeLine("unary", {}),)))
"""`x * 2`. Where even that fails, a generated program's failure would say nothing new."""
_WRONG_IN_A_ROW = 3
"""A smaller program can make a race too rare for its reproducer, and yet show it once by luck."""
_MOST_SUSPECTS = 5
_ENOUGH_REPEATS = 3
_ALWAYS_TRY_EVERY = 10
"""So that a hunt goes on even if every program is like a finding."""


def follow_up_seconds(search_seconds: float, backend: Backend) -> float:
    """Return how much longer than its search a hunt may take, to confirm and shrink."""
    return max(30.0 * backend.time_factor, search_seconds / 2)


@dataclass
class HuntTally:
    programs: int = 0
    """How many were tried, judged or not."""
    search_seconds: float = 0.0
    unjudged: Counter[str] = field(default_factory=Counter)
    """How many showed neither a right result nor a defect, by the reason."""
    emulator_limits: Counter[str] = field(default_factory=Counter)
    """Of those, how many met each thing that the emulator lacks, or each failure of its own."""
    with_host_calls: int = 0
    """How many gave work to the emulator's versions of AMD's libraries."""
    left_out: int = 0
    """How many were not tried, for being like a finding that keeps recurring."""
    findings: list[HuntFinding] = field(default_factory=list)
    suspects: list[HuntFinding] = field(default_factory=list)
    """Programs that were wrong once, and never again."""
    stopped_by: Literal["fault", "machine"] | None = None
    obstacle: Obstacle | None = None

    @property
    def judged(self) -> int:
        return self.programs - self.unjudged.total()


class Search:
    def __init__(
        self, lanes: Lanes, folder: FindingsFolder, observer: Observer, seconds: float
    ) -> None:
        self.tally = HuntTally()
        self._lanes = lanes
        self._lane = lanes.all[0]
        """A lane that is idle, for following up."""
        self._number = 0
        """That of the program which is being followed up, or 0."""
        self._folder = folder
        self._observer = observer
        self._tick: Tick = ignore
        self._seconds = seconds
        self._follow_up_seconds = follow_up_seconds(seconds, self._lane.backend)
        self._started = monotonic()

    def run(self) -> HuntTally:
        tally = self.tally
        try:
            self._require_control()
            for lane in self._lanes.all:
                lane.on_fault = self._keep_fault
            self._try_programs()
        except Faulted as fault:
            self._keep_fault(fault.trial)
            tally.stopped_by = "fault"
        except Blocked as blocked:
            tally.stopped_by, tally.obstacle = "machine", blocked.obstacle
        except OSError as error:
            tally.stopped_by, tally.obstacle = "machine", machine_error(str(error))
        except Interrupted:
            tried = f"{count(tally.programs, 'program')} of --seed {self._folder.seed}"
            findings = count(len(tally.findings), "finding")
            self._observer.note(f"Interrupted after {tried}, with {findings}.")
            for found in tally.findings:
                self._observer.note(f"  {found.reproducer}")
            raise
        finally:
            self._lanes.close()
        return tally

    @property
    def _elapsed(self) -> float:
        return monotonic() - self._started

    @property
    def _follow_up_seconds_left(self) -> float:
        return self._follow_up_seconds - (self._elapsed - self.tally.search_seconds)

    def _require_control(self) -> None:
        try:
            verdict = self._lane.search(_CONTROL).verdict
        except Faulted as fault:
            verdict = fault.trial.verdict
        require_no_failure(verdict, "even x * 2 fails here, so there is nothing to hunt for")

    def _try_programs(self) -> None:
        tally = self.tally
        most = self._seconds + self._follow_up_seconds
        with self._observer.activity("hunt") as self._tick:
            while tally.search_seconds < self._seconds and self._elapsed < most:
                self._tick(count(tally.programs, "program"))
                trial = self._next_trial()
                tally.with_host_calls += bool(host_calls_in(trial.verdict.details))
                if trial.emulators_limit:
                    tally.emulator_limits[trial.emulators_limit] += 1
                if trial.reason_unjudged:
                    tally.unjudged[trial.reason_unjudged] += 1
                elif trial.symptom:
                    self._follow_up(trial)

    def _next_trial(self) -> Trial:
        self._number, started = 0, monotonic()
        try:
            self._number, trial, self._lane = self._lanes.next_result(self._is_wanted)
        except Faulted:
            self.tally.programs += 1
            raise
        finally:
            self.tally.search_seconds += monotonic() - started
        self.tally.programs += 1
        return trial

    def _is_wanted(self, program: Program) -> bool:
        """In emulation, where a repeat is slow, leave out programs like a recurring finding.

        It has one lane, so which they are does not depend on which lane ends first.
        """
        is_emulated = self._lane.harness.record.place is EMULATED
        if not is_emulated or self._lanes.started % _ALWAYS_TRY_EVERY == 0:
            return True
        for found in self.tally.findings:
            if found.repeats >= _ENOUGH_REPEATS and found.is_like(found.symptom, program):
                self.tally.left_out += 1
                return False
        return True

    def _follow_up(self, suspect: Trial) -> None:
        program = suspect.program
        has_peers = any(found.symptom == suspect.symptom for found in self._earlier_findings())
        if has_peers and suspect.symptom in ("wrong-result", "miscompile"):  # They cost no process.
            program = self._shrink(suspect, [fewer_steps])
        if self._count_as_repeat(suspect, program):
            return
        confirmed = self._confirm(program)
        if confirmed == _UNCONFIRMED and program is not suspect.program:
            confirmed = self._confirm(suspect.program)  # Dropping steps can make a race rarer.
        if isinstance(confirmed, Trial):
            self._keep_and_shrink(confirmed)
            return
        if suspect.symptom == "fault" and self._lane.backend.uses_device:
            return  # It is a finding already, though it did not come again.
        if confirmed == _UNCONFIRMED and suspect.symptom in ("wrong-result", "fault"):
            self._keep_suspect(suspect)
        self.tally.unjudged[confirmed] += 1

    def _keep_and_shrink(self, confirmed: Trial) -> None:
        seconds = self._elapsed
        found = self._keep_finding(confirmed, seconds, shrunk=False)
        self._observer.note(f"Confirmed a {found.symptom}: {found.reproducer}")
        if self._follow_up_seconds_left <= 0:
            return
        smallest = self._shrink(confirmed, ALL_EDITS)
        again = confirmed if smallest is confirmed.program else self._confirm(smallest)
        if isinstance(again, str) or again.symptom != confirmed.symptom:
            return
        if self._count_as_repeat(again, smallest):
            self._observer.note("Once shrunk, it repeats an earlier finding, so it is dropped.")
            self.tally.findings.remove(found)
            self._folder.remove(found)
        else:
            self._keep_finding(again, seconds, shrunk=True)

    def _earlier_findings(self) -> list[HuntFinding]:
        return [found for found in self.tally.findings if found.number != self._number]

    def _count_as_repeat(self, suspect: Trial, program: Program) -> bool:
        for found in self._earlier_findings():
            if found.is_like(suspect.symptom, program):
                found.repeats += 1
                return True
        return False

    def _confirm(self, program: Program) -> Trial | str:
        """Return the trial in which a program fails alone, or why it does not count."""
        trial = self._lane.confirm(program)
        if trial.symptom is None:
            return _UNCONFIRMED
        if trial.symptom != "wrong-result":
            return trial
        if not self._lane.reference_is_sound(program):
            return "reference-in-doubt"
        return self._lane.compared_with_cpu(trial)

    def _shrink(self, trial: Trial, passes: list[Edits]) -> Program:
        seconds = _SHRINK_SECONDS_PER_FINDING * self._lane.backend.time_factor
        deadline = monotonic() + min(seconds, self._follow_up_seconds_left)
        times = _WRONG_IN_A_ROW if trial.symptom == "wrong-result" else 1

        def still_fails(program: Program) -> bool:
            self._tick(f"shrinking program {self._number}")
            return all(self._lane.retry(program).symptom == trial.symptom for _ in range(times))

        return shrink(trial.program, passes, still_fails, lambda: monotonic() < deadline)

    def _keep_finding(self, trial: Trial, seconds: float, *, shrunk: bool) -> HuntFinding:
        """Write the finding of the current program, in place of any that it had."""
        found = self._folder.write(self._number, trial, seconds, confirmed=True, shrunk=shrunk)
        others = [other for other in self.tally.findings if other.record != found.record]
        self.tally.findings = [*others, found]
        return found

    def _keep_suspect(self, trial: Trial) -> None:
        """Write a program that was wrong once. It is no finding, but it may be a rare race."""
        suspects = self.tally.suspects
        if len(suspects) < _MOST_SUSPECTS and self._lane.reference_is_sound(trial.program):
            suspects.append(self._folder.write(self._number, trial, self._elapsed, confirmed=False))

    def _keep_fault(self, trial: Trial) -> None:
        """Write a fault at once, since the machine may not outlive it."""
        number = self._number or self._lanes.started  # With a GPU there is only one lane.
        for found in self.tally.findings:
            is_current = found.number == number
            if found.symptom == "fault" and (is_current or found.is_like("fault", trial.program)):
                return
        found = self._folder.write(number, trial, self._elapsed, confirmed=False)
        self.tally.findings.append(found)
