"""Write the record at every step, so that a frozen machine leaves its evidence."""

import contextlib
import errno
import hashlib
import importlib.util
import shutil
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from wheelproof import __version__
from wheelproof.diagnosis import CauseId, finding
from wheelproof.errors import CannotJudge
from wheelproof.files import write_atomically
from wheelproof.host.model import Gpu
from wheelproof.host.obstacles import Obstacle
from wheelproof.host.probe import machine_id
from wheelproof.records import store, withheld
from wheelproof.records.attempts import Skip, Verdict, fold, untried
from wheelproof.records.live import Marker
from wheelproof.records.model import FORMAT, Attempt, Record, ScriptCopy, StageResult, skipped
from wheelproof.records.places import LINKED
from wheelproof.records.redaction import Redactor
from wheelproof.records.store import Stored
from wheelproof.running.jobs import Job
from wheelproof.running.observer import Observer
from wheelproof.running.request import Request
from wheelproof.running.throughput import figures
from wheelproof.stages import COMMAND
from wheelproof.text import printable
from wheelproof.workspace import state_path

_LOG_ON_A_FULL_DISK = 20_000


def new_record(**fields: Any) -> Record:
    started = datetime.now(UTC)
    return Record(
        format=FORMAT,
        run_id=store.new_run_id(started),
        started=started,
        suite_version=__version__,
        machine=machine_id(),
        stages=[],
        **fields,
    )


def log_text(redactor: Redactor, printed: str, stack: str = "") -> str:
    text = printed.replace("\r", "\n")
    if stack:
        text += f"\n[Python stack]\n{stack}"
    shared = redactor.text(printable(text))
    return shared.encode()[-store.MAX_LOG_BYTES :].decode(errors="ignore")


