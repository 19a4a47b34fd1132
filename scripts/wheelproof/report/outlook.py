"""The warning that belongs beside a target's recipe when training has only ever failed on it."""

from collections.abc import Iterable

from wheelproof.report.rows import Row, natural
from wheelproof.stages import role_of


def training_outlook(target: str, rows: Iterable[Row]) -> str | None:
    """Say that MJX training has failed on a target, unless it is known to have worked there."""
    versions, is_only_reported = set(), True
    for row in rows:
        if row.target != target or row.compiles_only or row.record.was_cut_short:
            continue
        for stage in (name for name in row.results if role_of(name).trains):
            failures = [result for result in row.failures(stage) if not result.stage.cures]
            if len(failures) < len(row.results[stage]):
                return None
            versions.add(row.record.set.pins.get("jax") or "of an unknown version")
            is_only_reported &= row.record.kind == "reported"
    if not versions:
        return None
    verb = "is reported to crash" if is_only_reported else "has failed"
    named = " and ".join(sorted(versions, key=natural))
    return f"MJX training {verb} on {target} with JAX {named}, and no success is known."
