"""Start stages under the guard. The next ones import early, then wait for their turn."""

import dataclasses
import json
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from wheelproof import stages
from wheelproof.diagnosis import Workaround, fault_finder
from wheelproof.guard import Guarded, Outcome
from wheelproof.running.observer import Tick
from wheelproof.running.plan import Job
from wheelproof.running.subject import Subject
from wheelproof.sets.environment import compile_caches
from wheelproof.stages.protocol import Order

EXIT_SECONDS = 30.0
"""How long a stage may take to exit once it has given its result."""
_BOOT = Path(stages.__file__).with_name("boot.py")


@dataclass(frozen=True)
class Launch:
    """One process to start."""

    job: Job
    timeout: float
    workaround: Workaround | None = None
    is_first: bool = True
    """It is the job's first attempt, the only one that may use a compile cache of the user's."""


class Launcher(Protocol):
    """Turns launches into outcomes. Tests give canned ones."""

    def start_early(self, launches: Sequence[Launch]) -> None:
        """Have exactly these started and waiting for their turn, and discard any others."""

    def run(self, launch: Launch, tick: Tick, before_kill: Callable[[Outcome], None]) -> Outcome:
        """Give a launch its turn. If it must be killed, first tell `before_kill` what is known."""


class GuardedLauncher:
    """Runs each launch as a fresh interpreter of the subject's, under the guard."""

    def __init__(self, subject: Subject, scratch: Path) -> None:
        self._subject = subject
        self._scratch = scratch
        self._waiting: list[tuple[Launch, Guarded]] = []

    def start_early(self, launches: Sequence[Launch]) -> None:
        """Have exactly these started and waiting for their turn, and discard any others."""
        for launch, process in list(self._waiting):
            if launch not in launches:
                self._waiting.remove((launch, process))
                process.close()
        started = [launch for launch, _ in self._waiting]
        for launch in launches:
            if launch not in started:
                self._waiting.append((launch, self._start(launch)))

    def run(self, launch: Launch, tick: Tick, before_kill: Callable[[Outcome], None]) -> Outcome:
        """Give a launch its turn. If it must be killed, first tell `before_kill` what is known."""
        with self._take_or_start(launch) as process:
            return process.watch(
                launch.timeout,
                release=f"{time.time() + launch.timeout}\n".encode(),
                exit_timeout=_exit_timeout(launch),
                fault_finder=fault_finder,
                on_tick=tick,
                before_kill=before_kill,
            )

    def _take_or_start(self, launch: Launch) -> Guarded:
        for waiting, process in self._waiting:
            if waiting == launch:
                self._waiting.remove((waiting, process))
                return process
        return self._start(launch)

    def _start(self, launch: Launch) -> Guarded:
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        order = json.dumps(dataclasses.asdict(self._order(launch)))
        # -u also unbuffers C's stdout, where a runtime may print its fault just before it hangs.
        argv = [str(self._subject.venv.python), "-u", str(_BOOT), order]
        return Guarded(argv, self._variables(launch, folder), launch.job.cwd or folder)

    def _order(self, launch: Launch) -> Order:
        job, wheel_set = launch.job, self._subject.wheel_set
        prelude = job.prelude
        if launch.workaround:
            prelude += launch.workaround.python
        return Order(
            stage=job.stage.name,
            platform=job.platform or wheel_set.platform,
            target=wheel_set.target,
            params=self._subject.parameters(job.stage) | job.params,
            imports=wheel_set.imports if job.stage.imports else [],
            prelude=prelude,
            timeout=launch.timeout,
            exit_timeout=_exit_timeout(launch),
            compile_for=self._subject.compile_for,
        )

    def _variables(self, launch: Launch, folder: Path) -> dict[str, str]:
        caches = compile_caches(folder / "caches")
        # Later attempts get caches of their own, or the first one's would answer for them.
        env = caches | self._subject.env
        if not launch.is_first:
            env |= caches
        env |= {"HSA_DISABLE_COREDUMP_ON_EXCEPTION": "1", **launch.job.env}
        if launch.workaround:
            return launch.workaround.applied_to(env)
        return env


def _exit_timeout(launch: Launch) -> float:
    return launch.timeout if launch.job.stage.works_until_exit else EXIT_SECONDS
