"""Choose what to show when a page has no room for all of the evidence."""

from collections.abc import Sequence

from wheelproof.report.advice import Recommendation
from wheelproof.report.rows import Matrix, Measurement, Row, recency


def shortlist(matrix: Matrix, advice: dict[str, Recommendation], most: int) -> list[Row]:
    """Return up to `most` rows, in the matrix's order.

    The targets take turns, each giving its recommended row first and then its newest ones, so that
    a busy target cannot crowd out the others.
    """
    queue = []
    for position, (target, rows) in enumerate(matrix.by_target().items()):
        in_order = sorted(rows, key=lambda row: recency(row.newest), reverse=True)
        if best := advice[target].best:
            in_order = [best.row] + [row for row in in_order if row is not best.row]
        for turn, row in enumerate(in_order):
            queue.append((turn, position, row.key))
    kept = {key for _, _, key in sorted(queue)[:most]}
    return [row for row in matrix.rows if row.key in kept]


def recent_measurements(measurements: Sequence[Measurement], most: int) -> list[Measurement]:
    """Return the `most` newest measurements, in the order in which they were given."""
    positions = range(len(measurements))
    oldest_first = sorted(positions, key=lambda position: recency(measurements[position].stored))
    return [measurements[position] for position in sorted(oldest_first[-most:])]
