"""Phrases that the terminal, the matrix and the site share."""

from wheelproof.diagnosis import catalogue, finding
from wheelproof.host.hardware import hardware
from wheelproof.records.model import Record, StageResult, Throughput

_PLATFORMS = {
    "cpu": "CPU",
    "cuda": "NVIDIA (CUDA)",
    "apple": "Apple GPUs",
    "rocm": "GPU not stated",
}


def title_of(workaround: str) -> str:
    known = catalogue().workarounds.get(workaround)
    return known.title if known else workaround


def target_title(target: str) -> str:
    name = hardware().names.get(target)
    return f"{target} ({name})" if name else _PLATFORMS.get(target, target)


def outcome_of(stage: StageResult) -> str:
    """A stage's verdict in a few words. A workaround never makes it a plain ok."""
    tries = stage.plain_attempts
    same = sum(attempt.status == stage.status for attempt in tries)
    words = stage.status + (f" {same} of {len(tries)} times" if len(tries) > 1 else "")
    return f"{words}; ok with {title_of(stage.cures[0])}" if stage.cures else words


def advice_for(stage: StageResult) -> tuple[str, str]:
    """The explanation and the fix: the record's own, which name the details, or the catalogue's."""
    general = finding(stage.cause or "unknown")
    return stage.explanation or general.explanation, stage.fix or general.fix


def meshes_of(stages: list[StageResult]) -> str | None:
    kinds = sorted({str(stage.details["meshes"]) for stage in stages if "meshes" in stage.details})
    return f"{' and '.join(kinds)} meshes" if kinds else None


def caveats(record: Record) -> list[str]:
    notes = [f"MJX ran with {meshes}." for meshes in [meshes_of(record.stages)] if meshes]
    ppo = record.stage("ppo")
    if record.kind == "link-only":
        notes.append("No GPU was used, so this says only whether the set installs and links.")
    elif record.kind != "bench" and record.set.runtime == "jax" and not (ppo and ppo.attempts):
        notes.append("Training is untested: --suite full adds the ppo stage.")
    return notes


def rate_of(figure: Throughput) -> str:
    if figure.median is None:
        return figure.cause or "no result"
    known = figure.low is not None and figure.high is not None
    return f"{figure.median:,.0f}" + (
        f" ({figure.low:,.0f} to {figure.high:,.0f})" if known else ""
    )


def workload_of(figure: Throughput) -> str:
    size = f", {figure.environments:,} environments" if figure.environments else ""
    return f"{figure.env} {figure.workload.replace('ppo', 'PPO')}{size}"
