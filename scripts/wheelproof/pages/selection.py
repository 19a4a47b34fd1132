"""Choose what to show when a page has no room for all of the evidence."""

from collections.abc import Sequence

from wheelproof.evidence.advice import Recommendation
from wheelproof.evidence.matrix import Measurement
from wheelproof.evidence.results import recency
from wheelproof.evidence.rows import Row, group_by_target


def shortlist(rows: Sequence[Row], advice: Sequence[Recommendation], most: int) -> list[Row]:
    """Return up to `most` rows, in their order but with those of each target's answer first.

    Those are kept before all others. Then the targets take turns, each giving its fullest rows
    first, so that neither a busy target nor a thin run can crowd out the rest. Emulated rows, and
    then compile-only ones, get the room that is left over.
    """
    answers = [each.answer.pool.rows for each in advice if each.answer]
    leading = {row: turn for own in answers for turn, row in enumerate(own)}
    queue = {}
    for own in group_by_target(rows).values():
        for turn, row in enumerate(sorted(own, key=lambda row: row.fullness, reverse=True)):
            tier = 0 if row.place.has_whole_set else 1 if row.place.computes else 2
            queue[row] = (-1, leading[row]) if row in leading else (tier, turn)
    kept = set(sorted(rows, key=queue.__getitem__)[:most])
    return sorted((row for row in rows if row in kept), key=lambda row: leading.get(row, len(rows)))


def recent_measurements(measurements: Sequence[Measurement], most: int) -> list[Measurement]:
    """Return the `most` newest measurements, in the order in which they were given."""
    positions = range(len(measurements))
    oldest_first = sorted(positions, key=lambda position: recency(measurements[position].stored))
    return [measurements[position] for position in sorted(oldest_first[-most:])]