class Recorder:
    """Keeps one record and its logs on disk, redacted. A write that fails never raises."""

    def __init__(
        self, path: Path, record: Record, redactor: Redactor, request: Request, marker: Marker
    ) -> None:
        self.path = path
        self.record = record
        """Not redacted, and without the attempt that is under way, so valid after any signal."""
        self.redactor = redactor
        self.obstacle: Obstacle | None = None
        """Set once a write has failed. The run must then stop."""
        self.is_saved = False
        self._logs = path.with_suffix("")
        self._request = request
        self._marker = marker
        self._on_disk: tuple[Record, Stored] | None = None
        """The last record that was written, before and after redaction."""
        self._under_way: tuple[StageResult, Attempt] | None = None
        """The latest attempt as it began, and its stage's result before that."""
        for job in request.jobs:
            if job.program and job.program.text:
                self.redactor = redactor.for_command(job.program.argv)
                withheld.keep_command(record, job.program.text)

    def result(self, name: str) -> StageResult:
        return self.record.stage(name) or untried(name)

    def update(self, stage: StageResult) -> None:
        self.record.stages = self._stages_with(stage)

    def skip(self, names: Iterable[str], skip: Skip) -> None:
        for name in names:
            if not self.result(name).attempts:
                self.update(replace(skipped(name, skip.cause, skip.reason), details=skip.details))

    def add_attempt(self, name: str, verdict: Verdict, log: str | None = None) -> None:
        self.update(fold(self.result(name), verdict.as_attempt(log=log), verdict))

    def begin_attempt(self, job: Job, workaround: str | None) -> None:
        """Write the attempt as `incomplete`, which is what stays if it takes the machine down."""
        if not self.result(job.name).attempts:
            self.update(untried(job.name))
        verdict = Verdict("incomplete", finding(CauseId.WENT_DOWN), "it started and never ended")
        attempt = Attempt(status=verdict.status, cause=verdict.cause, workaround=workaround)
        if job.script:
            attempt.script = self._save_script(job.script)
        before = self.result(job.name)
        self._under_way = before, attempt
        self.save(under_way=fold(before, attempt, verdict))

    def end_attempt(self, verdict: Verdict) -> Stored:
        """Write the attempt's verdict. A second call replaces the first."""
        assert self._under_way
        before, begun = self._under_way
        log = None
        if verdict.status != "ok" or (before.name == COMMAND.name and not before.attempts):
            log = self.save_log(before, verdict.outcome.log, verdict.outcome.stack)
        attempt = verdict.as_attempt(workaround=begun.workaround, log=log, script=begun.script)
        self.update(fold(before, attempt, verdict))
        return self.save()

    def save(self, under_way: StageResult | None = None) -> Stored:
        """Write the record, and return it redacted. `under_way` goes only into the file."""
        stages = self._stages_with(under_way) if under_way else self.record.stages
        record = _with_derived_fields(self.record, stages, self._request)
        if self._on_disk and record == self._on_disk[0]:  # Redacting it again would be slow.
            self.is_saved = True
            return self._on_disk[1]
        shared = Stored(self.path, self.redactor.record(record))
        self.is_saved = False
        for _ in range(2):  # The second try has the space that the first one's failure freed.
            try:
                store.write(*shared)
            except OSError as error:
                self._stop_on_write_error(error)
            else:
                self.is_saved, self._on_disk = True, (record, shared)
                break
        return shared

    def save_log(self, stage: StageResult, printed: str, stack: str = "") -> str | None:
        """Write the log of the stage's next attempt, or at least its end, and return its name."""
        name = f"{self._logs.name}/{stage.name}-{len(stage.attempts) + 1}.log"
        text = log_text(self.redactor, printed, stack)
        is_written = self._write(name, text) or self._write(name, text[-_LOG_ON_A_FULL_DISK:])
        return name if is_written else None

    def remove_unused_scripts(self) -> None:
        used: set[str | None] = set()
        for stage in self.record.stages:
            used.update(attempt.script.file for attempt in stage.attempts if attempt.script)
        with contextlib.suppress(OSError):
            for path in self._logs.glob("script-*.txt"):
                if f"{self._logs.name}/{path.name}" not in used:
                    path.unlink()
            self._logs.rmdir()

    def discard(self, observer: Observer) -> None:
        """Take a run that tested nothing out of the results. Its logs may say why, so they move."""
        if self._logs.is_dir():
            with contextlib.suppress(OSError, CannotJudge):
                kept = state_path() / "logs" / self._logs.name
                shutil.copytree(self._logs, kept, dirs_exist_ok=True)
                observer.note(f"Logs: {kept}")
        self.path.unlink(missing_ok=True)
        shutil.rmtree(self._logs, ignore_errors=True)

    def _stages_with(self, new: StageResult) -> list[StageResult]:
        return [new if stage.name == new.name else stage for stage in self.record.stages]

    def _save_script(self, script: Path) -> ScriptCopy:
        """Copy the user's script as it is now, since it may change before anyone reports it."""
        try:
            with script.open("rb") as file:
                data = file.read(store.MAX_SCRIPT_BYTES + 1)
        except OSError:
            return ScriptCopy()
        source = _decode_source(data)
        text = self.redactor.text(printable(source))
        if max(len(data), len(text.encode())) > store.MAX_SCRIPT_BYTES:
            return ScriptCopy(too_large=True)
        # Named after its text, so that attempts share it. Not .py, or a linter or a test runner
        # that walks the user's project would pick it up.
        name = f"{self._logs.name}/script-{hashlib.sha256(text.encode()).hexdigest()[:8]}.txt"
        if not self._write(name, text):
            return ScriptCopy()
        return ScriptCopy(file=name, redacted=text != source)

    def _write(self, name: str, text: str) -> bool:
        try:
            write_atomically(self.path.parent / name, text)
        except OSError as error:
            self._stop_on_write_error(error)
            return False
        return True

    def _stop_on_write_error(self, error: OSError) -> None:
        problem = f"{self.path.parent}: {error.strerror}"
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = CauseId.DISK_FULL if is_full else CauseId.MACHINE_ERROR
        self.obstacle = Obstacle(cause, problem, finding(cause).fix)
        with contextlib.suppress(OSError):
            self._marker.free_reserve()


def _with_derived_fields(record: Record, stages: list[StageResult], request: Request) -> Record:
    record = replace(record, stages=stages)
    passed = {stage.name for stage in record.stages if stage.status == "ok"}
    # A stage that reached the device knows better than our look at the machine.
    reached = any(stage.name in passed for stage in record.set.framework.stages)
    if record.place is LINKED and reached:
        record.kind = "run"
    record.gpu = _gpu_used(record)
    if record.was_cut_short:
        words = [record.set_variant, f"timeout {record.short_timeout:g} s"]
        record.variant = ", ".join(filter(None, words))
    if request.is_benchmark:
        record.throughput = figures(record, request.jobs)
    return record


def _gpu_used(record: Record) -> Gpu | None:
    """Return the GPU that the runtime named. CUDA may number cards otherwise than nvidia-smi."""
    opened = record.stage(record.set.framework.opening_stage)
    names = opened.details.get("devices") if opened else None
    if record.gpu and names and names[0] != record.gpu.name:
        for gpu in record.host.gpus:
            if gpu.name == names[0] and not gpu.target:
                return gpu
    return record.gpu


def _decode_source(data: bytes) -> str:
    try:
        return importlib.util.decode_source(data)
    except (SyntaxError, ValueError, LookupError):  # Python would refuse it too.
        return data.decode(errors="replace")
