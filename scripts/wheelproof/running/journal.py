"""A run's record, on disk at every step, so that a frozen machine still leaves its evidence."""

import contextlib
import shutil
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from wheelproof import __version__
from wheelproof.diagnosis import finding
from wheelproof.files import write_atomically
from wheelproof.guard import Outcome
from wheelproof.host.probe import machine_id
from wheelproof.records import store
from wheelproof.records.model import (
    FORMAT,
    INTERRUPTED,
    NOT_STARTED,
    SEVERITY,
    Attempt,
    Record,
    StageResult,
    skipped,
)
from wheelproof.records.redaction import Redactor
from wheelproof.running.verdict import Verdict
from wheelproof.text import one_line, printable

_STACK_LINES = 25
RESUMABLE = (NOT_STARTED, INTERRUPTED, "gpu-unresponsive", "unkillable")


def new_record(stages: list[str], **fields: Any) -> Record:
    started = datetime.now(UTC)
    return Record(
        format=FORMAT,
        run_id=store.new_run_id(started),
        started=started,
        suite_version=__version__,
        machine=machine_id(),
        stages=[skipped(name, NOT_STARTED, "the run ended before it") for name in stages],
        **fields,
    )


def never_started(record: Record) -> list[str]:
    return [s.name for s in record.stages if s.status == "skipped" and s.cause in RESUMABLE]


class Journal:
    def __init__(self, path: Path, record: Record, redactor: Redactor) -> None:
        self.path = path
        self.record = record
        self.redactor = redactor
        self._resumed = path.exists()
        self._verdicts: dict[str, list[StageResult]] = {}
        """For each stage, what each of its attempts without a workaround would make of it."""

    def stage(self, name: str) -> StageResult:
        return next(stage for stage in self.record.stages if stage.name == name)

    def save(self) -> store.Stored:
        shared = self.redactor.record(self.record)
        store.write(self.path, shared)
        return store.Stored(self.path, shared)

    def put(self, stage: StageResult) -> None:
        self.record.stages = [stage if s.name == stage.name else s for s in self.record.stages]

    def begin(self, name: str, workaround: str | None = None) -> None:
        """Say on disk that the attempt has started. If nothing replaces this, it took us down."""
        verdict = Verdict("incomplete", finding("went-down"), "it started and never ended")
        self._add(
            name, Attempt(status="incomplete", cause=verdict.cause, workaround=workaround), verdict
        )
        self.save()

    def end(self, name: str, verdict: Verdict, outcome: Outcome) -> Attempt:
        """Replace the attempt that is under way. It may be called again, with more to say."""
        workaround = self._remove_last(name)
        attempt = Attempt(
            status=verdict.status,
            cause=verdict.cause,
            seconds=round(outcome.seconds, 2),
            error=verdict.error and one_line(verdict.error, 120),
            exit_code=outcome.exit_code,
            phase=None if verdict.status == "ok" else outcome.phase,
            using_cpu=outcome.busy,
            outlived_sigkill=outcome.survived,
            workaround=workaround,
            log=self._write_log(name, outcome) if verdict.status != "ok" else None,
        )
        self._add(name, attempt, verdict, outcome)
        self.save()
        return attempt

    def ran_on_device(self, name: str) -> None:
        """Where a stage that passed knows better than our look at the machine, believe it."""
        record = self.record
        if record.kind == "link-only":
            record.kind = "run"
        # CUDA may number its cards in another order than nvidia-smi.
        names = self.stage(name).details.get("devices") if name == "devices" else []
        if record.gpu and names and names[0] != record.gpu.name:
            record.gpu = next(
                (gpu for gpu in record.host.gpus if gpu.name == names[0] and not gpu.target),
                record.gpu,
            )

    def attach(self, name: str, kernel_log: list[str]) -> None:
        """Add the kernel's messages to the attempt that has just ended."""
        if kernel_log and self.stage(name).attempts[-1].workaround is None:
            self._verdicts[name][-1].kernel_log = kernel_log
            self.save()

    def interrupt(self) -> None:
        """The user stopped us, which says nothing about the attempt under way."""
        for stage in self.record.stages:
            if stage.name in self._verdicts and stage.attempts[-1].status == "incomplete":
                self._remove_last(stage.name)

    def abandon(self) -> None:
        """Leave no row, except for what an earlier part of a resumed run has shown."""
        self.interrupt()
        if self._resumed:
            self.save()
            return
        self.path.unlink(missing_ok=True)
        shutil.rmtree(self.path.with_suffix(""), ignore_errors=True)
        with contextlib.suppress(OSError):
            self.path.parent.rmdir()

    def log_text(self, outcome: Outcome) -> str:
        stack = f"\n[Python stack]\n{outcome.stack}" if outcome.stack else ""
        text = self.redactor.text(printable(outcome.log.replace("\r", "\n") + stack))
        return text.encode()[-store.MAX_LOG_BYTES :].decode(errors="ignore")

    def _write_log(self, name: str, outcome: Outcome) -> str:
        log = f"{self.path.stem}/{name}-{len(self.stage(name).attempts) + 1}.log"
        write_atomically(self.path.parent / log, self.log_text(outcome))
        return log

    def _add(
        self, name: str, attempt: Attempt, verdict: Verdict, outcome: Outcome | None = None
    ) -> None:
        if attempt.workaround is None:
            self._verdicts.setdefault(name, []).append(_result(name, attempt, verdict, outcome))
        self._settle(name, [*self.stage(name).attempts, attempt])

    def _remove_last(self, name: str) -> str | None:
        *attempts, last = self.stage(name).attempts
        if last.workaround is None:
            self._verdicts[name].pop()
        self._settle(name, attempts)
        return last.workaround

    def _settle(self, name: str, attempts: list[Attempt]) -> None:
        if not attempts:
            del self._verdicts[name]
            self.put(skipped(name, INTERRUPTED, "interrupted"))
            return
        stage = max(self._verdicts[name], key=lambda result: SEVERITY.index(result.status))
        stage.attempts = attempts
        stage.counts = dict(Counter(attempt.status for attempt in stage.plain_attempts))
        self.put(stage)


def _result(name: str, attempt: Attempt, verdict: Verdict, outcome: Outcome | None) -> StageResult:
    found = verdict.finding
    fix = found.fix if found else None
    if attempt.outlived_sigkill and verdict.cause != "unkillable":
        fix = f"{finding('unkillable').fix} {fix}"
    return StageResult(
        name=name,
        status=verdict.status,
        cause=verdict.cause,
        seconds=attempt.seconds,
        error=verdict.error,
        attempts=[],
        explanation=found.explanation if found else None,
        fix=fix,
        stack=("\n".join(outcome.stack.splitlines()[:_STACK_LINES]) or None)
        if outcome and found
        else None,
        details=(outcome.result or {}).get("details", {}) if outcome else {},
    )
