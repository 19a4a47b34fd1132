"""Try one candidate. Each trial's record is the search's memory, so a reboot loses no step."""

import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from wheelproof.backends import Backend
from wheelproof.diagnosis import CauseId
from wheelproof.errors import CannotJudge, CannotJudgeSet
from wheelproof.investigating.bisecting.candidates import Revision
from wheelproof.records import live, store
from wheelproof.records.model import FINAL_SKIPS, Record, StageResult
from wheelproof.running import pipeline
from wheelproof.running.jobs import Job, probe_job
from wheelproof.running.observer import Observer
from wheelproof.running.request import Options, Request
from wheelproof.running.sources.fresh import FreshVenv
from wheelproof.sets.model import WheelSet
from wheelproof.text import slug

# What both a broken candidate and a GPU that an earlier one left stuck can give.
_GPU_IN_DOUBT = (CauseId.DEVICE_NOT_FOUND, CauseId.RUNTIME_REFUSED)


@dataclass(frozen=True)
class BisectStep:
    """What one candidate did."""

    stage: StageResult
    """The stage, or `install` if that failed."""
    packages: dict[str, str]
    target: str | None = None

    @classmethod
    def of(cls, record: Record) -> "BisectStep":
        """Return the trial that a record holds."""
        stage = record.failures[0] if record.failures else record.stages[-1]
        packages = {package.name: package.version for package in record.packages}
        return cls(stage, packages, record.set.target)

    @property
    def signature(self) -> str:
        """A text that is equal for two failures with the same cause."""
        if self.stage.status == "fault":  # One bug faults in several ways.
            return "fault"
        if self.stage.cause == CauseId.UNKNOWN:
            return re.split("[:,]", self.stage.error or "")[0]
        return self.stage.cause or self.stage.status


@dataclass(frozen=True)
class BisectSteps:
    """Runs the candidates of one search, and remembers them in `folder`."""

    folder: Path
    job: Job
    options: Options
    observer: Observer
    good_end: WheelSet
    backend: Backend

    def repeating(self, runs: int, until_failures: int = 1) -> "BisectSteps":
        """Return trials that run a candidate this often, or until it has failed this often."""
        options = replace(self.options, repeat=runs, until_failures=until_failures)
        return replace(self, options=options)

    def run(self, candidate: Revision, purpose: str) -> BisectStep:
        """Return the candidate's trial for this purpose. Raises CannotJudge to stop the search."""
        assert candidate.wheel_set
        results = self.folder / slug(f"{purpose}-{candidate.label}")
        if trial := self._remembered(results):
            self.observer.note("  known from before the interruption")
            return trial
        if self._stuck_marker.exists():
            self._require_a_working_gpu()
        result = self._run(candidate.wheel_set, self.job, results)
        if result.obstacle:
            if result.stored.record.failures and self.backend.uses_device:
                self._stuck_marker.touch()  # It has a result, so it left the GPU stuck.
            raise result.obstacle.error()
        trial = BisectStep.of(result.stored.record)
        if trial.stage.status == "ok" and not self._is_finished(trial.stage):
            raise CannotJudgeSet(  # Too few passes would let a rare failure count as good.
                f"not every run of {candidate.label} could be judged {self.backend.where}",
                "Run this again.",
            )
        if trial.stage.cause in _GPU_IN_DOUBT and self.backend.uses_device:
            try:
                self._require_a_working_gpu()
            except BaseException:
                shutil.rmtree(results)  # Until the good end answers, it is no result.
                raise
        return trial

    def _run(self, wheel_set: WheelSet, job: Job, results: Path) -> pipeline.RunResult:
        repeat = self.options.repeat if job is self.job else 1
        request = Request(
            source=FreshVenv(wheel_set),
            backend=self.backend,
            jobs=[job],
            results=results,
            options=replace(self.options, repeat=repeat, asked_for=[job.name]),
            tries_workarounds=False,
            confirms_recovery=True,
        )
        return pipeline.run(request, self.observer)

    @property
    def _stuck_marker(self) -> Path:
        return self.folder / "gpu-stuck"

    def _require_a_working_gpu(self) -> None:
        self.observer.note("  Checking with the good end that the GPU works")
        probe = probe_job(self.good_end.framework)
        if self._run(self.good_end, probe, self.folder / "probe").stored.record.failures:
            raise CannotJudge("the GPU does not answer", "Reboot, then run this again.")
        self._stuck_marker.unlink(missing_ok=True)

    def _remembered(self, results: Path) -> BisectStep | None:
        live.settle_dead_runs(results)
        went_down = []
        for stored in store.read_all([results], []):
            trial = BisectStep.of(stored.record)
            if trial.stage.status == "incomplete":
                went_down.append(trial)
            elif self._is_finished(trial.stage):
                return trial
        # Once may be a power cut. Twice means that the candidate freezes the machine.
        return went_down[1] if len(went_down) > 1 else None

    def _is_finished(self, stage: StageResult) -> bool:
        if stage.status == "ok":
            return len(stage.attempts) >= self.options.repeat
        return stage.status != "skipped" or stage.cause in FINAL_SKIPS
