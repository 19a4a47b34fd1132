"""Make one attempt: wait for the GPU, launch, read the kernel's log, and judge.

The runner and `hunt` both do that here, and nowhere else.
"""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

from wheelproof.diagnosis import CauseId, Finding
from wheelproof.guard import Outcome
from wheelproof.host.gpu_lock import gpu_lock, gpus_opened
from wheelproof.host.kernel_log import fault_of, from_first_fault
from wheelproof.host.obstacles import Obstacle
from wheelproof.platforms import CPU, PLATFORMS
from wheelproof.records.attempts import Skip, Verdict
from wheelproof.records.model import Record
from wheelproof.running.jobs import Job, job_for, probe_job
from wheelproof.running.judging import Facts, attribute, failed_to_open, judge, refine
from wheelproof.running.launcher import Launch, Launcher, ignore
from wheelproof.running.machine import Machine
from wheelproof.running.observer import Observer, Tick
from wheelproof.running.request import Request, Subject
from wheelproof.running.schedule import reason_to_skip
from wheelproof.stages import LINK

PROBE_SECONDS = (15.0, 60.0)
"""The least and the most that one probe gets. It has to import JAX and open the GPU."""
SECONDS_BETWEEN_PROBES = 0.5
"""So as not to hammer a driver that is resetting."""
_MAX_KERNEL_LINES = 30


class Blocked(Exception):
    """The machine is in the way."""

    def __init__(self, obstacle: Obstacle) -> None:
        super().__init__(obstacle.problem)
        self.obstacle = obstacle


class Listener(NamedTuple):
    """What to call while an attempt's process runs."""

    on_tick: Tick = ignore
    on_output: Callable[[bytes], None] = ignore
    before_kill: Callable[[Verdict], None] = ignore
    """Gets the verdict so far. Killing a process can take long, or freeze the machine."""


