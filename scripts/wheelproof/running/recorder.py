"""Write the record from the history at every step, so that a frozen machine leaves its evidence."""

import contextlib
import errno
import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from wheelproof import __version__
from wheelproof.diagnosis import CauseId, finding
from wheelproof.files import write_atomically
from wheelproof.guard import Outcome
from wheelproof.host.model import Gpu
from wheelproof.host.obstacles import Obstacle
from wheelproof.host.probe import machine_id
from wheelproof.records import store, withheld
from wheelproof.records.live import Marker
from wheelproof.records.model import FORMAT, Record, ScriptCopy
from wheelproof.records.places import LINKED
from wheelproof.records.redaction import Redactor
from wheelproof.records.store import Stored
from wheelproof.running.history import History
from wheelproof.running.request import Request
from wheelproof.running.script_copy import copy_of
from wheelproof.running.throughput import figures
from wheelproof.text import printable

_LOG_ON_A_FULL_DISK = 20_000


def new_record(**fields: Any) -> Record:
    """Return a record of a run that starts now, on this machine, with no stages yet."""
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


def compose(blank: Record, history: History, request: Request) -> Record:
    """Return the record that a history makes of the blank one."""
    record = replace(blank, stages=history.results())
    passed = {stage.name for stage in record.stages if stage.status == "ok"}
    # A stage that reached the device knows better than our look at the machine.
    reached = any(stage.name in passed for stage in record.set.framework.stages)
    if record.place is LINKED and reached:
        record.kind = "run"
    record.gpu = _gpu_used(record)
    if record.was_cut_short:
        words = [record.set_variant, f"timeout {record.short_timeout:g} s"]
        record.variant = ", ".join(word for word in words if word)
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


def log_text(outcome: Outcome, redactor: Redactor) -> str:
    """Return what a process printed, and its stack, as a log may hold them."""
    text = outcome.log.replace("\r", "\n")
    if outcome.stack:
        text += f"\n[Python stack]\n{outcome.stack}"
    shared = redactor.text(printable(text))
    return shared.encode()[-store.MAX_LOG_BYTES :].decode(errors="ignore")


class Recorder:
    """Keeps one record and its logs on disk, redacted. A write that fails never raises."""

    def __init__(
        self, path: Path, blank: Record, redactor: Redactor, request: Request, marker: Marker
    ) -> None:
        self.path = path
        self.obstacle: Obstacle | None = None
        """Set once a write has failed. The run must then stop."""
        self.is_saved = False
        """Whether the disk has the last history that was given."""
        self._on_disk: Record | None = None
        self._blank = blank
        self._redactor = redactor
        self._request = request
        self._marker = marker
        for job in request.jobs:
            if job.program and job.program.text:
                self._redactor = redactor.for_command(job.program.argv)
                withheld.keep_command(blank, job.program.text)

    def save(self, history: History) -> Stored:
        """Write the record, and return it as it is shared."""
        record = self._redactor.record(compose(self._blank, history, self._request))
        self.is_saved = record == self._on_disk
        if self.is_saved:
            return Stored(self.path, record)
        for _ in range(2):  # The second try has the space that the first one's failure freed.
            try:
                store.write(self.path, record)
            except OSError as error:
                self._stop_on_write_error(error)
            else:
                self.is_saved, self._on_disk = True, record
                break
        return Stored(self.path, record)

    def log_text(self, outcome: Outcome) -> str:
        """Return what a process printed, and its stack, as a log may hold them."""
        return log_text(outcome, self._redactor)

    def save_log(self, stage: str, number: int, outcome: Outcome) -> str | None:
        """Write the log of a stage's numbered attempt, or at least its end; and return its name."""
        name = f"{self.path.stem}/{stage}-{number}.log"
        text = self.log_text(outcome)
        for part in (text, text[-_LOG_ON_A_FULL_DISK:]):
            try:
                write_atomically(self.path.parent / name, part)
            except OSError as error:
                self._stop_on_write_error(error)
            else:
                return name
        return None

    def save_script(self, script: Path) -> ScriptCopy:
        """Write a copy of the user's script beside the logs, and return what the record says."""
        copy, text = copy_of(script, self.path.stem, self._redactor)
        if copy.file:
            try:
                write_atomically(self.path.parent / copy.file, text)
            except OSError as error:
                self._stop_on_write_error(error)
                return ScriptCopy()
        return copy

    def remove_unused_scripts(self, history: History) -> None:
        """Remove the copies of scripts that passed or were interrupted, and an empty folder."""
        used = [full.attempt.script.file for _, full in history.attempts if full.attempt.script]
        folder = self.path.with_suffix("")
        with contextlib.suppress(OSError):
            for path in folder.glob("script-*.txt"):
                if f"{folder.name}/{path.name}" not in used:
                    path.unlink()
            folder.rmdir()

    def discard(self) -> None:
        """Remove the record. Only for one in which no stage has finished."""
        self.path.unlink(missing_ok=True)
        shutil.rmtree(self.path.with_suffix(""), ignore_errors=True)

    def _stop_on_write_error(self, error: OSError) -> None:
        problem = f"{self.path.parent}: {error.strerror}"
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = CauseId.DISK_FULL if is_full else CauseId.MACHINE_ERROR
        self.obstacle = Obstacle(cause, problem, finding(cause).fix)
        with contextlib.suppress(OSError):
            self._marker.free_reserve()
