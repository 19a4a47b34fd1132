"""Take in results from elsewhere.

wheelproof's own records are copied as they are, with their logs. The results.jsonl of
strix-halo-jax or of jaxcheck becomes records of the kind `reported`.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from wheelproof.diagnosis import CauseId, Finding, diagnose, finding
from wheelproof.errors import BadInput
from wheelproof.files import read_text, write_atomically
from wheelproof.host.model import Host
from wheelproof.records import checks, live, store
from wheelproof.records.attempts import Verdict, fold, untried
from wheelproof.records.model import FORMAT, Amount, Attempt, Record, Source, StageResult, Status
from wheelproof.records.store import Stored
from wheelproof.sets.model import WheelSet
from wheelproof.text import one_line, slug

_FILE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,199}")
_AS_WRITTEN = "Give the record as wheelproof wrote it, with its folder of logs beside it."


# Run ids are digests of its repr: a new name or field would make old files import twice.
class Line(msgspec.Struct, kw_only=True):
    """A line of a results.jsonl."""

    label: str
    stage: str
    status: Status
    time: datetime
    exit_code: int | None = None
    seconds: Amount | None = None
    error: str | None = None
    xla_flags: str | None = None
    workaround: str | None = None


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
    if not path.is_dir():
        return [path]
    if (path / "results").is_dir():
        path = path / "results"
    paths = [*sorted(path.glob("[!.]*.json")), *store.record_paths([path])]
    if not paths:
        remedy = "Give a record, a results/ folder or one set's folder in it, or a results.jsonl."
        raise BadInput(f"{path}: it holds no records", remedy)
    return paths


def copy_record(source: Path, results: Path) -> tuple[Path, bool]:
    """Copy a record with its logs, and return its new path and whether it was not there before.

    Raises BadInput, and writes nothing, if `validate` would refuse it or another is in its place.
    """
    stored = store.read(source)
    _require_importable(stored)
    path = store.record_path(results, stored.record)
    is_new = not path.exists()
    if not is_new and store.read(path).record != stored.record:
        raise _conflict(source, path)
    missing = {}
    for name in _attached_files(stored.record):
        if original := stored.log_path(name):
            with original.open("rb") as file:
                content = file.read(store.MAX_LOG_BYTES + 1)  # Enough to show an excess.
            destination = path.parent / name
            if not destination.exists():
                missing[destination] = content
            elif destination.read_bytes() != content:
                raise _conflict(source, destination)
    for destination, content in missing.items():
        write_atomically(destination, content)
    if is_new:  # Last, so that it is never there without its logs; and as text, with unknown keys.
        write_atomically(path, read_text(source, store.MAX_RECORD_BYTES))
    return path, is_new


def _require_importable(stored: Stored) -> None:
    source, record = stored
    marker = live.marker_path(source)
    if marker.exists():  # Its open attempt would read as a frozen machine.
        raise BadInput(
            f"{source}: that run is still under way, or was killed",
            "Wait for it to end, or finish it with --resume on its machine. Only if that "
            f"machine went down, delete {marker.name} beside the record, and import again.",
        )
    # Nothing may be written outside the record's own folder.
    for name in (record.set.name, record.run_id):
        if not _FILE_NAME.fullmatch(name):
            raise BadInput(f"{source}: {name[:60]!r} cannot be the name of a file", _AS_WRITTEN)
    for name in _attached_files(record):
        if not name.startswith(f"{record.run_id}/"):
            raise BadInput(f"{source}: {name} is not in that run's own folder", _AS_WRITTEN)
    for error in checks.content_problems(stored):
        raise BadInput(error.problem, _AS_WRITTEN)


def _attached_files(record: Record) -> Iterator[str]:
    for attempt in record.attempts:
        if attempt.log:
            yield attempt.log
        if attempt.script and attempt.script.file:
            yield attempt.script.file


def _conflict(source: Path, existing: Path) -> BadInput:
    return BadInput(
        f"{source}: {existing} exists already, and differs",
        "If the run was resumed since, delete the older record and its logs, and import again.",
    )


def read_lines(path: Path) -> list[Line]:
    lines = []
    for number, text in enumerate(read_text(path, store.MAX_RECORD_BYTES).split("\n"), 1):
        try:
            if text.strip():
                lines.append(_parse_line(text))
        except (ValueError, OverflowError, RecursionError) as error:
            remedy = "Correct or delete that line. Each needs label, stage, status and time."
            raise BadInput(f"{path}: line {number}: {error}", remedy) from None
    if not lines:
        raise BadInput(f"{path}: it holds no results", "Give the results.jsonl of a checker's run.")
    return lines


def _parse_line(text: str) -> Line:
    raw = msgspec.convert(json.loads(text.strip()), dict)
    fields = {k.strip().lower(): v.strip() if isinstance(v, str) else v for k, v in raw.items()}
    fields |= {k: fields[k].lower() for k in ("stage", "status") if isinstance(fields.get(k), str)}
    if isinstance(fields.get("time"), str):
        time = datetime.fromisoformat(fields["time"])
        fields["time"] = time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    return msgspec.convert(fields, Line, strict=False)


def unnamed_set(label: str, target: str | None) -> WheelSet:
    """The file does not say which wheels or GPU it is about, so take only what the label says."""
    named = re.search(r"gfx[0-9a-f]{3,4}|(?<![a-z])(cpu|cuda)(?![a-z])", (target or label).lower())
    where = named[0] if named else None
    if where in ("cpu", "cuda"):
        return WheelSet(name=slug(label), platform=where, python="unknown")
    return WheelSet(name=slug(label), platform="rocm", target=where, python="unknown")


def to_records(
    lines: list[Line], source: Source, set_for: Callable[[str], WheelSet]
) -> Iterator[Record]:
    """One record for each label and choice of flags. The same lines always get the same run id."""
    groups = defaultdict(list)
    for line in lines:
        groups[line.label, line.xla_flags or ""].append(line)
    for (label, flags), group in groups.items():
        wheel_set = set_for(label)
        if flags:
            wheel_set = replace(wheel_set, env=wheel_set.env | {"XLA_FLAGS": flags})
        started = min(line.time for line in group)
        by_stage = defaultdict(list)
        for line in group:
            by_stage[line.stage].append(line)
        yield Record(
            format=FORMAT,
            run_id=f"{started:%Y%m%dT%H%M%SZ}-{_digest(group)[:8]}",
            kind="reported",
            started=started,
            machine=_digest(source),
            source=source,
            set=wheel_set,
            variant=f"XLA_FLAGS={flags}" if flags else None,
            existing_environment=not wheel_set.requirements,
            label=label if label != wheel_set.name else None,
            host=Host(system="unknown"),
            stages=[_stage_result(name, tries) for name, tries in by_stage.items()],
        )


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]


def _stage_result(name: str, lines: list[Line]) -> StageResult:
    ran = [line for line in lines if line.status != "skipped"]
    if not ran:
        return replace(untried(name), cause=None, error=one_line(lines[0].error or "") or None)
    # A try with an XLA flag is alone in a record for that flag, where it is the plain attempt.
    has_plain = any(line.workaround is None for line in ran)
    stage = untried(name)
    for line in ran:
        verdict = Verdict(line.status, _diagnose_line(line), one_line(line.error or "") or None)
        attempt = Attempt(
            status=line.status,
            cause=verdict.cause,
            seconds=line.seconds or 0,
            exit_code=line.exit_code,
            workaround=line.workaround if has_plain else None,
        )
        stage = fold(stage, attempt, verdict)
    return stage


def _diagnose_line(line: Line) -> Finding | None:
    if line.status == "ok":
        return None
    if findings := diagnose(line.error or ""):
        return findings[0]
    return finding(CauseId.HANG if line.status == "timeout" else CauseId.UNKNOWN)
