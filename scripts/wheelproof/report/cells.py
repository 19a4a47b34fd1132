"""The columns of the matrix, and what one row says in each."""

from dataclasses import dataclass
from typing import Literal

from wheelproof.records.model import SEVERITY
from wheelproof.report.rows import Result, Row
from wheelproof.report.words import meshes_of, title_of
from wheelproof.stages import STAGES

Tone = Literal["ok", "caution", "bad", "none"]
SYMBOLS: dict[Tone, str] = {"ok": "✅", "caution": "⚠️", "bad": "❌", "none": ""}
_ORDER = ("Load", "Math", "Scatter", "Neural", "MJX", "PPO", "ONNX")
_GROUPS = {"install": "Load"} | {name: s.group for name, s in STAGES.items() if s.suite}


def group_of(stage: str) -> str:
    return _GROUPS.get(stage, "Other")


def stages_in(group: str) -> list[str]:
    return [name for name in _GROUPS if _GROUPS[name] == group]


def columns(rows: list[Row]) -> list[str]:
    """Only the groups that some row has tested."""
    used = {group_of(stage) for row in rows for stage in row.results}
    return [*(group for group in _ORDER if group in used), *sorted(used - set(_ORDER))]


def stages_run(row: Row, group: str | None = None) -> list[str]:
    names = [
        *(name for name in _GROUPS if name in row.results),
        *sorted(row.results.keys() - _GROUPS),
    ]
    return [name for name in names if group in (None, group_of(name))]


@dataclass(frozen=True)
class Cell:
    tone: Tone
    text: str
    note: str = ""


def stage_cell(row: Row, stage: str) -> Cell:
    failures, machines = row.failures(stage), len(row.results[stage])
    if not failures:
        before = row.failed_before(stage)
        return Cell("caution", "ok", "failed in an earlier run") if before else Cell("ok", "ok")
    worst = failures[0].stage
    text = f"ok with {title_of(worst.cures[0])}" if worst.cures else worst.status
    if len(failures) < machines:
        return Cell(
            "caution", f"ok on {machines - len(failures)} of {machines} machines", f"else {text}"
        )
    passes = [attempt.status == "ok" for attempt in worst.plain_attempts]
    note = f"{passes.count(False)} of {len(passes)} tries" if any(passes) else ""
    return Cell("caution" if worst.cures else "bad", text, note)


def cell(row: Row, group: str) -> Cell:
    """The group's worst stage; or, when all is well, how much of the group was tested."""
    names = stages_run(row, group)
    if not names:
        return Cell("none", "untested")
    meshes = meshes_of([result.stage for name in names for result in row.results[name].values()])
    cells = {name: stage_cell(row, name) for name in names}
    name = max(names, key=lambda name: _badness(cells[name], row.failures(name)))
    worst = cells[name]
    if worst.tone != "ok":
        cause = next((result.stage.cause for result in row.failures(name)), None)
        culprit = ": ".join(filter(None, [name, cause]))
        return Cell(worst.tone, worst.text, ", ".join(filter(None, [worst.note, culprit, meshes])))
    if group == "Load":
        reached = {"devices", "ort_provider"} & set(names)
        return worst if reached else Cell("ok", "links" if "link" in names else "installs")
    whole = len(stages_in(group))
    part = f"{len(names)} of {whole} stages" if len(names) < whole else None
    return Cell("ok", "ok", ", ".join(filter(None, [part, meshes])))


def _badness(found: Cell, failures: list[Result]) -> tuple[int, int]:
    status = failures[0].stage.status if failures else "ok"
    return ("ok", "caution", "bad").index(found.tone), SEVERITY.index(status)


def provenance(row: Row) -> str:
    """What a reader must know about where a row comes from."""
    record = row.record
    notes = [
        {"reported": "reported, not run by this suite", "link-only": "link only, no GPU"}.get(
            record.kind
        ),
        record.gpu.name if record.gpu and not record.gpu.target else None,
        record.variant,
        record.image,
        record.label or ("an existing environment" if record.existing_environment else None),
        f"{row.machines:,} machines" if row.machines > 1 else None,
        record.started.date().isoformat(),
    ]
    return ", ".join(filter(None, notes))