class Harness:
    """Makes attempts in one environment, one at a time. `record` has the results so far."""

    def __init__(
        self,
        request: Request,
        subject: Subject,
        record: Record,
        launcher: Launcher,
        machine: Machine,
        observer: Observer,
    ) -> None:
        self.request = request
        self.subject = subject
        self.observer = observer
        self._record = record
        self._launcher = launcher
        self._machine = machine
        self._link_verdict: Verdict | None = None
        self._needs_probe = request.backend.uses_device and _leaves_gpu_in_doubt(record)
        """A fault or a hang has happened, perhaps before --resume, with no answer since."""
        self._has_survivor = False
        """A process has outlived SIGKILL. Nothing may start after that."""

    def attempt(
        self, launch: Launch, watch: AbstractContextManager[Listener], start_early: Sequence[Launch]
    ) -> Verdict:
        """Run one process, inside the context `watch`. Raises Blocked if the GPU is stuck.

        `start_early` has the launches, this one included, whose processes may start and import.
        """
        job = launch.job
        self.wait_for_gpu()
        if start_early:
            self._launcher.start_early(start_early)
        oom_kills = self._machine.oom_kills()
        with watch as listener, self._kernel_log() as read_kernel_log:
            outcome = self._launcher.run(
                replace(launch, on_output=listener.on_output),
                listener.on_tick,
                lambda so_far: listener.before_kill(judge(so_far)),
            )
            verdict = self._with_kernel_log(job, judge(outcome), read_kernel_log)
        self._note_damage(job, verdict.outcome)
        verdict = self._attribute(job, verdict, self._machine.oom_kills() > oom_kills)
        verdict = self.request.backend.judge(job.name, verdict)
        if isinstance(verdict.excuse, Obstacle):
            problem = verdict.quoted_after(verdict.excuse.problem, job.name)
            return replace(verdict, excuse=replace(verdict.excuse, problem=problem))
        return refine(verdict, self.subject)

    def reason_to_skip(self, job: Job) -> Skip | None:
        return reason_to_skip(job, self._record, self.subject, self.request.backend)

    def wait_for_gpu(self) -> None:
        """After a fault or a hang, probe until the GPU answers. Raises Blocked if it does not."""
        if self._has_survivor:
            raise Blocked(Obstacle.from_cause(CauseId.UNKILLABLE))
        probe = probe_job(self.subject.wheel_set.framework)
        if not self._needs_probe or self.reason_to_skip(probe):
            return
        least, most = PROBE_SECONDS
        deadline = time.monotonic() + self.request.options.pause
        with self.observer.activity("GPU recovery") as tick:
            while self._needs_probe:
                timeout = min(max(deadline - time.monotonic(), least), most)
                outcome = self._launcher.run(Launch(probe, timeout, is_first=False), tick, ignore)
                if outcome.survived:
                    raise Blocked(Obstacle.from_cause(CauseId.UNKILLABLE))
                if judge(outcome).status == "ok":
                    self._needs_probe = False
                elif time.monotonic() >= deadline:
                    raise Blocked(Obstacle.from_cause(CauseId.GPU_UNRESPONSIVE))
                else:
                    time.sleep(SECONDS_BETWEEN_PROBES)

    @contextlib.contextmanager
    def lock_gpus(self) -> Iterator[None]:
        """Hold the lock of each GPU that the request opens. A run on the CPU takes none."""
        platform = PLATFORMS[self.subject.wheel_set.platform]
        if not self.request.uses_device or platform.vendor is None:
            yield
            return
        waiting = "Waiting for another run to finish with the GPU."
        with gpu_lock(gpus_opened(platform, self.subject.env), lambda: self.observer.note(waiting)):
            yield

    def close(self) -> None:
        """End the processes that started early."""
        self._launcher.start_early([])

    def _kernel_log(self) -> AbstractContextManager[Callable[[], list[str]]]:
        if self.request.backend.uses_device:
            return self._machine.kernel_log()
        return contextlib.nullcontext(list)

    def _with_kernel_log(
        self, job: Job, verdict: Verdict, read: Callable[[], list[str]]
    ) -> Verdict:
        """Add the kernel's messages. A pass becomes a fault if the kernel blames its process."""
        if verdict.status != "ok":
            return replace(verdict, kernel_log=read()[:_MAX_KERNEL_LINES])
        platform = job.platform or self.subject.wheel_set.platform
        if platform == CPU.name or not self.request.opens_device(job):
            return verdict
        outcome, messages = verdict.outcome, from_first_fault(read())
        # To kill a program while the GPU works for it can itself cause a page fault.
        if not outcome.lasted and (fault := fault_of(outcome.pids, messages)):
            verdict = judge(replace(outcome, fault=fault))
        return replace(verdict, kernel_log=messages[:_MAX_KERNEL_LINES])

    def _note_damage(self, job: Job, outcome: Outcome) -> None:
        if outcome.survived:
            self._has_survivor = True
        if self.request.opens_device(job) and (outcome.fault or outcome.timed_out):
            self._needs_probe = True
            self.close()  # Those that wait have loaded the libraries of a GPU that is being reset.

    def _attribute(self, job: Job, verdict: Verdict, kernel_ran_out_of_memory: bool) -> Verdict:
        """After a failure, take a fresh look at the machine, and decide which is to blame."""
        if job.stage is LINK:
            self._link_verdict = verdict
        if verdict.status != "fail" or verdict.excuse:
            return verdict
        link_failure = self._link_failure() if failed_to_open(verdict) else None
        facts = Facts(self._machine.obstacles(job), kernel_ran_out_of_memory, link_failure)
        return attribute(verdict, facts, memory_is_a_result=self.request.is_benchmark)

    def _link_failure(self) -> Finding | None:
        """Return why the link stage fails, running it now if it has not run."""
        link = job_for(LINK)
        if self._link_verdict is None and not self.reason_to_skip(link):
            launch = Launch(link, self.request.usual_timeout)
            self._link_verdict = judge(self._launcher.run(launch, ignore, ignore))
        return self._link_verdict.finding if self._link_verdict else None


def _leaves_gpu_in_doubt(record: Record) -> bool:
    """Say whether a stage from before --resume may have left the GPU stuck."""
    for stage in record.stages:
        if stage.faulted or stage.timed_out or stage.cause == CauseId.GPU_UNRESPONSIVE:
            return True
        if any(attempt.outlived_sigkill for attempt in stage.attempts):
            return True
    return False
