"""Start stages under the guard. The next ones import early, then wait for their turn."""

import json
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from wheelproof import stages
from wheelproof.diagnosis import Workaround, fault_finder
from wheelproof.guard import Guarded, Outcome
from wheelproof.running.plan import Job, Subject
from wheelproof.sets.environment import compile_caches
from wheelproof.sets.parameters import parameters_for

EXIT_SECONDS = 30.0
"""How long a stage may take to exit once it has given its result."""
LOOK_AHEAD = min(os.cpu_count() or 1, 4)
_BOOT = Path(stages.__file__).with_name("boot.py")


class Launcher:
    def __init__(self, subject: Subject, scratch: Path, timeout: float) -> None:
        self._subject = subject
        self._scratch = scratch
        self._timeout = timeout
        self._waiting: dict[str, Guarded] = {}

    def prepare(self, jobs: Sequence[Job]) -> None:
        """Have exactly these jobs started and waiting."""
        for name in self._waiting.keys() - {job.name for job in jobs}:
            self._waiting.pop(name).close()
        for job in jobs:
            if job.name not in self._waiting:
                self._waiting[job.name] = self._start(job, None, again=False)

    def run(
        self,
        job: Job,
        on_tick: Callable[[str | None], None],
        *,
        before_kill: Callable[[Outcome], object] = lambda outcome: None,
        workaround: Workaround | None = None,
        again: bool = False,
        timeout: float | None = None,
    ) -> Outcome:
        timeout = timeout or self._timeout
        with self._waiting.pop(job.name, None) or self._start(job, workaround, again) as process:
            return process.watch(
                timeout,
                release=f"{time.time() + timeout}\n".encode(),
                exit_timeout=self._exit_timeout(job),
                fault_finder=fault_finder,
                on_tick=on_tick,
                before_kill=before_kill,
            )

    def _exit_timeout(self, job: Job) -> float:
        # A user's program may leave real work to its threads after its last line.
        return self._timeout if job.name == "script" else EXIT_SECONDS

    def _start(self, job: Job, workaround: Workaround | None, again: bool) -> Guarded:
        wheel_set = self._subject.wheel_set
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        caches = compile_caches(folder / "caches")
        # A cache that the user chose serves the first attempt only: it would answer for the others.
        env = self._subject.env | caches if again else caches | self._subject.env
        env |= {"HSA_DISABLE_COREDUMP_ON_EXCEPTION": "1", **job.env}
        order = {
            "stage": job.stage.name,
            "platform": job.platform or wheel_set.platform,
            "target": wheel_set.target,
            "params": parameters_for(job.stage, wheel_set, self._subject.venv.packages)
            | job.params,
            "imports": wheel_set.imports if job.stage.imports else [],
            "prelude": job.prelude + (workaround.python if workaround else ""),
            "timeout": self._timeout,
            "exit_timeout": self._exit_timeout(job),
        }
        # -u also unbuffers C's stdout, where a runtime may print its fault just before it hangs.
        argv = [str(self._subject.venv.python), "-u", str(_BOOT), json.dumps(order)]
        return Guarded(argv, workaround.applied_to(env) if workaround else env, job.cwd or folder)
