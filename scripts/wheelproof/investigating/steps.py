"""A series of runs that outlives a kill or a reboot. Comparing and bisecting are both one.

The same command asks for the same steps again: those that have finished give their record, and the
one that was cut off is resumed.
"""

import contextlib
import hashlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from wheelproof.backends import backend_of
from wheelproof.diagnosis import CauseId
from wheelproof.emulator import seeds
from wheelproof.errors import BadInput, CannotJudge, WheelproofError, with_remedy
from wheelproof.evidence.machines import went_down
from wheelproof.files import try_lock, write_atomically
from wheelproof.host.probe import boot_id, machine_id
from wheelproof.platforms import PLATFORMS
from wheelproof.records import live, store
from wheelproof.records.model import FINAL_SKIPS, Record
from wheelproof.records.store import Stored
from wheelproof.running import pipeline, resume
from wheelproof.running.jobs import probe_job
from wheelproof.running.observer import Observer
from wheelproof.running.pipeline import RunResult
from wheelproof.running.request import Options, Request
from wheelproof.sets.model import WheelSet
from wheelproof.stages import INSTALL
from wheelproof.workspace import state_path

T = TypeVar("T")
_GPU_IS_STUCK = (CauseId.GPU_UNRESPONSIVE, CauseId.UNKILLABLE)
_NEUTRAL_FLAGS = ("json", "pause", "resume", "restart")


class StuckGpu(CannotJudge):
    """Any further run would fail for no fault of its wheels."""

    def __init__(
        self,
        problem: str = "the GPU does not answer",
        remedy: str = "Reboot, then run the same command again.",
    ) -> None:
        problem = f"{problem}, so nothing more can be tested"
        super().__init__(problem, f"{remedy} No finished run is repeated.")


@dataclass(frozen=True)
class RunStep:
    key: str
    """What the run is remembered by."""
    wheel_set: WheelSet
    """If its definition changes, the step starts again."""
    request: Request
    max_freezes: int = 1
    """When the machine has gone down in it this often, that is its result."""


class _StepState(msgspec.Struct):
    fingerprint: str
    older_records: list[str]
    """The set's records before the run began. After a crash, the run's is the one that is new."""
    earlier_freezes: int
    record: str | None = None
    is_finished: bool = False


class _InvestigationState(msgspec.Struct):
    steps: dict[str, _StepState] = {}
    stuck_in_boot: str | None = None
    """The id of the boot in which a step left the GPU not answering."""
    seed: int = msgspec.field(default_factory=seeds.draw)
    """Every step gets it, so that in emulation they all meet the same orders."""


