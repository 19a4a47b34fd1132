"""Read and write records. They arrive by pull request, so nothing in one is trusted."""

import re
import secrets
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from wheelproof.errors import BadInput
from wheelproof.files import read_text, write_atomically
from wheelproof.records.model import FORMAT, Record
from wheelproof.text import did_you_mean
from wheelproof.usage.definitions import WAYS_TO_NAME

MAX_RECORD_BYTES = 1_000_000
MAX_LOG_BYTES = 2_000_000
# People read records in pull requests, so each package gets one line and not five.
_PACKAGE = re.compile(rb'\{\n +("name": .*)\n +("version": .*)\n +("index": .*)\n +\}')
_DECODER = msgspec.json.Decoder(Record)


class Stored(NamedTuple):
    path: Path
    record: Record

    @property
    def link(self) -> str:
        """The record's place in a checkout."""
        return f"results/{self.path.parent.name}/{self.path.name}"

    def log_path(self, log: str | None) -> Path | None:
        """The file that a log's name stands for, unless it is missing or a link leads outside."""
        path = self.path.parent / (log or "")
        inside = path.is_file() and path.resolve().is_relative_to(self.path.parent.resolve())
        return path if inside else None

    def log_tail(self, log: str | None, size: int) -> str:
        if (path := self.log_path(log)) is None:
            return ""
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - size, 0))
            return file.read(size).decode(errors="replace")


class _Header(msgspec.Struct):
    format: int


def new_run_id(started: datetime) -> str:
    return f"{started:%Y%m%dT%H%M%SZ}-{secrets.token_hex(4)}"


def record_path(results: Path, record: Record) -> Path:
    return results / record.set.name / f"{record.run_id}.json"


def write(path: Path, record: Record) -> None:
    text = msgspec.json.format(msgspec.json.encode(record), indent=1)
    write_atomically(path, _PACKAGE.sub(rb"{\1 \2 \3}", text) + b"\n")


def read(path: Path) -> Stored:
    text = read_text(path, MAX_RECORD_BYTES)
    try:
        return Stored(path, _DECODER.decode(text))
    except (msgspec.DecodeError, RecursionError) as error:
        problem = str(error)
    try:
        version = msgspec.json.decode(text, type=_Header).format
    except (msgspec.DecodeError, RecursionError):
        version = FORMAT
    if version > FORMAT:
        problem = f"{path}: its format, {version}, is newer than this wheelproof's, {FORMAT}"
        raise BadInput(problem, "Update wheelproof.")
    raise BadInput(f"{path}: damaged record: {problem}", "Restore it with git, or delete it.")


def record_paths(folders: Iterable[Path], name: str = "*") -> list[Path]:
    found = {p.parts[-2:]: p for folder in folders for p in folder.glob(f"{name}/[!.]*.json")}
    return [found[key] for key in sorted(found)]


def read_all(folders: Iterable[Path], damaged: list[BadInput], name: str = "*") -> Iterator[Stored]:
    """Yield the sound records one at a time, and add an error to `damaged` for each other."""
    for path in record_paths(folders, name):
        try:
            yield read(path)
        except BadInput as error:
            damaged.append(error)


def newest(records: Iterable[Stored]) -> Stored | None:
    return max(records, key=lambda stored: stored.record.started, default=None)


def find(folders: list[Path], wanted: str, *, prefer_runs: bool = True) -> Stored:
    """Return the record that `wanted` names, in one of the `WAYS_TO_NAME`.

    With `prefer_runs`, a set's name finds a benchmark only if the set has no other record.
    """
    if Path(wanted).is_file():
        return read(Path(wanted))
    paths = record_paths(folders)
    matches = [read(path) for path in paths if wanted in (path.stem, path.parent.name)]
    runs = [stored for stored in matches if stored.record.kind != "bench"]
    if prefer_runs and runs:
        matches = runs
    if stored := newest(matches):
        return stored
    remedy = f"Give {WAYS_TO_NAME}."
    names = {path.parent.name for path in paths}
    raise BadInput(f"{wanted}: no such record", did_you_mean(wanted, names, remedy))
