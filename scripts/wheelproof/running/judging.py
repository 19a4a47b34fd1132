"""Judge an outcome, taking the fresh look at the machine that a failure calls for."""

from collections.abc import Callable
from dataclasses import replace

from wheelproof.diagnosis import CauseId, Finding, Setting, finding
from wheelproof.diagnosis.ids import UNEXPLAINED
from wheelproof.guard import Outcome
from wheelproof.host.kernel_log import fault_of, from_first_fault
from wheelproof.host.obstacles import Obstacle
from wheelproof.platforms import CPU
from wheelproof.running.attribution import Facts, attribute, failed_to_open
from wheelproof.running.launcher import Launch, Launcher, ignore
from wheelproof.running.machine import Machine
from wheelproof.running.mixes import warning_of_a_mix
from wheelproof.running.plan import Job, job_for
from wheelproof.running.request import Request
from wheelproof.running.subject import Subject
from wheelproof.sets.requirements import unmet_behind
from wheelproof.stages import LINK
from wheelproof.stages.protocol import OPENING
from wheelproof.verdict import Skip, Verdict, judge, with_error

_MAX_UNMET = 3
_MAX_KERNEL_LINES = 30
_MAY_BE_AN_UNMET_REQUIREMENT = (
    CauseId.API_MISMATCH,
    CauseId.MISSING_MODULE,
    CauseId.MUJOCO_MISMATCH,
    CauseId.NUMPY_MISMATCH,
    CauseId.UNKNOWN,
)


class Blocked(Exception):
    """The machine is in the way."""

    def __init__(self, obstacle: Obstacle) -> None:
        super().__init__(obstacle.problem)
        self.obstacle = obstacle


def obstacle_of(skip: Skip) -> Obstacle:
    """Return what to report when a skip leaves a run unjudged."""
    return Obstacle(skip.cause, skip.reason, finding(skip.cause).fix, is_limit=True)


class Judge:
    """Gathers the facts that the pure functions of `attribution` need, and applies them."""

    def __init__(
        self,
        request: Request,
        subject: Subject,
        launcher: Launcher,
        machine: Machine,
        can_run: Callable[[Job], bool],
    ) -> None:
        self._request = request
        self._subject = subject
        self._launcher = launcher
        self._machine = machine
        self._can_run = can_run
        self._link_verdict: Verdict | None = None

    def with_kernel_log(
        self, job: Job, outcome: Outcome, read: Callable[[], list[str]]
    ) -> tuple[Outcome, list[str]]:
        """Give a pass any fault that the kernel puts down to it. Also return the lines to keep."""
        if judge(outcome).status != "ok":
            return outcome, read()[:_MAX_KERNEL_LINES]
        platform = job.platform or self._subject.wheel_set.platform
        if platform == CPU.name or not self._request.opens_device(job):
            return outcome, []
        messages = from_first_fault(read())
        # To kill a program while the GPU works for it can itself cause a page fault.
        fault = None if outcome.lasted else fault_of(outcome.pids, messages)
        return replace(outcome, fault=fault), messages[:_MAX_KERNEL_LINES]

    def verdict(self, job: Job, outcome: Outcome, kernel_ran_out_of_memory: bool) -> Verdict | Skip:
        """Return the verdict, or the back end's reason to give none. Raises Blocked."""
        verdict = judge(outcome)
        if verdict.cause == CauseId.SILENT:
            return Skip(CauseId.SILENT, verdict.error or "", is_expected=False)
        if job.stage is LINK:
            self._link_verdict = verdict
        found: Verdict | Obstacle = verdict
        if verdict.status == "fail":
            link_failure = self._link_failure() if failed_to_open(verdict, outcome) else None
            facts = Facts(self._machine.obstacles(job), kernel_ran_out_of_memory, link_failure)
            measures = self._request.is_benchmark
            found = attribute(verdict, outcome, facts, memory_is_a_result=measures)
        judged = self._request.backend.judge(job.name, found, outcome)
        if isinstance(judged, Obstacle):
            raise Blocked(replace(judged, problem=with_error(judged.problem, job.name, outcome)))
        return judged if isinstance(judged, Skip) else self._in_this_venv(judged, outcome)

    def _in_this_venv(self, verdict: Verdict, outcome: Outcome) -> Verdict:
        """Sharpen a verdict's cause and advice with what is installed, and on which GPU."""
        found, venv = verdict.finding, self._subject.venv
        if found is None:
            return verdict
        if found.cause.id in _MAY_BE_AN_UNMET_REQUIREMENT:
            unmet = unmet_behind(verdict.error or "", outcome.log, venv)
            if unmet:
                details = {"requirement": ["; ".join(map(str, unmet[:_MAX_UNMET]))]}
                found = replace(finding(CauseId.REQUIREMENT_UNMET), details=details)
        is_vague = found.cause.symptom or found.cause.id in UNEXPLAINED
        if is_vague and outcome.phase == OPENING and warning_of_a_mix(venv.packages):
            found = finding(CauseId.VERSION_MISMATCH)
        setting = Setting(venv.packages, self._subject.wheel_set.target)
        return replace(verdict, finding=replace(found, setting=setting))

    def _link_failure(self) -> Finding | None:
        """Return why the link stage fails, running it now if it has not run."""
        link = job_for(LINK)
        if self._link_verdict is None and self._can_run(link):
            launch = Launch(link, self._request.usual_timeout)
            self._link_verdict = judge(self._launcher.run(launch, ignore, ignore))
        return self._link_verdict.finding if self._link_verdict else None