class Investigation:
    """Runs steps, and writes down in `folder` how far each has got."""

    def __init__(self, folder: Path, observer: Observer) -> None:
        self.folder = folder
        self.observer = observer
        self.witnesses: list[RunStep] = []
        """The first of these that has passed on the GPU is used to probe it."""
        self._state = self.load("steps", _InvestigationState) or _InvestigationState()

    def run(self, step: RunStep) -> RunResult:
        """Recall, finish or start a step. Raises StuckGpu, and whatever the pipeline does."""
        live.settle_dead_runs(step.request.results)
        stored = self.record_of(step)
        has_frozen = stored is not None and _has_frozen(stored.record)
        if stored and self.is_finished(step):
            why = "The machine went down in it" if has_frozen else "It has finished already"
            self.observer.note(f"  {why}, so it is not run again.")
            return RunResult(stored)

        self.require_gpu()
        request = replace(step.request, confirms_recovery=True, resume=False, seed=self._state.seed)
        result = self._resume(request, stored) if stored and not has_frozen else None
        if result is None:
            self._note_start(step, has_frozen)
            result = pipeline.run(request, self.observer)
        self._note_end(step, result)
        return result

    def record_of(self, step: RunStep) -> Stored | None:
        """Return the record that a step has left, and never one of another run of its set."""
        state, request = self._saved_state(step), step.request
        if state is None:
            return None
        asked = {INSTALL, *(job.name for job in request.jobs)}
        here = machine_id(), request.machine_label
        for path in store.record_paths([request.results], request.source.name):
            if path.name in state.older_records or state.record not in (None, path.name):
                continue
            with contextlib.suppress(BadInput):  # A damaged record is as good as none.
                stored = live.as_it_stands(store.read(path))
                names = {INSTALL, *(stage.name for stage in stored.record.stages)}
                if (stored.record.machine, stored.record.machine_label) == here and names == asked:
                    return stored
        return None

    def is_finished(self, step: RunStep) -> bool:
        stored = self.record_of(step)
        if stored is None:
            return False
        state = self._state.steps[step.key]
        if _has_frozen(stored.record):
            return state.earlier_freezes + 1 >= step.max_freezes
        return state.is_finished

    def require_gpu(self) -> None:
        """Raise StuckGpu if a step has left the GPU stuck, and it still is.

        The probe that failed then ran on the wheels that faulted, which may fail on any GPU.
        """
        if self._state.stuck_in_boot != boot_id():
            return
        for step in self.witnesses:
            stored = self.record_of(step)
            if stored and _passed_on_a_gpu(step.request, stored.record):
                self.probe_gpu(step)
                return
        raise StuckGpu

    def probe_gpu(self, step: RunStep) -> None:
        """Raise StuckGpu unless the GPU answers with the wheels of this step."""
        self.observer.note(f"  Checking with {step.wheel_set.name} that the GPU answers")
        with tempfile.TemporaryDirectory() as folder:
            probe = Request(
                source=step.request.source,
                jobs=[probe_job(step.wheel_set.framework)],
                results=Path(folder),
                tries_workarounds=False,
            )
            try:
                record = pipeline.run(probe, self.observer).stored.record
            except (WheelproofError, OSError) as raised:
                error = with_remedy(raised)
                problem = f"the GPU is in doubt, and checking it failed ({error.problem})"
                raise StuckGpu(problem, error.remedy) from None
        if not _passed_on_a_gpu(probe, record):
            raise StuckGpu
        self._state.stuck_in_boot = None
        self.save("steps", self._state)

    def forget(self, step: RunStep) -> None:
        del self._state.steps[step.key]
        self.save("steps", self._state)

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self._state = _InvestigationState()

    def load(self, name: str, shape: type[T]) -> T | None:
        """None if nothing was saved under this name. Raises BadInput if the file is damaged."""
        path = self.folder / f"{name}.json"
        try:
            return msgspec.json.decode(path.read_bytes(), type=shape) if path.exists() else None
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise BadInput(f"{path}: it is damaged", "Add --restart to start afresh.") from None

    def save(self, name: str, value: object) -> None:
        write_atomically(self.folder / f"{name}.json", msgspec.json.encode(value))

    def _saved_state(self, step: RunStep) -> _StepState | None:
        state = self._state.steps.get(step.key)
        return state if state and state.fingerprint == step.wheel_set.fingerprint else None

    def _resume(self, request: Request, stored: Stored) -> RunResult | None:
        """Finish a run that was cut off. Return None if it has to start again."""
        live.refuse_if_live(stored.path)
        request = replace(request, resume=True)
        # It is refused if nothing is left, or if the machine or the wheels have changed since.
        with contextlib.suppress(BadInput):
            newest, _ = resume.continuation(request)
            if newest.path == stored.path:
                return pipeline.run(request, self.observer)
        has_faulted = any(stage.faulted for stage in stored.record.stages)
        if has_faulted or not has_runs_left(stored.record, request.options):
            return RunResult(stored)
        self.observer.note("Its earlier run cannot be resumed, so it starts again.")
        return None

    def _note_start(self, step: RunStep, has_frozen: bool) -> None:
        earlier = self._saved_state(step)
        freezes = earlier.earlier_freezes + has_frozen if earlier else 0
        older = store.record_paths([step.request.results], step.request.source.name)
        names = [path.name for path in older]
        self._state.steps[step.key] = _StepState(step.wheel_set.fingerprint, names, freezes)
        self.save("steps", self._state)

    def _note_end(self, step: RunStep, result: RunResult) -> None:
        state = self._state.steps[step.key]
        state.record = result.stored.path.name
        state.is_finished = why_unfinished(result) is None
        is_stuck = result.obstacle and result.obstacle.cause in _GPU_IS_STUCK
        if is_stuck and is_from_a_gpu(result.stored.record):
            self._state.stuck_in_boot = boot_id()
        self.save("steps", self._state)


@contextlib.contextmanager
def open_investigation(
    kind: str, flags: Mapping[str, Any], observer: Observer
) -> Iterator[Investigation]:
    question = {flag: value for flag, value in flags.items() if flag not in _NEUTRAL_FLAGS}
    question["machine"] = machine_id()  # The machines of a cluster share a home folder.
    if (seed := seeds.given()) is not None:
        question["seed"] = seed
    if flags["script"] and flags["script"].is_file():
        question["script"] = flags["script"].read_bytes()
    digest = hashlib.sha256(msgspec.json.encode(question, enc_hook=str, order="sorted"))
    folder = state_path() / f"{kind}s" / digest.hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("ab") as lock:
        if not try_lock(lock.fileno()):
            remedy = "Wait for it to end, or stop it with Ctrl-C."
            raise BadInput(f"the same {kind} is under way already", remedy)
        if flags["restart"]:
            shutil.rmtree(folder, ignore_errors=True)
        yield Investigation(folder, observer)


def why_unfinished(result: RunResult) -> WheelproofError | None:
    """A run that left the GPU stuck counts as finished: each further stage could cost a reboot."""
    if result.obstacle and result.obstacle.cause not in _GPU_IS_STUCK:
        return result.obstacle.error()
    return None


def has_runs_left(record: Record, options: Options) -> bool:
    for stage in record.stages:
        if stage.status == "skipped" and stage.cause not in FINAL_SKIPS:
            return True
        if stage.status == "ok" and stage.name != INSTALL and len(stage.attempts) < options.repeat:
            return True
    return False


def is_from_a_gpu(record: Record) -> bool:
    return backend_of(record).uses_device and PLATFORMS[record.set.platform].vendor is not None


def _passed_on_a_gpu(request: Request, record: Record) -> bool:
    passed = [stage.name for stage in record.stages if stage.status == "ok"]
    on_device = [job.name for job in request.jobs if request.opens_device(job)]
    return is_from_a_gpu(record) and any(name in passed for name in on_device)


def _has_frozen(record: Record) -> bool:
    return any(map(went_down, record.stages))
