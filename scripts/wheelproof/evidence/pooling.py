"""Bring together all the evidence about one definition of a set, whatever its records call it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from wheelproof.evidence.prospects import standing_failures
from wheelproof.evidence.rows import Row
from wheelproof.sets.definition import definition_of, is_same_definition
from wheelproof.sets.model import WheelSet


@dataclass
class Pool:
    """The rows of one definition, and the session files that have it: usually one, or none."""

    sessions: list[WheelSet] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)

    @cached_property
    def judged_rows(self) -> list[Row]:
        """The rows, with each compiled or emulated one cut down to its failures that stand.

        So no pass of theirs can sway which set is the best, or which are to be avoided.
        """
        ran = [row for row in self.rows if row.place.has_whole_set]
        judged = list(ran)
        for row in self.rows:
            if not row.place.has_whole_set and (failures := standing_failures(row, ran)):
                judged.append(failures)
        return judged

    @property
    def session(self) -> WheelSet | None:
        """The session file to name: of copies, one that is preferred, or that records name."""
        named = {row.name for row in self.rows}
        return max(
            self.sessions, key=lambda each: (each.preferred, each.name in named), default=None
        )


def pools_of(rows: Iterable[Row], sets: Sequence[WheelSet]) -> list[Pool]:
    """Return a pool for each definition among these rows and sets.

    A run that was cut short, or that used another kind of GPU, is left out.
    """
    pools: dict[str, Pool] = defaultdict(Pool)
    by_name = {}
    for wheel_set in sets:
        pool = pools[definition_of(wheel_set)]
        pool.sessions.append(wheel_set)
        by_name[wheel_set.name] = wheel_set, pool
    for row in rows:
        if not row.counts_for_its_set:
            continue
        if row.name in by_name and has_definition(row, by_name[row.name][0]):
            by_name[row.name][1].rows.append(row)
        else:
            pools[row.definition].rows.append(row)
    return list(pools.values())


def has_definition(row: Row, session: WheelSet) -> bool:
    """Say whether a row is evidence about the set that a session file defines."""
    if row.definition == definition_of(session):
        return True
    # A flag may have changed the very value that redaction hides.
    return not row.record.set_variant and is_same_definition(session, row.record.set)
