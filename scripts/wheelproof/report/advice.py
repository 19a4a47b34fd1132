"""Which set to install, from the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from wheelproof.errors import BadInput
from wheelproof.report.cells import columns, group_of, stage_cell, stages_in, stages_run
from wheelproof.report.rows import Row, natural, recency, target_of
from wheelproof.report.words import title_of
from wheelproof.sets.model import WheelSet
from wheelproof.stages import STAGES
from wheelproof.text import did_you_mean

_GROUPS = {s.group.lower(): s.group for s in STAGES.values() if s.suite}
NEEDS = [*_GROUPS, *(name for name, s in STAGES.items() if s.suite and name not in _GROUPS)]
# A set that fails one of these is of no use, whatever else is wanted of it.
_BASICS = {"jax": ["devices", "matmul"], "onnxruntime": ["ort_provider"]}


class Standing(IntEnum):
    WORKS = 0
    WITH_WORKAROUND = 1
    DISPUTED = 2
    UNTESTED = 3
    BROKEN = 4


@dataclass(frozen=True)
class Assessment:
    row: Row
    standing: Standing
    reasons: list[str]
    workarounds: list[str]
    other_failures: list[str]


@dataclass(frozen=True)
class Recommendation:
    target: str
    best: Assessment | None
    avoid: list[Assessment]
    to_try: list[str]

    @property
    def to_run(self) -> str | None:
        """The set that bare `nox` tests."""
        return self.best.row.name if self.best else next(iter(self.to_try), None)


def needed_stages(needs: Sequence[str]) -> list[str]:
    """`mjx` stands for all of its stages. Other groups' stages count where they were tested."""
    stages = []
    for need in (word.lower() for words in needs for word in words.replace(",", " ").split()):
        if need not in NEEDS:
            remedy = did_you_mean(need, NEEDS, f"Use a stage, or one of {', '.join(_GROUPS)}.")
            raise BadInput(f"--need: unknown need '{need}'", remedy)
        stages += stages_in(_GROUPS[need]) if need in _GROUPS and need != "load" else [need]
    return [stage for stage in stages if stage != "load"]


def _runtime(needed: Sequence[str]) -> str:
    return "onnxruntime" if any("onnxruntime" in STAGES[name].imports for name in needed) else "jax"


def assess(row: Row, needed: Sequence[str]) -> Assessment:
    required = list(dict.fromkeys([*_BASICS[_runtime(needed)], *needed]))
    # With nothing asked for, anything that is seen to fail counts, except training.
    also = [s for s in stages_run(row) if group_of(s) == "Load" or not (needed or s == "ppo")]
    if "devices" in row.results and not row.failures("devices"):
        also = [s for s in also if s != "link" or _took_a_system_rocm(row)]
    standing, reasons, workarounds = Standing.WORKS, [], []
    for stage in dict.fromkeys([*also, *required]):
        found, reason, cures = _assess_stage(row, stage)
        standing = max(standing, found)
        reasons += [reason] if reason else []
        workarounds += [cure for cure in cures if cure not in workarounds]
    others = [s for s in stages_run(row) if s not in (*required, *also) and row.failures(s)]
    if standing == Standing.BROKEN:
        reasons = [reason for reason in reasons if not reason.endswith("untested")]
    return Assessment(row, standing, reasons, workarounds, others)


def _took_a_system_rocm(row: Row) -> bool:
    """Then the GPU's results are not this set's. Other link failures yield to a working GPU."""
    return any(result.stage.cause == "system-rocm" for result in row.failures("link"))


def _assess_stage(row: Row, stage: str) -> tuple[Standing, str | None, list[str]]:
    if stage not in row.results:
        return Standing.UNTESTED, f"{stage} is untested", []
    failures, found = row.failures(stage), stage_cell(row, stage)
    if not failures:
        flaky = found.tone != "ok"
        return (
            (Standing.DISPUTED, f"{stage} {found.note}", [])
            if flaky
            else (Standing.WORKS, None, [])
        )
    cures = [result.stage.cures[0] for result in failures if result.stage.cures]
    if len(cures) == len(failures):
        return Standing.WITH_WORKAROUND, f"{stage} needs {title_of(cures[0])}", cures
    reason = f"{stage}: {found.text} ({failures[0].stage.cause})"
    most_pass = 2 * (len(failures) - len(cures)) < len(row.results[stage])
    return Standing.DISPUTED if most_pass else Standing.BROKEN, reason, cures


def _rank(assessment: Assessment, sessions: dict[str, WheelSet]) -> tuple[object, ...]:
    row = assessment.row
    session = sessions.get(row.name)
    return (
        -assessment.standing,
        "mjx_step" in row.results and not row.failures("mjx_step"),
        -len(set(assessment.other_failures) - {"ppo"}),
        row.record.kind == "run",
        bool(session and session.preferred),
        row.record.variant is None,
        len(columns([row])),
        row.machines,
        natural(row.name),
        row.record.started,
    )


def _is_overruled(failing: Row, rows: Sequence[Row]) -> bool:
    """Whether a run of the same set on a GPU has since tested all that failed in this row."""
    failed = {stage for stage in failing.results if failing.failures(stage)}
    second_hand = failing.record.kind != "run" and "install" not in failed
    return any(
        (row.name, row.record.kind, row.record.variant) == (failing.name, "run", None)
        and (second_hand or recency(row.newest) > recency(failing.newest))
        and all(_retested(row, stage, failing) for stage in failed)
        for row in rows
        if failing.record.variant is None
    )


def _retested(row: Row, stage: str, failing: Row) -> bool:
    """Nobody knows whether what fails with the real meshes also does with stand-ins."""

    def meshes(of: Row) -> set[str]:
        return {str(r.stage.details.get("meshes", "real")) for r in of.results[stage].values()}

    return stage in row.results and ("real" in meshes(row) or "real" not in meshes(failing))


def recommend(
    target: str, rows: Sequence[Row], sets: Sequence[WheelSet], needs: Sequence[str] = ()
) -> Recommendation:
    needed = needed_stages(needs)
    runtime = _runtime(needed)
    fitting = {s.name: s for s in sets if target_of(s) == target and s.runtime == runtime}
    rows = [row for row in rows if row.target == target and row.record.set.runtime == runtime]
    ranked = sorted(
        (assess(r, needed) for r in rows), key=lambda a: _rank(a, fitting), reverse=True
    )
    avoid = [a for a in ranked if a.standing == Standing.BROKEN and not _is_overruled(a.row, rows)]
    ruled_out = {a.row.name for a in avoid if a.row.record.variant is None}
    hopeful = [
        a
        for a in ranked
        if a.standing < Standing.BROKEN
        and a.row.record.kind != "link-only"
        and not a.row.record.existing_environment  # Nobody could install it again.
        and (a.row.name not in ruled_out or a.row.record.variant)
    ]
    best = next((a for a in hopeful if a.standing < Standing.UNTESTED), None)
    untried = sorted(fitting.values(), key=_promise, reverse=True)
    names = dict.fromkeys([*(a.row.name for a in hopeful), *(s.name for s in untried)])
    left = fitting.keys() - ruled_out - {best and best.row.name}
    return Recommendation(target, best, avoid, [name for name in names if name in left])


def _promise(wheel_set: WheelSet) -> tuple[object, ...]:
    return wheel_set.preferred, not wheel_set.nightly, natural(wheel_set.name)
