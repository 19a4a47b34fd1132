"""Read the results.jsonl of strix-halo-jax, or of jaxcheck, as reported results."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from wheelproof.diagnosis import CauseId, diagnose, finding
from wheelproof.errors import BadInput
from wheelproof.files import read_text
from wheelproof.host.model import Host
from wheelproof.records.attempts import Verdict, fold, untried
from wheelproof.records.model import (
    FORMAT,
    Amount,
    Attempt,
    Record,
    Source,
    StageResult,
    Status,
)
from wheelproof.sets.model import WheelSet
from wheelproof.text import one_line, slug

MAX_BYTES = 1_000_000


class JsonlLine(msgspec.Struct, kw_only=True):
    label: str
    stage: str
    status: Status
    time: datetime
    exit_code: int | None = None
    seconds: Amount | None = None
    error: str | None = None
    xla_flags: str | None = None
    workaround: str | None = None


def read_lines(path: Path) -> list[JsonlLine]:
    lines = []
    for number, text in enumerate(read_text(path, MAX_BYTES).split("\n"), 1):
        try:
            lines += [_line(text)] if text.strip() else []
        except (ValueError, OverflowError, RecursionError) as error:
            remedy = "Correct or delete that line. Each needs label, stage, status and time."
            raise BadInput(f"{path}: line {number}: {error}", remedy) from None
    if not lines:
        raise BadInput(f"{path}: it holds no results", "Give the results.jsonl of a checker's run.")
    return lines


def _line(text: str) -> JsonlLine:
    raw = json.loads(text.strip())
    if not isinstance(raw, dict):
        raise ValueError("not a JSON object")
    fields = {k.strip().lower(): v.strip() if isinstance(v, str) else v for k, v in raw.items()}
    fields |= {k: fields[k].lower() for k in ("stage", "status") if isinstance(fields.get(k), str)}
    if isinstance(fields.get("time"), str):
        time = datetime.fromisoformat(fields["time"])
        fields["time"] = time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    return msgspec.convert(fields, JsonlLine, strict=False)


def unnamed_set(label: str, target: str | None) -> WheelSet:
    """The file does not say which wheels or GPU it is about, so take only what the label says."""
    named = re.search(r"gfx[0-9a-f]{3,4}|(?<![a-z])(cpu|cuda)(?![a-z])", (target or label).lower())
    where = named[0] if named else None
    platforms: dict[str | None, str] = {"cpu": "cpu", "cuda": "cuda"}
    return WheelSet(
        name=slug(label),
        platform=platforms.get(where, "rocm"),
        target=None if where in platforms else where,
        python="unknown",
    )


def to_records(
    lines: list[JsonlLine], source: Source, set_for: Callable[[str], WheelSet]
) -> Iterator[Record]:
    """One record for each label and choice of flags. The same lines always get the same run id."""
    groups = defaultdict(list)
    for line in lines:
        groups[line.label, line.xla_flags or ""].append(line)
    for (label, flags), group in groups.items():
        wheel_set = set_for(label)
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
            set=replace(wheel_set, env=wheel_set.env | {"XLA_FLAGS": flags})
            if flags
            else wheel_set,
            variant=f"XLA_FLAGS={flags}" if flags else None,
            existing_environment=not wheel_set.requirements,
            label=label if label != wheel_set.name else None,
            host=Host(system="unknown"),
            stages=[_stage(name, tries) for name, tries in by_stage.items()],
        )


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]


def _stage(name: str, lines: list[JsonlLine]) -> StageResult:
    ran = [line for line in lines if line.status != "skipped"]
    if not ran:
        error = one_line(lines[0].error or "") or None
        return StageResult(
            name=name, status="skipped", cause=None, seconds=0.0, error=error, attempts=[]
        )
    # A try with an XLA flag is alone in a record for that flag, where it is the plain attempt.
    has_plain = any(line.workaround is None for line in ran)
    stage = untried(name)
    for line in ran:
        stage = fold(stage, *_attempt(line, line.workaround if has_plain else None))
    return stage


def _attempt(line: JsonlLine, workaround: str | None) -> tuple[Attempt, Verdict]:
    attempt = Attempt(
        status=line.status,
        seconds=line.seconds or 0,
        exit_code=line.exit_code,
        workaround=workaround,
    )
    error = one_line(line.error or "") or None
    if line.status == "ok":
        return attempt, Verdict("ok", error=error)
    if findings := diagnose(line.error or ""):
        found = findings[0]
    elif line.status == "timeout":
        found = finding(CauseId.HANG)
    else:
        found = finding(CauseId.UNKNOWN)
    return replace(attempt, cause=found.cause.id), Verdict(line.status, found, error)
