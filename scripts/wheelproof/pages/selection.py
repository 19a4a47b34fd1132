"""Choose what to show when a page has no room for all of the evidence."""

from collections import Counter
from collections.abc import Sequence

from wheelproof.evidence.advice import Recommendation
from wheelproof.evidence.rows import Matrix, Measurement, Row, RowKey, group_by_target, recency


def shortlist(matrix: Matrix, advice: dict[str, Recommendation], most: int) -> list[Row]:
    """Return up to `most` rows, in the matrix's order but with each target's recommended row first.

    The targets take turns, each giving its recommended row first and then its newest ones, so that
    a busy target cannot crowd out the others. Emulated rows, and then compile-only ones, get the
    room that is left over, failures first.
    """
    queue = []
    for position, (target, rows) in enumerate(matrix.by_target().items()):
        in_order = sorted(rows, key=lambda row: recency(row.newest), reverse=True)
        if best := advice[target].best:
            in_order = [best.row] + [row for row in in_order if row.key != best.row.key]
        turns: Counter[tuple[bool, ...]] = Counter()
        for row in in_order:
            tier = _tier(row)
            queue.append((tier, turns[tier], position, row.key))
            turns[tier] += 1
    kept = {key for _, _, _, key in sorted(queue)[:most]}
    recommended = recommended_keys(advice)
    shown = []
    for rows in group_by_target(row for row in matrix.rows if row.key in kept).values():
        shown += sorted(rows, key=lambda row: row.key not in recommended)
    return shown


def _tier(row: Row) -> tuple[bool, ...]:
    if row.place.has_whole_set:
        return (False,)
    return True, not row.place.computes, not row.all_failures


def recommended_keys(advice: dict[str, Recommendation]) -> set[RowKey]:
    """Return the key of each target's recommended row."""
    return {found.best.row.key for found in advice.values() if found.best}


def recent_measurements(measurements: Sequence[Measurement], most: int) -> list[Measurement]:
    """Return the `most` newest measurements, in the order in which they were given."""
    positions = range(len(measurements))
    oldest_first = sorted(positions, key=lambda position: recency(measurements[position].stored))
    return [measurements[position] for position in sorted(oldest_first[-most:])]
