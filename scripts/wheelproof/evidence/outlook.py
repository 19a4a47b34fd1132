"""The warning that belongs beside a target's recipe when training has only ever failed on it."""

from collections.abc import Iterable

from wheelproof.evidence.rows import Row, natural
from wheelproof.evidence.votes import votes_on
from wheelproof.stages import role_of


def training_outlook(target: str, rows: Iterable[Row]) -> str | None:
    """Say that MJX training has failed on a target, unless it is known to have worked there.

    Each kind of training speaks only for itself: a cartpole that trains clears no legged robot.
    """
    failed: list[tuple[str, Row]] = []
    worked = set()
    for row in rows:
        if row.target != target or not row.place.proves or not row.counts_for_its_set:
            continue
        for stage in (name for name in row.results if role_of(name).trains):
            against = votes_on(row, stage).failing
            if len(against) < len(row.results[stage]) or any(map(row.passed_as_well, against)):
                worked.add(stage)
            else:
                failed.append((stage, row))
    failing = [row for stage, row in failed if stage not in worked]
    if not failing:
        return None
    is_only_reported = all(row.record.is_reported for row in failing)
    verb = "is reported to crash" if is_only_reported else "has failed"
    versions = {row.record.set.pins.get("jax") or "of an unknown version" for row in failing}
    named = " and ".join(sorted(versions, key=natural))
    known = "no success is known"
    if worked:
        known = f"only {' and '.join(role_of(name).learner for name in sorted(worked))} has trained"
    return f"MJX training {verb} on {target} with JAX {named}, and {known}."
