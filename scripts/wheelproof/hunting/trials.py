"""Try one program under the guard, and say whether it shows a defect."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from typing import Any, Literal

from wheelproof.diagnosis import CauseId, finding
from wheelproof.diagnosis.ids import LEAST_HANG_SECONDS, UNEXPLAINED, is_crash
from wheelproof.guard import Outcome
from wheelproof.host.obstacles import Obstacle
from wheelproof.hunting.program import Program
from wheelproof.hunting.source import source_of
from wheelproof.platforms import CPU
from wheelproof.records.model import NEEDS_EXECUTION
from wheelproof.running.judging import Blocked, Judge, obstacle_of
from wheelproof.running.launcher import Launch, Launcher, ignore
from wheelproof.running.machine import Machine
from wheelproof.running.observer import Observer
from wheelproof.running.plan import Job, probe_job
from wheelproof.running.recovery import Recovery
from wheelproof.running.request import Request
from wheelproof.running.subject import Subject
from wheelproof.stages import GENERATED, JAX
from wheelproof.stages.protocol import has_begun, is_in_jax
from wheelproof.verdict import Skip, Verdict, judge

Symptom = Literal["wrong-result", "miscompile", "crash", "internal-error", "hang", "fault"]

INVALID = "invalid"
"""Why a program is not judged if Python raised an exception for it, which may be our mistake."""
_SEARCHING = {"calls": 10, "seconds": 0.005, "goes_on": True}
_SHRINKING = {"calls": 30, "seconds": 0.1, "goes_on": True}
_CONFIRMING = {"calls": 300, "seconds": 3.0}
"""A race shows only in some calls. Each later use of a program gives it more of them."""
_ONLY_THIS_PROGRAM = (CauseId.OUT_OF_MEMORY, CauseId.HOST_OUT_OF_MEMORY)
"""The obstacles after which another program may yet be judged."""
_INTERNAL_ERRORS = ("JaxRuntimeError: INTERNAL", "XlaRuntimeError: INTERNAL")
_OTHERS_FAULT = (
    "The kernel logged a GPU fault or reset, perhaps for another program: see `journalctl -k`."
)
_VARIABLES = {"OPENBLAS_NUM_THREADS": "1"}
"""NumPy's idle threads would spin on the cores that the compiler needs."""


def hang_seconds(timeout: float) -> float:
    """Return after how long a program counts as hung."""
    return max(2 * timeout, LEAST_HANG_SECONDS)


@dataclass(frozen=True)
class Trial:
    """What one program did."""

    program: Program
    verdict: Verdict
    outcome: Outcome
    symptom: Symptom | None = None
    """Set if it shows a defect."""

    @property
    def unjudged(self) -> str | None:
        """Why it shows neither a defect nor a right result, if it does not."""
        if self.symptom or self.verdict.status == "ok":
            return None
        return INVALID if self.verdict.cause == CauseId.UNKNOWN else self.verdict.cause


class Faulted(Exception):
    """A program has faulted the GPU, and nothing may run again."""

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial.verdict.error)
        self.trial = trial


