"""Tell a run that is under way from one that was killed, and both from a machine that went down.

In all three the record says `incomplete`. So a run keeps a marker file beside its record: locked
while the run lives, and holding the id of the machine's boot.
"""

import contextlib
import os
import shutil
from pathlib import Path
from typing import Self

import msgspec

from wheelproof.errors import BadInput
from wheelproof.files import try_lock
from wheelproof.host.probe import boot_id
from wheelproof.records import store
from wheelproof.records.attempts import without_last_attempt
from wheelproof.records.model import Record
from wheelproof.records.store import Stored

_RESERVE_BYTES = 256_000
"""Disk space that a marker holds, and gives up so that a full disk cannot cost the record."""
_MARKERS = "*/.????????T??????Z-????????.live"
"""Strict, since jaxcheck writes into any folder, where other files are not ours to remove."""


class _Claim(msgspec.Struct):
    """A marker's first line."""

    boot: str
    went_down: list[str]
    """The stages that were incomplete before this run resumed the record."""


def marker_path(record_path: Path) -> Path:
    return record_path.with_name(f".{record_path.stem}.live")


class Marker:
    """The sign that this process is writing a record."""

    def __init__(self, record_path: Path, record: Record) -> None:
        """Lock and write the marker. Raises BadInput if another run holds it."""
        self._record_path = record_path
        record_path.parent.mkdir(parents=True, exist_ok=True)
        self._file = marker_path(record_path).open("ab", buffering=0)
        if not try_lock(self._file.fileno()):
            self._file.close()
            raise _still_running(record_path)
        self._claim = msgspec.json.encode(_Claim(boot_id(), _open_stages(record))) + b"\n"
        try:
            self._file.truncate(0)
            # Random, because a file system may compress zeros to nothing.
            self._file.write(self._claim + os.urandom(_RESERVE_BYTES))
        except OSError:
            self.__exit__()
            raise

    def free_reserve(self) -> None:
        self._file.truncate(len(self._claim))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Settle the record. If the disk will not have that, the marker stays for the next run."""
        with self._file, contextlib.suppress(OSError, BadInput):
            _settle(self._record_path)


def refuse_if_live(record_path: Path) -> None:
    with contextlib.suppress(FileNotFoundError), marker_path(record_path).open("rb+") as file:
        if not try_lock(file.fileno()):
            raise _still_running(record_path)


def as_it_stands(stored: Stored) -> Stored:
    """Return the record without the attempt that is under way, or that a kill cut off.

    Neither says anything about the wheels. One in which the machine went down does, and stays,
    unless nothing that ran in the record's place can bring a machine down.
    """
    path, record = stored
    cut_off = _open_stages(record)
    if cut_off and "incomplete" in record.place.failures:
        claim = _read_claim(path)
        if claim is None or claim.boot != boot_id():
            return stored
        cut_off = [name for name in cut_off if name not in claim.went_down]
    if not cut_off:
        return stored
    stages = []
    for stage in record.stages:
        stages.append(without_last_attempt(stage) if stage.name in cut_off else stage)
    return Stored(path, msgspec.structs.replace(record, stages=stages))


def settle_dead_runs(results: Path) -> None:
    for marker in results.glob(_MARKERS):
        record_path = marker.with_name(f"{marker.stem.removeprefix('.')}.json")
        # Another user's marker, or a damaged record, must not stop this run.
        with contextlib.suppress(OSError, BadInput), marker.open("rb+") as file:
            if try_lock(file.fileno()):
                _settle(record_path)


def _settle(record_path: Path) -> None:
    """Take any open attempt out of the record, and remove the record if that leaves no result."""
    if record_path.exists():
        stored = store.read(record_path)
        settled = as_it_stands(stored)
        if settled.record.tested_nothing:
            record_path.unlink()
            shutil.rmtree(record_path.with_suffix(""), ignore_errors=True)
        elif settled != stored:
            store.write(*settled)
    marker_path(record_path).unlink()
    if not any(record_path.parent.iterdir()):
        record_path.parent.rmdir()


def _open_stages(record: Record) -> list[str]:
    tried = [stage for stage in record.stages if stage.attempts]
    return [stage.name for stage in tried if stage.attempts[-1].status == "incomplete"]


def _read_claim(record_path: Path) -> _Claim | None:
    try:
        with marker_path(record_path).open("rb") as file:
            return msgspec.json.decode(file.readline(_RESERVE_BYTES), type=_Claim)
    except (OSError, msgspec.DecodeError):
        return None


def _still_running(record_path: Path) -> BadInput:
    return BadInput(
        f"{record_path}: that run is still under way", "Wait for it to end, or stop it with Ctrl-C."
    )
