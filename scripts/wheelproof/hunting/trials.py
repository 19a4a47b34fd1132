"""Try programs under the guard, and say whether each shows a defect."""

import contextlib
import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import Any, Literal

from wheelproof.diagnosis import CauseId, finding
from wheelproof.diagnosis.ids import LEAST_HANG_SECONDS, UNEXPLAINED, is_crash
from wheelproof.host.obstacles import Obstacle
from wheelproof.hunting.generator import generate
from wheelproof.hunting.program import Program
from wheelproof.hunting.source import source_of
from wheelproof.platforms import CPU
from wheelproof.records.attempts import Verdict
from wheelproof.records.model import NEEDS_EXECUTION
from wheelproof.records.places import EMULATED
from wheelproof.running.harness import Blocked, Harness, Listener
from wheelproof.running.jobs import Job
from wheelproof.running.judging import OUT_OF_MEMORY
from wheelproof.running.launcher import Launch, ignore
from wheelproof.stages import GENERATED
from wheelproof.stages.protocol import has_begun, is_in_jax

Symptom = Literal["wrong-result", "miscompile", "crash", "internal-error", "hang", "fault"]

_SEARCHING = {"calls": 10, "seconds": 0.005, "goes_on": True}
_SHRINKING = {"calls": 30, "seconds": 0.1, "goes_on": True}
_CONFIRMING = {"calls": 300, "seconds": 3.0}
"""A race shows only in some calls, so each later use gets more. `goes_on` shares a process."""
_INTERNAL_ERRORS = ("JaxRuntimeError: INTERNAL", "XlaRuntimeError: INTERNAL")
_OTHERS_FAULT = (
    "The kernel logged a GPU fault or reset, perhaps for another program: see `journalctl -k`."
)
_VARIABLES = {"OPENBLAS_NUM_THREADS": "1"}
"""NumPy's idle threads would spin on the cores that the compiler needs."""
_EMULATORS_LIMITS = (CauseId.EMULATOR_INCOMPLETE, CauseId.EMULATOR_FAILED)
_PARTICULARS = re.compile(r"(?<=`)(\w+) [^`]*| at [+-]\d+ in kernel .*")
"""An instruction's operands and its place."""
_PYTHON_LINES = re.compile(r"\. (It was compiled from|The program was at) .*")
"""The emulator's pointers to source. A generated program has no file, so they name the stage's."""


def hang_seconds(timeout: float) -> float:
    return max(2 * timeout, LEAST_HANG_SECONDS)


@dataclass(frozen=True)
class Trial:
    program: Program
    verdict: Verdict
    is_same_on_cpu: bool = False
    """It ran in emulation, and XLA's CPU back end then gave the same wrong result."""

    @property
    def symptom(self) -> Symptom | None:
        """The kind of defect that it shows. A failure that is in doubt shows none."""
        verdict, outcome = self.verdict, self.verdict.outcome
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

    @property
    def reason_unjudged(self) -> str | None:
        if self.symptom or self.verdict.status == "ok":
            return None
        # An exception that has no known cause may be the generator's mistake.
        return "invalid" if self.verdict.cause == CauseId.UNKNOWN else self.verdict.cause

    @property
    def emulators_limit(self) -> str | None:
        """What the emulator lacked or how it failed, in the same words for every program."""
        if self.verdict.cause == CauseId.EMULATION_TOO_SLOW:
            return f"the time ran out while {self.verdict.outcome.phase}"
        if self.verdict.cause not in _EMULATORS_LIMITS:
            return None
        return _PARTICULARS.sub(r"\1", self.verdict.error or "")


class Faulted(Exception):
    """A program has faulted the GPU, and nothing may run again."""

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial.verdict.error)
        self.trial = trial


