"""Start stages under the guard. The next ones import early, then wait for their turn."""

import contextlib
import dataclasses
import json
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from wheelproof import stages
from wheelproof.backends import Backend
from wheelproof.diagnosis import Workaround, fault_finder
from wheelproof.emulator import seeds
from wheelproof.guard import Guarded, Outcome
from wheelproof.running.jobs import Job
from wheelproof.running.observer import Tick
from wheelproof.running.program import run_program
from wheelproof.running.request import Subject
from wheelproof.sets.environment import compile_caches
from wheelproof.stages.protocol import Order, Turn

EXIT_SECONDS = 30.0
"""How long a stage may take to exit once it has given its result."""
MAX_TURNS = 300
"""How many stages may share a process. Each leaves compiled code mapped, and maps run out."""
_NO_SPINNING = {"OPENBLAS_THREAD_TIMEOUT": "4"}
"""NumPy's idle threads sleep at once. Their spinning would take a tenth of a small stage's time."""
_BOOT = Path(stages.__file__).with_name("boot.py")


@dataclass(frozen=True)
class Launch:
    job: Job
    timeout: float
    workaround: Workaround | None = None
    is_first: bool = True
    """It is the job's first attempt, the only one that may use a compile cache of the user's."""
    seed: int | None = None
    """In place of the one among the subject's variables."""
    is_last: bool = field(default=False, compare=False)
    """No launch follows that could share its process."""
    on_output: Callable[[bytes], None] = field(default=lambda data: None, compare=False)
    """Gets what the user's program prints."""

    @property
    def shares(self) -> bool:
        """Whether it may share a process. A further attempt may not, so as to be independent."""
        return self.job.stage.shares_process and self.is_first

    def can_stand_for(self, other: "Launch") -> bool:
        """Say whether a process that was started for this launch can take the other's turn."""
        if self.shares and other.shares:
            return self._start_up == other._start_up
        return self == other

    @property
    def _start_up(self) -> tuple[object, ...]:
        job = self.job
        return job.stage.imports, job.env, job.platform, job.prelude, job.cwd, self.workaround


class _Shared(NamedTuple):
    """A process in which every stage so far has passed, and the last of them."""

    launch: Launch
    process: Guarded
    turns: int


