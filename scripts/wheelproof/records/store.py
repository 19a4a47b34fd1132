"""Read and write records. They arrive by pull request, so nothing in one is trusted."""

import re
import secrets
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, get_args

import msgspec

from wheelproof.errors import BadInput
from wheelproof.files import read_text, write_atomically
from wheelproof.platforms import PLATFORMS
from wheelproof.records.model import FORMAT, Kind, Record
from wheelproof.text import did_you_mean, one_line

MAX_RECORD_BYTES = 1_000_000
MAX_LOG_BYTES = 2_000_000
MAX_SCRIPT_BYTES = 100_000
# People read records in pull requests, so each package gets one line and not five.
_PACKAGE = re.compile(rb'\{\n +("name": .*)\n +("version": .*)\n +("index": .*)\n +\}')
_DECODER = msgspec.json.Decoder(Record)


class UnknownRecord(BadInput):
    """A record of a kind or a platform that this version lacks. Readers can go on without it."""


class Stored(NamedTuple):
    path: Path
    record: Record

    @property
    def link(self) -> str:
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
    """The keys that can say why a record does not open."""

    format: int
    kind: Any = None
    set: Any = None


def new_run_id(started: datetime) -> str:
    return f"{started:%Y%m%dT%H%M%SZ}-{secrets.token_hex(4)}"


def record_path(results: Path, record: Record) -> Path:
    return results / record.set.name / f"{record.run_id}.json"


def write(path: Path, record: Record) -> None:
    text = msgspec.json.format(msgspec.json.encode(record), indent=1)
    write_atomically(path, _PACKAGE.sub(rb"{\1 \2 \3}", text) + b"\n")


def read(path: Path) -> Stored:
    """Raises UnknownRecord, or BadInput if the file is damaged."""
    text = read_text(path, MAX_RECORD_BYTES)
    try:
        return Stored(path, _DECODER.decode(text))
    except (msgspec.DecodeError, RecursionError) as error:
        _refuse_if_newer(path, text)
        remedy = "Restore it with git, or delete it."
        raise BadInput(f"{path}: damaged record: {error}", remedy) from None


def _refuse_if_newer(path: Path, text: str) -> None:
    try:
        header = msgspec.json.decode(text, type=_Header)
    except (msgspec.DecodeError, RecursionError):
        return
    if header.format > FORMAT:
        problem = f"{path}: its format, {header.format}, is newer than this wheelproof's, {FORMAT}"
        raise BadInput(problem, "Update wheelproof.")
    platform = header.set.get("platform") if isinstance(header.set, dict) else None
    named = [("kind", header.kind, get_args(Kind)), ("platform", platform, tuple(PLATFORMS))]
    for key, name, known in named:
        if isinstance(name, str) and name not in known:
            problem = f"{path}: this wheelproof does not know its {key}, '{one_line(name, 60)}'"
            raise UnknownRecord(problem, "Update wheelproof to read it.")


def record_paths(folders: Iterable[Path], name: str = "*") -> list[Path]:
    paths = {p.parts[-2:]: p for folder in folders for p in folder.glob(f"{name}/[!.]*.json")}
    return [paths[key] for key in sorted(paths)]


def read_all(folders: Iterable[Path], damaged: list[BadInput], name: str = "*") -> Iterator[Stored]:
    for path in record_paths(folders, name):
        try:
            yield read(path)
        except BadInput as error:
            damaged.append(error)


def newest(records: Iterable[Stored]) -> Stored | None:
    """A record from the future counts as the oldest."""
    now = datetime.now(UTC)
    return max(records, key=lambda s: (s.record.started <= now, s.record.started), default=None)


def find(
    folders: list[Path], wanted: str, skipped: list[BadInput], *, prefer_runs: bool = True
) -> Stored:
    """Return the record that `wanted` names: a path, a run id or a set.

    A set's name passes over unknown records, and adds an error to `skipped` for each. With
    `prefer_runs`, it finds a run or a report first, then a check with no GPU, then a benchmark.
    """
    if Path(wanted).is_file():
        return read(Path(wanted))
    paths = record_paths(folders)
    matches = []
    for path in paths:
        if wanted == path.stem:
            matches.append(read(path))
        elif wanted == path.parent.name:
            try:
                matches.append(read(path))
            except UnknownRecord as error:
                skipped.append(error)
    if prefer_runs and matches:
        strongest = max(map(_strength, matches))
        matches = [stored for stored in matches if _strength(stored) == strongest]
    if stored := newest(matches):
        return stored
    remedy = "Give a record's path, its run id, or a set's name for its newest run."
    names = {path.parent.name for path in paths}
    if wanted in names:
        raise BadInput(f"{wanted}: none of its records can be read", "Update wheelproof.")
    raise BadInput(f"{wanted}: no such record", did_you_mean(wanted, names, remedy))


def _strength(stored: Stored) -> tuple[bool, bool]:
    record = stored.record
    return not record.is_benchmark, record.place.proves and not record.is_benchmark