class Trials:
    """Runs programs. Each method raises Blocked if the machine is in the way of all programs."""

    def __init__(
        self,
        request: Request,
        subject: Subject,
        launcher: Launcher,
        machine: Machine,
        observer: Observer,
    ) -> None:
        self.on_fault: Callable[[Trial], object] = ignore
        """Hears of a fault before its process is killed, since that can freeze the machine."""
        self._request = request
        self._subject = subject
        self._launcher = launcher
        self._machine = machine
        self._observer = observer
        self._cancelled = threading.Event()
        self._judge = Judge(request, subject, launcher, machine, self._can_run)
        self._recovery = Recovery(request, probe_job(JAX), launcher, observer, self._can_run)

    def search(self, program: Program) -> Trial:
        """Try it quickly, in a process that others have used."""
        return self._run(program, self._launch(source_of(program), _SEARCHING))

    def retry(self, program: Program) -> Trial:
        """Try it with more calls, in a process that others have used."""
        return self._run(program, self._launch(source_of(program), _SHRINKING))

    def confirm(self, program: Program) -> Trial:
        """Try it with many calls and more time, alone in a fresh process."""
        launch = self._launch(source_of(program), _CONFIRMING)
        timeout = hang_seconds(launch.timeout)
        return self._run(program, replace(launch, is_first=False, timeout=timeout))

    def reference_is_sound(self, program: Program) -> bool:
        """Say whether JAX gives NumPy's result in some other way: op by op, on the CPU.

        If it never does, the mistake may well be in our reference. Other dtypes take other
        kernels, so they can vouch for a reference where a single operation is wrong.
        """
        dtypes = [program.recipe.dtype, "float64", "float32"]
        if program.recipe.transform != "grad":
            dtypes.append("int32")
        for dtype in dict.fromkeys(dtypes):
            launch = self._launch(source_of(program, dtype), _SEARCHING | {"op_by_op": True})
            if self._subject.wheel_set.platform != CPU.name:
                env = _VARIABLES | {"JAX_PLATFORMS": CPU.jax_platforms}
                launch = replace(launch, job=replace(launch.job, platform=CPU.name, env=env))
            if self._run(program, launch).verdict.status == "ok":
                return True
        return False

    def cancel(self) -> None:
        """Have the program that another thread is trying end with CancelledError."""
        self._cancelled.set()

    def close(self) -> None:
        """End the processes that are waiting."""
        self._launcher.start_early([])

    def _stop_if_cancelled(self, phase: str | None) -> None:
        if self._cancelled.is_set():
            raise CancelledError

    def _can_run(self, job: Job) -> bool:
        if self._request.backend.skip(job.stage):
            return False
        return None not in self._subject.parameters(job.stage).values()

    def _launch(self, source: str, params: dict[str, Any]) -> Launch:
        params = params | {"source": source}
        if not self._request.backend.executes:
            params["calls"] = 0
        job = Job(GENERATED.name, GENERATED, params, _VARIABLES)
        return Launch(job, self._request.timeout)

    def _run(self, program: Program, launch: Launch) -> Trial:
        def tell_of_fault(outcome: Outcome) -> None:
            verdict = judge(outcome)
            if verdict.status == "fault" and has_begun(outcome.phase):
                self.on_fault(Trial(program, verdict, outcome, "fault"))

        self._recovery.wait_for_gpu()
        if launch.shares:
            self._launcher.start_early([launch])
        oom_kills = self._machine.oom_kills()
        with self._machine.kernel_log() as kernel_messages:
            outcome = self._launcher.run(launch, self._stop_if_cancelled, tell_of_fault)
            outcome, logged = self._judge.with_kernel_log(launch.job, outcome, kernel_messages)
        if logged and judge(outcome).status == "ok":
            self._observer.note(_OTHERS_FAULT, once=True)
        self._recovery.note(launch.job, outcome)
        verdict = self._verdict(launch.job, outcome, self._machine.oom_kills() > oom_kills)
        trial = Trial(program, verdict, outcome, _symptom(verdict, outcome))
        if trial.symptom == "fault" and not self._request.options.retry_faults:
            raise Faulted(trial)
        return trial

    def _verdict(self, job: Job, outcome: Outcome, kernel_ran_out_of_memory: bool) -> Verdict:
        try:
            verdict = self._judge.verdict(job, outcome, kernel_ran_out_of_memory)
        except Blocked as blocked:
            obstacle = blocked.obstacle
            if obstacle.cause not in _ONLY_THIS_PROGRAM or not has_begun(outcome.phase):
                raise
            return Verdict("fail", finding(obstacle.cause), obstacle.problem)
        if isinstance(verdict, Skip):
            if not has_begun(outcome.phase):
                raise Blocked(obstacle_of(verdict))
            cause = CauseId.AUTOTUNE_FAILED if verdict.cause == NEEDS_EXECUTION else verdict.cause
            return Verdict("fail", finding(cause), verdict.reason)
        if verdict.finding and not has_begun(outcome.phase):
            problem = f"JAX did not get as far as a program: {verdict.error}"
            raise Blocked(Obstacle(verdict.finding.cause.id, problem, verdict.finding.fix))
        if verdict.status == "ok" and "cause" in verdict.details:
            return Verdict("fail", finding(verdict.details["cause"]), verdict.details["error"])
        return verdict


def _symptom(verdict: Verdict, outcome: Outcome) -> Symptom | None:
    """Return the kind of defect that a failure shows. One in doubt shows none."""
    if verdict.finding is None:
        return None
    cause = verdict.finding.cause
    if verdict.status == "fault":
        return "fault"
    if cause.id == CauseId.WRONG_RESULT:
        return "wrong-result"
    if cause.id == CauseId.MISCOMPILE:
        return "miscompile"
    if cause.id == CauseId.HANG:
        return "hang" if is_in_jax(outcome.phase) else None
    if is_crash(cause.id, outcome.exit_code):
        return "crash"
    # That a vendor's library refused a call is only a symptom, and says no more than the error.
    is_unexplained = cause.id in UNEXPLAINED or (cause.symptom and cause.layer == "run")
    if is_unexplained and (verdict.error or "").startswith(_INTERNAL_ERRORS):
        return "internal-error"
    return None
