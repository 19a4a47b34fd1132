"""Make one attempt: wait for the GPU, launch, read the kernel's log, and judge.

The runner and `hunt` both do that here, and nowhere else.
"""

import contextlib
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import NamedTuple

from wheelproof.diagnosis import CauseId, Finding
from wheelproof.host.gpu_lock import gpu_lock, gpus_opened
from wheelproof.host.kernel_log import fault_of, from_first_fault
from wheelproof.host.obstacles import Obstacle
from wheelproof.platforms import CPU, PLATFORMS
from wheelproof.records.attempts import Skip, Verdict
from wheelproof.records.model import NO_RULES, NOT_INSTALLED, PREREQUISITE, Record, StageResult
from wheelproof.running.jobs import Job, job_for, probe_job
from wheelproof.running.judging import Facts, attribute, failed_to_open_device, judge, refine
from wheelproof.running.launcher import Launch, Launcher, ignore
from wheelproof.running.machine import Machine
from wheelproof.running.observer import Observer, Tick
from wheelproof.running.program import executable_of
from wheelproof.running.request import Request, Subject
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
    on_tick: Tick = ignore
    on_output: Callable[[bytes], None] = ignore
    before_kill: Callable[[Verdict], None] = ignore
    """Gets the verdict so far. Killing a process can take long, or freeze the machine."""


@dataclass
class Harness:
    """Makes attempts in one environment, one at a time. `record` has the results so far."""

    request: Request
    subject: Subject
    record: Record
    launcher: Launcher
    machine: Machine
    observer: Observer

    def __post_init__(self) -> None:
        self._link_verdict: Verdict | None = None
        is_in_doubt = any(map(_may_have_left_gpu_stuck, self.record.stages))
        self._needs_probe = is_in_doubt and self.request.backend.uses_device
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
            self.launcher.start_early(start_early)
        oom_kills = self.machine.oom_kills()
        uses_device = self.request.backend.uses_device
        kernel_log = self.machine.kernel_log() if uses_device else contextlib.nullcontext(list)
        with watch as listener, kernel_log as read_kernel_log:
            outcome = self.launcher.run(
                replace(launch, on_output=listener.on_output),
                lambda phase: listener.on_tick(self._with_progress(phase)),
                lambda so_far: listener.before_kill(judge(so_far)),
            )
            messages = self.request.backend.take_messages(self.subject.venv)
            outcome = replace(outcome, log=messages + outcome.log)
            verdict = self._with_kernel_log(job, judge(outcome), read_kernel_log)
        self._has_survivor = outcome.survived
        if self.request.opens_device(job) and (verdict.outcome.fault or outcome.timed_out):
            self._needs_probe = True
            self.close()  # Those that wait have loaded the libraries of a GPU that is being reset.
        verdict = self._attribute(job, verdict, self.machine.oom_kills() > oom_kills)
        verdict = self.request.backend.judge(job.name, verdict)
        if isinstance(verdict.excuse, Obstacle):
            problem = verdict.quoted_after(verdict.excuse.problem, job.name)
            return replace(verdict, excuse=replace(verdict.excuse, problem=problem))
        return refine(verdict, self.subject)

    def reason_to_skip(self, job: Job) -> Skip | None:
        backend, wheel_set = self.request.backend, self.subject.wheel_set
        if skip := backend.skip(job.stage):
            return skip
        if job.program and not executable_of(job.program, self.subject):
            return Skip(NOT_INSTALLED, f"{job.program.argv[0]} is not installed")
        if module := self.subject.missing_module(job.stage):
            return Skip(NOT_INSTALLED, f"{module} is not installed")
        for name, value in self.subject.parameters(job.stage).items():
            if value is None:
                where = f"{wheel_set.framework.title} on {wheel_set.platform}"
                return Skip(NO_RULES, f"wheelproof has no {name} for {where}")
        for name in backend.prerequisites(job.stage, self.record):
            if (needed := self.record.stage(name)) and _blocks_later_stages(needed):
                return Skip(PREREQUISITE, f"needs {name}")
        return None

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
                outcome = self.launcher.run(Launch(probe, timeout, is_first=False), tick, ignore)
                if outcome.survived:
                    raise Blocked(Obstacle.from_cause(CauseId.UNKILLABLE))
                if judge(outcome).status == "ok":
                    self._needs_probe = False
                elif time.monotonic() >= deadline:
                    raise Blocked(Obstacle.from_cause(CauseId.GPU_UNRESPONSIVE))
                else:
                    time.sleep(SECONDS_BETWEEN_PROBES)

    def link_in_reserve(self, job: Job) -> Launch | None:
        """The link check that would have to say why a GPU's plugin did not load for this job."""
        has_plugin = self.subject.wheel_set.platform != CPU.name
        return self._pending_link() if has_plugin and self.request.opens_device(job) else None

    def lock_gpus(self) -> AbstractContextManager[None]:
        platform = PLATFORMS[self.subject.wheel_set.platform]
        if not self.request.uses_device or platform.vendor is None:
            return contextlib.nullcontext()
        gpus = gpus_opened(platform, self.subject.env)
        waiting = "Waiting for another run to finish with the GPU."
        return gpu_lock(gpus, lambda: self.observer.note(waiting))

    def close(self) -> None:
        """End the processes that started early."""
        self.launcher.start_early([])

    def _with_progress(self, phase: str | None) -> str | None:
        progress = self.request.backend.progress(self.subject.venv)
        return f"{phase}, {progress}" if phase and progress else phase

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

    def _attribute(self, job: Job, verdict: Verdict, kernel_ran_out_of_memory: bool) -> Verdict:
        if job.stage is LINK:
            self._link_verdict = verdict
        if verdict.status != "fail" or verdict.excuse:
            return verdict
        link_failure = self._link_failure() if failed_to_open_device(verdict) else None
        facts = Facts(self.machine.obstacles(job), kernel_ran_out_of_memory, link_failure)
        return attribute(verdict, facts, memory_is_a_result=self.request.is_benchmark)

    def _pending_link(self) -> Launch | None:
        link = job_for(LINK)
        if self._link_verdict or self.reason_to_skip(link):
            return None
        return Launch(link, self.request.usual_timeout)

    def _link_failure(self) -> Finding | None:
        if launch := self._pending_link():
            self._link_verdict = judge(self.launcher.run(launch, ignore, ignore))
        return self._link_verdict.finding if self._link_verdict else None


def _blocks_later_stages(stage: StageResult) -> bool:
    if stage.status == "skipped":
        return stage.cause == PREREQUISITE
    return stage.status != "ok" and not stage.passed_with


def _may_have_left_gpu_stuck(stage: StageResult) -> bool:
    if stage.faulted or stage.timed_out or stage.cause == CauseId.GPU_UNRESPONSIVE:
        return True
    return any(attempt.outlived_sigkill for attempt in stage.attempts)