class Launcher:
    """Runs launches in interpreters of the subject's, under the guard.

    Each gets a fresh one, except that stages which share go on in one until any does not pass.
    """

    def __init__(self, subject: Subject, backend: Backend, scratch: Path) -> None:
        self._subject = subject
        self._backend = backend
        self._scratch = scratch
        self._waiting: list[tuple[Launch, Guarded]] = []
        self._shared: _Shared | None = None

    def start_early(self, launches: Sequence[Launch]) -> None:
        """Have processes waiting for exactly these, and discard any others.

        Launches that can share get one between them, which is the spare if one is in use.
        """
        if self._shared and not any(self._shared.launch.can_stand_for(new) for new in launches):
            self._end_sharing()
        for launch, process in list(self._waiting):
            if not any(launch.can_stand_for(wanted) for wanted in launches):
                self._waiting.remove((launch, process))
                process.close()
        for launch in launches:
            if launch.job.program:
                continue  # It would not wait for its turn.
            if not any(started.can_stand_for(launch) for started, _ in self._waiting):
                process = self._start(launch)
                self._waiting.append((launch, process))
                if not launch.job.stage.uses_device:  # Then it has nothing to wait for.
                    process.send(self._turn(launch))

    def run(self, launch: Launch, tick: Tick, before_kill: Callable[[Outcome], None]) -> Outcome:
        """If the process must be killed, `before_kill` first hears what is known."""
        if launch.job.program:
            self._end_sharing()
            return self._run_program(launch, tick, before_kill)
        shared = self._shared
        if shared and shared.launch.can_stand_for(launch) and shared.turns < MAX_TURNS:
            self._shared = None
            outcome = self._give_turn(shared.process, shared.turns, launch, tick, before_kill)
            if not _may_be_inherited(outcome):
                return outcome
        self._end_sharing()  # It has the device open.
        return self._give_turn(self._take_or_start(launch), 0, launch, tick, before_kill)

    def _run_program(
        self, launch: Launch, tick: Tick, before_kill: Callable[[Outcome], None]
    ) -> Outcome:
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        return run_program(
            launch.job,
            self._subject,
            self._variables(launch, folder),
            self._order(launch).prelude,
            folder,
            is_settled=lambda: self._backend.has_stopped_a_process(self._subject.venv),
            on_tick=tick,
            on_output=launch.on_output,
            before_kill=before_kill,
        )

    def _give_turn(
        self,
        process: Guarded,
        turns_before: int,
        launch: Launch,
        tick: Tick,
        before_kill: Callable[[Outcome], None],
    ) -> Outcome:
        with contextlib.ExitStack() as stack:
            stack.enter_context(process)
            outcome = process.watch(
                launch.timeout,
                release=self._turn(launch),
                exit_timeout=EXIT_SECONDS,
                may_go_on=_has_passed if launch.shares else None,
                fault_finder=fault_finder,
                on_tick=tick,
                before_kill=before_kill,
            )
            if outcome.goes_on and launch.is_last:
                # Fault text can follow the result. Anything else at exit is not this stage's.
                end = process.watch(EXIT_SECONDS, fault_finder=fault_finder, on_tick=tick)
                log = outcome.log + end.log
                return dataclasses.replace(outcome, log=log, fault=end.fault, survived=end.survived)
            if outcome.goes_on:
                self._shared = _Shared(launch, process, turns_before + 1)
                stack.pop_all()
        return outcome

    def _turn(self, launch: Launch) -> bytes:
        job = launch.job
        params = self._subject.parameters(job.stage) | job.params
        turn = Turn(job.stage.name, params, time.time() + launch.timeout)
        return json.dumps(dataclasses.asdict(turn)).encode() + b"\n"

    def _end_sharing(self) -> None:
        if self._shared:
            self._shared.process.close()
            self._shared = None

    def _take_or_start(self, launch: Launch) -> Guarded:
        for waiting, process in self._waiting:
            if waiting.can_stand_for(launch):
                self._waiting.remove((waiting, process))
                return process
        return self._start(launch)

    def _start(self, launch: Launch) -> Guarded:
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        order = json.dumps(dataclasses.asdict(self._order(launch)))
        # -u also unbuffers C's stdout, where a runtime may print its fault just before it hangs.
        argv = [str(self._subject.venv.python), "-u", str(_BOOT), order]
        return Guarded(
            argv, _NO_SPINNING | self._variables(launch, folder), launch.job.cwd or folder
        )

    def _order(self, launch: Launch) -> Order:
        job, wheel_set = launch.job, self._subject.wheel_set
        prelude = job.prelude
        if launch.workaround:
            prelude += launch.workaround.python
        return Order(
            stage=job.stage.name,
            platform=job.platform or wheel_set.platform,
            target=wheel_set.target,
            imports=wheel_set.imports if job.stage.imports else [],
            prelude=prelude,
            timeout=launch.timeout,
            exit_timeout=EXIT_SECONDS,
            compile_for=self._backend.compile_target(wheel_set),
            uses_device=self._backend.uses_device,
        )

    def _variables(self, launch: Launch, folder: Path) -> dict[str, str]:
        caches = compile_caches(folder / "caches")
        # Later attempts get caches of their own, or the first one's would answer for them.
        env = caches | self._subject.env
        if not launch.is_first:
            env |= caches
        env |= {"HSA_DISABLE_COREDUMP_ON_EXCEPTION": "1", **launch.job.env}
        env |= seeds.variables(launch.seed)
        if launch.workaround:
            return launch.workaround.applied_to(env)
        return env


def ignore(_: object) -> None:
    """Stand in for a callback that is not needed."""


def _has_passed(result: dict[str, Any]) -> bool:
    return result.get("ok") is True


def _may_be_inherited(outcome: Outcome) -> bool:
    """Say whether a process just died, as it can from memory that an earlier stage damaged."""
    return outcome.result is None and not (outcome.fault or outcome.timed_out or outcome.survived)
