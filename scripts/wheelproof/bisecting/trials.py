"""Try one candidate. Each trial's record is the search's memory, so a reboot loses no step."""

import re
from dataclasses import dataclass
from pathlib import Path

from wheelproof.bisecting.candidates import Candidate
from wheelproof.records import store
from wheelproof.records.model import Record, StageResult
from wheelproof.running.plan import Job, Options
from wheelproof.running.progress import Progress
from wheelproof.running.session import Session, run_session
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

    def run(self, candidate: Candidate, purpose: str) -> Trial:
        assert candidate.wheel_set
        results = self.folder / slug(f"{purpose}-{candidate.label}")
        if trial := self._remembered(results):
            self.progress.say("known from before the interruption", indent=2)
            return trial
        session = Session(candidate.wheel_set, [self.job], results, self.options)
        stored = run_session(session, self.progress)
        return self._trial(stored.record)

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
