"""Give each set its turn, whatever became of the one before."""

import contextlib
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from wheelproof.backends import backend_of
from wheelproof.diagnosis import CauseId
from wheelproof.errors import BadInput, CannotJudge, WheelproofError
from wheelproof.evidence.machines import went_down
from wheelproof.host.probe import boot_id, machine_id
from wheelproof.investigating.comparing.outcome import SetOutcome
from wheelproof.investigating.comparing.state import State, StateFile
from wheelproof.platforms import PLATFORMS
from wheelproof.records import live, store
from wheelproof.records.model import FINAL_SKIPS, Record
from wheelproof.records.store import Stored
from wheelproof.running import pipeline, resume
from wheelproof.running.jobs import probe_job
from wheelproof.running.observer import Observer
from wheelproof.running.request import Options, Request
from wheelproof.stages import INSTALL, role_of

_GPU_IS_STUCK = (CauseId.GPU_UNRESPONSIVE, CauseId.UNKILLABLE)


@dataclass(frozen=True)
class Driver:
    """Takes a comparison from its state to its end, and writes the state down at each step."""

    state: State
    file: StateFile
    requests: Mapping[str, Request]
    """By set."""
    observer: Observer
    on_result: Callable[[pipeline.RunResult], None]
    """Hears how each set's run ended."""
    run_pipeline: Callable[[Request, Observer], pipeline.RunResult] = pipeline.run

    def run(self) -> tuple[list[SetOutcome], CannotJudge | None]:
        """Return each set's outcome, and what stopped the comparison early, if anything did."""
        self.state.has_ended = False
        outcomes = []
        stopped = None
        for number, name in enumerate(self.state.entries, start=1):
            title = f"\n[{number} of {len(self.state.entries)}] {name}"
            stored = self._record_of(name)
            if stored and (self.state.entries[name].is_finished or _took_it_down(stored.record)):
                self.observer.heading(title)
                self.observer.note(_why_it_is_kept(stored.record))
                outcomes.append(SetOutcome(name, stored))
            elif stopped := stopped or self._stuck_gpu():
                outcomes.append(SetOutcome(name, stored, stopped if stored else None))
            else:
                self.observer.heading(title)
                outcomes.append(self._test(name))
        stopped = stopped or self._stuck_gpu()  # The last set may have left it so.
        self.state.has_ended = stopped is None
        self.file.write(self.state)
        return outcomes, stopped

    def _test(self, name: str) -> SetOutcome:
        """Finish the set's run, or start one. What goes wrong in it ends no other set's."""
        entry = self.state.entries[name]
        try:
            result = self._finish_earlier_run(name) or self._start_run(name)
        except (WheelproofError, OSError) as raised:
            error = _with_remedy(raised)
            self.observer.note(f"cannot judge: {error.problem}\nfix: {error.remedy}")
            return SetOutcome(name, self._record_of(name), error)
        is_stuck = result.obstacle is not None and result.obstacle.cause in _GPU_IS_STUCK
        if is_stuck and _is_from_a_gpu(result.stored.record):
            self.state.stuck_in_boot = boot_id()
        entry.record = result.stored.path.name
        # The rest of a set that left the GPU stuck could cost a reboot for each stage.
        entry.is_finished = result.obstacle is None or is_stuck
        self.file.write(self.state)
        self.on_result(result)
        if result.obstacle and not is_stuck:
            return SetOutcome(name, result.stored, result.obstacle.error())
        return SetOutcome(name, result.stored)

    def _finish_earlier_run(self, name: str) -> pipeline.RunResult | None:
        """Resume the run that this comparison began. Return None if a new one is needed."""
        stored = self._record_of(name)
        if stored is None:
            return None
        live.refuse_if_live(stored.path)
        request = replace(self._request(name), resume=True)
        # It is refused if nothing is left, or if the machine or the wheels have changed since.
        with contextlib.suppress(BadInput):
            newest, _ = resume.continuation(request)
            if newest.path == stored.path:
                return self.run_pipeline(request, self.observer)
        has_faulted = any(stage.faulted for stage in stored.record.stages)
        if has_faulted or not _has_stages_left(stored.record):
            return pipeline.RunResult(stored)
        self.observer.note("Its earlier run cannot be resumed, so it starts again.")
        return None

    def _start_run(self, name: str) -> pipeline.RunResult:
        entry = self.state.entries[name]
        entry.older_records = [path.name for path in self._record_paths(name)]
        entry.record, entry.is_finished = None, False
        self.file.write(self.state)
        return self.run_pipeline(self._request(name), self.observer)

    def _request(self, name: str) -> Request:
        """Return the set's request, which must leave the GPU answering for the next set."""
        return replace(self.requests[name], confirms_recovery=True, resume=False)

    def _record_paths(self, name: str) -> list[Path]:
        return store.record_paths([self.requests[name].results], name)

    def _record_of(self, name: str) -> Stored | None:
        """Return the record of this comparison's run of a set, if it has left one."""
        entry = self.state.entries[name]
        if entry.older_records is None:
            return None
        asked = {INSTALL, *(job.name for job in self.requests[name].jobs)}
        here = machine_id(), self.requests[name].machine_label
        for path in self._record_paths(name):
            if path.name in entry.older_records or entry.record not in (None, path.name):
                continue
            with contextlib.suppress(BadInput):  # A damaged record is as good as none.
                stored = live.as_it_stands(store.read(path))
                names = {INSTALL, *(stage.name for stage in stored.record.stages)}
                if (stored.record.machine, stored.record.machine_label) == here and names == asked:
                    return stored
        return None

    def _stuck_gpu(self) -> CannotJudge | None:
        """Return the error to stop with if a set has left the GPU stuck, and it still is.

        The next set would otherwise fail for no fault of its own.
        """
        if self.state.stuck_in_boot == boot_id() and not self._gpu_answers():
            return CannotJudge(
                "the GPU has not answered since a fault or a hang, so the comparison stops here",
                "Reboot, then run the same command again. It repeats no finished set.",
            )
        self.state.stuck_in_boot = None
        return None

    def _gpu_answers(self) -> bool:
        """Probe the GPU with a set that has computed on it; without one, say no.

        The probe that failed ran on the wheels that faulted, and those may fail on any GPU.
        """
        for name in self.state.entries:
            stored = self._record_of(name)
            if stored is None or not _computed_on_a_gpu(stored.record):
                continue
            self.observer.heading(f"\nChecking with {name} that the GPU answers")
            with tempfile.TemporaryDirectory() as folder:
                request = replace(
                    self.requests[name],
                    jobs=[probe_job(stored.record.set.framework)],
                    results=Path(folder),
                    options=Options(),
                    tries_workarounds=False,
                    resume=False,
                )
                try:
                    result = self.run_pipeline(request, self.observer)
                except (WheelproofError, OSError):
                    return False
            return _computed_on_a_gpu(result.stored.record)
        return False


def _took_it_down(record: Record) -> bool:
    return any(map(went_down, record.stages))


def _why_it_is_kept(record: Record) -> str:
    if _took_it_down(record):
        return "  The machine went down in its run. That is its result, and it is not run again."
    return "  It has finished already."


def _has_stages_left(record: Record) -> bool:
    skipped = [stage for stage in record.stages if stage.status == "skipped"]
    return any(stage.cause not in FINAL_SKIPS for stage in skipped)


def _is_from_a_gpu(record: Record) -> bool:
    return backend_of(record).uses_device and PLATFORMS[record.set.platform].vendor is not None


def _computed_on_a_gpu(record: Record) -> bool:
    if not _is_from_a_gpu(record):
        return False
    passed = [stage for stage in record.stages if stage.status == "ok"]
    return any(role_of(stage.name).proves == "device" for stage in passed)


def _with_remedy(error: WheelproofError | OSError) -> WheelproofError:
    if isinstance(error, WheelproofError):
        return error
    return CannotJudge(str(error), "Check the free disk space and the permissions.")
