"""Try one candidate. Each trial's record is the search's memory, so a reboot loses no step."""

import re
from dataclasses import dataclass
from pathlib import Path

from wheelproof.bisecting.candidates import Candidate
from wheelproof.errors import CannotJudge, NoDevice
from wheelproof.records import store
from wheelproof.records.model import Record, StageResult, skipped
from wheelproof.running.plan import Job, Options, probe_job
from wheelproof.running.progress import Progress
from wheelproof.running.session import Session, run_session
from wheelproof.sets.model import WheelSet
from wheelproof.text import slug


@dataclass(frozen=True)
class Trial:
    stage: StageResult
    """The stage, or `install` if that failed."""
    packages: dict[str, str]

    @property
    def signature(self) -> str:
        """Equal for two failures that have the same cause."""
        if self.stage.status == "fault":  # One bug faults in several ways.
            return "fault"
        if self.stage.cause == "unknown":
            return re.split("[:,]", self.stage.error or "")[0]
        return self.stage.cause or self.stage.status


@dataclass(frozen=True)
class Trials:
    folder: Path
    job: Job
    options: Options
    progress: Progress
    good_end: WheelSet

    def run(self, candidate: Candidate, purpose: str) -> Trial:
        assert candidate.wheel_set
        results = self.folder / slug(f"{purpose}-{candidate.label}")
        if trial := self._remembered(results):
            self.progress.say("known from before the interruption", indent=2)
            return trial
        if self._stuck.exists():
            self._require_a_working_gpu()
        session = Session(candidate.wheel_set, [self.job], results, self.options)
        try:
            return self._trial(run_session(session, self.progress).record)
        except NoDevice as error:
            self._require_a_working_gpu()  # If the good end finds it, this candidate is to blame.
            return Trial(skipped(self.job.name, "no-device", error.problem), {})
        except CannotJudge:
            if self._remembered(results):  # It has a result, so it left the GPU stuck.
                self._stuck.touch()
            raise

    @property
    def _stuck(self) -> Path:
        return self.folder / "gpu-stuck"

    def _require_a_working_gpu(self) -> None:
        self.progress.say("Checking with the good end that the GPU works", indent=2)
        probe = Session(
            self.good_end, [probe_job(self.good_end)], self.folder / "probe", self.options
        )
        if run_session(probe, self.progress).record.failures:
            raise CannotJudge("the GPU does not answer", "Reboot, then run this again.")
        self._stuck.unlink(missing_ok=True)

    def _remembered(self, results: Path) -> Trial | None:
        trials = [self._trial(stored.record) for stored in store.read_all([results], [])]
        # One unfinished trial may be the user's reboot. A second means that it freezes the machine.
        frozen = [trial for trial in trials if trial.stage.status == "incomplete"]
        finished = [trial for trial in trials if self._is_finished(trial.stage)]
        return next(iter(finished or frozen[1:]), None)

    def _is_finished(self, stage: StageResult) -> bool:
        if stage.status == "ok":
            return len(stage.attempts) >= self.options.repeat
        return stage.status not in ("incomplete", "skipped") or stage.cause == "not-installed"

    def _trial(self, record: Record) -> Trial:
        stage = next(iter(record.failures), record.stages[-1])
        return Trial(stage, {package.name: package.version for package in record.packages})