class Lane:
    """Tries one program at a time. Raises Blocked if the machine is in the way of all programs."""

    def __init__(self, harness: Harness) -> None:
        self.harness = harness
        self.on_fault: Callable[[Trial], object] = ignore
        """Hears of a fault before its process is killed, since that can freeze the machine."""
        self.cancelled = threading.Event()
        """Another thread sets this to end the current program with CancelledError."""
        self.backend = harness.request.backend
        self._request = harness.request

    def search(self, program: Program) -> Trial:
        return self._run(program, self._launch(source_of(program), _SEARCHING))

    def retry(self, program: Program) -> Trial:
        return self._run(program, self._launch(source_of(program), _SHRINKING))

    def confirm(self, program: Program) -> Trial:
        """Try it alone in a fresh process, with more time."""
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
            if self._run(program, self._on_cpu(launch)).verdict.status == "ok":
                return True
        return False

    def compared_with_cpu(self, wrong: Trial) -> Trial:
        """Look for an emulated wrong result on the CPU, whose compiler shares many passes."""
        if self.harness.record.place is not EMULATED:
            return wrong
        launch = self._on_cpu(self._launch(source_of(wrong.program), _SEARCHING))
        error = self._run(wrong.program, launch).verdict.error
        return replace(wrong, is_same_on_cpu=error == wrong.verdict.error)

    def _on_cpu(self, launch: Launch) -> Launch:
        if self.harness.subject.wheel_set.platform == CPU.name:
            return launch
        env = _VARIABLES | {"JAX_PLATFORMS": CPU.jax_platforms}
        return replace(launch, job=replace(launch.job, platform=CPU.name, env=env))

    def _launch(self, source: str, params: dict[str, Any]) -> Launch:
        params = params | {"source": source}
        if not self.backend.executes:
            params["calls"] = 0
        job = Job(GENERATED.name, GENERATED, params, _VARIABLES)
        return Launch(job, self._request.timeout)

    def _run(self, program: Program, launch: Launch) -> Trial:
        def tell_of_fault(verdict: Verdict) -> None:
            if verdict.status == "fault" and has_begun(verdict.outcome.phase):
                self.on_fault(Trial(program, verdict))

        def stop_if_cancelled(phase: str | None) -> None:
            if self.cancelled.is_set():
                raise CancelledError

        watch = contextlib.nullcontext(Listener(stop_if_cancelled, before_kill=tell_of_fault))
        verdict = self.harness.attempt(launch, watch, [launch] if launch.shares else [])
        if verdict.kernel_log and verdict.status == "ok":
            self.harness.observer.note(_OTHERS_FAULT, once=True)
        _require_a_working_jax(verdict)
        verdict = _as_failure_of_program(verdict)
        if verdict.error:
            verdict = replace(verdict, error=_PYTHON_LINES.sub("", verdict.error))
        trial = Trial(program, verdict)
        may_go_on = self._request.options.retry_faults or not self.backend.uses_device
        if trial.symptom == "fault" and not may_go_on:
            raise Faulted(trial)
        return trial


def _require_a_working_jax(verdict: Verdict) -> None:
    """Raise Blocked if any other program would end as this one did."""
    excuse, reached_the_program = verdict.excuse, has_begun(verdict.outcome.phase)
    if isinstance(excuse, Obstacle):
        if not (reached_the_program and excuse.cause in OUT_OF_MEMORY):
            raise Blocked(excuse)
    elif excuse and not reached_the_program:
        if excuse.cause != CauseId.EMULATION_TOO_SLOW:  # A busy machine can slow one start.
            raise Blocked(excuse.as_obstacle())
    elif not reached_the_program:
        require_no_failure(verdict, "JAX did not get as far as a program")


def require_no_failure(verdict: Verdict, problem: str) -> None:
    if verdict.finding:
        cause, fix = verdict.finding.cause.id, verdict.finding.fix
        raise Blocked(Obstacle(cause, f"{problem}: {verdict.error}", fix))


def _as_failure_of_program(verdict: Verdict) -> Verdict:
    """Make a failure of an excuse, and of a wrong result after which the process went on."""
    excuse = verdict.excuse
    if isinstance(excuse, Obstacle):
        cause, error = excuse.cause, excuse.problem
    elif excuse:
        cause = CauseId.AUTOTUNE_FAILED if excuse.cause == NEEDS_EXECUTION else excuse.cause
        error = excuse.reason
    elif verdict.status == "ok" and "cause" in verdict.details:
        cause, error = verdict.details["cause"], verdict.details["error"]
    else:
        return verdict
    return Verdict("fail", finding(cause), error, verdict.outcome, verdict.details)


class Lanes:
    """Hands a seed's programs, in order, to whichever lane is idle."""

    def __init__(self, lanes: Sequence[Lane], seed: int) -> None:
        self.all = lanes
        self.started = 0
        """The number of the last program that a lane was given."""
        self._seed = seed
        self._idle = list(lanes)
        self._busy: dict[Future[Trial], tuple[int, Lane]] = {}
        self._threads = ThreadPoolExecutor(len(lanes))

    def next_result(self, is_wanted: Callable[[Program], bool]) -> tuple[int, Trial, Lane]:
        """Give each idle lane a program, and return the first to end: its number, trial and lane.

        That lane stays idle until the next call. Raises what a lane raises.
        """
        while self._idle:
            self.started += 1
            if is_wanted(program := generate(self._seed, self.started)):
                lane = self._idle.pop()
                self._busy[self._threads.submit(lane.search, program)] = self.started, lane
        done, _ = wait(self._busy, return_when=FIRST_COMPLETED)
        oldest = next(future for future in self._busy if future in done)
        number, lane = self._busy.pop(oldest)
        self._idle.append(lane)
        return number, oldest.result(), lane

    def close(self) -> None:
        for lane in self.all:
            lane.cancelled.set()
        self._threads.shutdown()
        for lane in self.all:
            lane.harness.close()
