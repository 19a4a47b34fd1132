"""Take in wheelproof's own records from another machine or folder, with their logs."""

import re
import tempfile
from pathlib import Path

import msgspec

from wheelproof.errors import BadInput
from wheelproof.files import read_text, write_atomically
from wheelproof.records import checks, store
from wheelproof.records.store import Stored

_FILE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,199}")
_AS_WRITTEN = "Give the record as wheelproof wrote it, with its folder of logs beside it."


def holds_records(path: Path) -> bool:
    """Say whether a path is a folder or a record, even a damaged one, and not lines of JSON."""
    if path.is_dir():
        return True
    text = read_text(path, store.MAX_RECORD_BYTES)
    try:
        whole = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text.lstrip().startswith("{\n")
    return isinstance(whole, dict) and "format" in whole and "stage" not in whole


def records_at(path: Path) -> list[Path]:
    """Return the records that a path stands for: itself, a set's, or all of a results folder's."""
    if not path.is_dir():
        return [path]
    if (path / "results").is_dir():
        path = path / "results"
    found = [*sorted(path.glob("[!.]*.json")), *store.record_paths([path])]
    if not found:
        remedy = "Give a record, a results/ folder or one set's folder in it, or a results.jsonl."
        raise BadInput(f"{path}: it holds no records", remedy)
    return found


def copy_record(source: Path, results: Path) -> tuple[Path, bool]:
    """Copy a record with its logs, and return its new path and whether it was not there before.

    Raises BadInput, and writes nothing, if `validate` would refuse it or another is in its place.
    """
    stored = store.read(source)
    _require_finished(source)
    for name in (stored.record.set.name, stored.record.run_id):
        if not _FILE_NAME.fullmatch(name):
            raise BadInput(f"{source}: {name[:60]!r} cannot be the name of a file", _AS_WRITTEN)
    files = _files_of(stored)
    _require_valid(stored, files)
    path = store.record_path(results, stored.record)
    is_new = not path.exists()
    if not is_new and store.read(path).record != stored.record:
        raise _in_the_way(source, path)
    missing = {}
    for name, content in files.items():
        destination = path.parent / name
        if not destination.exists():
            missing[destination] = content
        elif destination.read_bytes() != content:
            raise _in_the_way(source, destination)
    for destination, content in missing.items():
        write_atomically(destination, content)
    if is_new:  # Last, so that it is never there without its logs; and as text, with unknown keys.
        write_atomically(path, read_text(source, store.MAX_RECORD_BYTES))
    return path, is_new


def _require_finished(source: Path) -> None:
    """Refuse a record that has a run's marker. Its open attempt would read as a frozen machine."""
    marker = source.with_name(f".{source.stem}.live")
    if marker.exists():
        raise BadInput(
            f"{source}: that run is still under way, or was killed",
            "Wait for it to end, or finish it with --resume on its machine. Only if that "
            f"machine went down, delete {marker.name} beside the record, and import again.",
        )


def _files_of(stored: Stored) -> dict[str, bytes]:
    """Return the logs and the copies of scripts that the record names and that exist, by name."""
    names = []
    for stage in stored.record.stages:
        for attempt in stage.attempts:
            names += [attempt.log, attempt.script.file if attempt.script else None]
    files = {}
    for name in filter(None, names):
        if not name.startswith(f"{stored.record.run_id}/"):
            raise BadInput(f"{stored.path}: {name} is not in that run's own folder", _AS_WRITTEN)
        if path := stored.log_path(name):
            with path.open("rb") as file:
                files[name] = file.read(store.MAX_LOG_BYTES + 1)  # Enough to show an excess.
    return files


def _require_valid(stored: Stored, files: dict[str, bytes]) -> None:
    """Raise the first problem that `validate` would find once the record is in its place."""
    with tempfile.TemporaryDirectory(prefix="wheelproof-") as results:
        path = store.record_path(Path(results), stored.record)
        for name, content in files.items():
            (path.parent / name).parent.mkdir(parents=True, exist_ok=True)
            (path.parent / name).write_bytes(content)
        for error in checks.problems(Stored(path, stored.record)):
            raise BadInput(error.problem.replace(str(path), str(stored.path)), _AS_WRITTEN)


def _in_the_way(source: Path, existing: Path) -> BadInput:
    return BadInput(
        f"{source}: {existing} exists already, and differs",
        "If the run was resumed since, delete the older record and its logs, and import again.",
    )
