"""After a fault or a hang, let nothing start until the GPU answers again."""

import time
from collections.abc import Callable

from wheelproof.diagnosis import CauseId
from wheelproof.guard import Outcome
from wheelproof.host.obstacles import Obstacle
from wheelproof.running.judging import Blocked
from wheelproof.running.launcher import Launch, Launcher, ignore
from wheelproof.running.observer import Observer
from wheelproof.running.plan import Job
from wheelproof.running.request import Request
from wheelproof.verdict import judge

PROBE_SECONDS = (15.0, 60.0)
"""The least and the most that one probe gets. It has to import JAX and open the GPU."""
SECONDS_BETWEEN_PROBES = 0.5
"""So as not to hammer a driver that is resetting."""


class Recovery:
    """Hears how each process ended, and probes the GPU when that left it in doubt."""

    def __init__(
        self,
        request: Request,
        probe: Job,
        launcher: Launcher,
        observer: Observer,
        can_run: Callable[[Job], bool],
        *,
        gpu_is_in_doubt: bool = False,
    ) -> None:
        self._request = request
        self._probe = probe
        self._launcher = launcher
        self._observer = observer
        self._can_run = can_run
        self._gpu_is_in_doubt = gpu_is_in_doubt and request.backend.uses_device
        """A fault or a hang has happened, perhaps before --resume, with no answer since."""
        self._stuck: Obstacle | None = None
        """Set once a process has outlived SIGKILL. Nothing may start after that."""

    def note(self, job: Job, outcome: Outcome) -> None:
        """Take note of what a job's process may have left behind."""
        if outcome.survived:
            self._stuck = Obstacle.from_cause(CauseId.UNKILLABLE)
        if self._request.opens_device(job) and (outcome.fault or outcome.timed_out):
            self._gpu_is_in_doubt = True
            self._launcher.start_early([])  # They have loaded the libraries of a GPU that is reset.

    def wait_for_gpu(self) -> None:
        """After a fault or a hang, probe until the GPU answers. Raises Blocked if it does not."""
        if self._stuck:
            raise Blocked(self._stuck)
        if not self._gpu_is_in_doubt or not self._can_run(self._probe):
            return
        least, most = PROBE_SECONDS
        deadline = time.monotonic() + self._request.options.pause
        with self._observer.activity("GPU recovery") as tick:
            while self._gpu_is_in_doubt:
                timeout = min(max(deadline - time.monotonic(), least), most)
                launch = Launch(self._probe, timeout, is_first=False)
                outcome = self._launcher.run(launch, tick, ignore)
                if outcome.survived:
                    raise Blocked(Obstacle.from_cause(CauseId.UNKILLABLE))
                if judge(outcome).status == "ok":
                    self._gpu_is_in_doubt = False
                elif time.monotonic() >= deadline:
                    raise Blocked(Obstacle.from_cause(CauseId.GPU_UNRESPONSIVE))
                else:
                    time.sleep(SECONDS_BETWEEN_PROBES)
