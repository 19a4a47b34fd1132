"""Judge an outcome, taking the fresh look at the machine that a failure calls for."""

from collections.abc import Callable
from dataclasses import replace

from wheelproof.diagnosis import CauseId, Finding, Setting, finding
from wheelproof.guard import Outcome
from wheelproof.host.obstacles import Obstacle
from wheelproof.running.attribution import Facts, attribute, attribute_compiling, failed_to_open
from wheelproof.running.launcher import Launch, Launcher, ignore
from wheelproof.running.machine import Machine
from wheelproof.running.plan import Job, job_for
from wheelproof.running.request import Request
from wheelproof.running.subject import Subject
from wheelproof.running.verdict import Verdict, judge
from wheelproof.sets.requirements import unmet_behind
from wheelproof.stages import LINK
from wheelproof.text import one_line

_QUOTED_LENGTH = 300
_MAX_UNMET = 3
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

    def verdict(self, job: Job, outcome: Outcome, kernel_ran_out_of_memory: bool) -> Verdict:
        """Return the verdict on an outcome, or raise Blocked if it is not about the wheels."""
        verdict = judge(outcome)
        if job.stage is LINK:
            self._link_verdict = verdict
        compiles_only = self._request.source.compiles_only
        found: Verdict | Obstacle = verdict
        if verdict.status == "fail":
            link_failure = self._link_failure() if failed_to_open(verdict, outcome) else None
            facts = Facts(self._machine.obstacles(job), kernel_ran_out_of_memory, link_failure)
            measures = self._request.policy.measures
            found = attribute(verdict, outcome, facts, memory_is_a_result=measures)
        if compiles_only and isinstance(found, Verdict):
            found = attribute_compiling(found, outcome)
        if isinstance(found, Obstacle):
            said = f"{job.name} ended with: {one_line(verdict.error or '', _QUOTED_LENGTH)}"
            raise Blocked(replace(found, problem=f"{found.problem.rstrip('.')} ({said})"))
        return self._in_this_venv(found, outcome)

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
        setting = Setting(venv.packages, self._subject.wheel_set.target)
        return replace(verdict, finding=replace(found, setting=setting))

    def _link_failure(self) -> Finding | None:
        """Return why the link stage fails, running it now if it has not run."""
        link = job_for(LINK)
        if self._link_verdict is None and self._can_run(link):
            launch = Launch(link, self._request.policy.usual_timeout)
            self._link_verdict = judge(self._launcher.run(launch, ignore, ignore))
        return self._link_verdict.finding if self._link_verdict else None
