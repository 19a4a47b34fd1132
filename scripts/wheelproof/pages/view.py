"""All that README.md, MATRIX.md and the site show. They only lay it out."""

from collections import defaultdict
from collections.abc import Sequence

from wheelproof.evidence.advice import Recommendation, recommend
from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.matrix import Matrix
from wheelproof.evidence.needs import TRAINING, needs_of, training_stages
from wheelproof.evidence.pooling import pool_of
from wheelproof.evidence.rows import Row, group_by_target
from wheelproof.evidence.summary import Standing
from wheelproof.evidence.targets import target_of, target_order
from wheelproof.host.coverage import why_no_set
from wheelproof.host.hardware import hardware
from wheelproof.host.model import Host
from wheelproof.pages.answer import Answer, SetView
from wheelproof.pages.cautions import cautions_for
from wheelproof.pages.rows import MAX_LABELS, RowView, in_column_order
from wheelproof.pages.throughput import benchmarks
from wheelproof.pages.words import listed
from wheelproof.records.model import Record
from wheelproof.sets.model import WheelSet
from wheelproof.text import first_few, one_line

_MAX_LISTED = 8


class View:
    """A section for each target that has a row, a benchmark, a set or a card's name."""

    def __init__(self, matrix: Matrix, sets: Sequence[WheelSet], most_rows: int, most_figures: int):
        rows = group_by_target(matrix.rows)
        targets = {*rows, *hardware().cards, *map(target_of, sets)}
        targets.update(target_of(stored.record.set) for _, stored in matrix.measurements)
        ordered = sorted(targets, key=target_order)
        advice = {target: recommend(target, matrix.rows, sets) for target in ordered}

        sharing = _sets_sharing_rows(list(advice.values()))
        shown = _shortlist(matrix.rows, list(advice.values()), most_rows)
        entries = defaultdict(list)
        for row in shown:
            entries[row.target].append(JudgedRow(row, advice[row.target], sharing[row]))

        self.sections = [Section(advice[t], rows[t], entries[t], sets) for t in ordered]
        self.benchmarks = benchmarks(matrix.measurements, most_figures)
        self.anchors = {row.anchor for row in shown}
        """Those of the rows that are shown, which alone can be linked."""


class JudgedRow(RowView):
    """A row, with what the advice makes of its set."""

    def __init__(self, row: Row, advice: Recommendation, speaks_for: list[str]) -> None:
        super().__init__(row)
        offered, avoided = _verdicts_on(row, advice)
        instead = _instead_of(avoided, advice) if avoided else None
        self.is_recommended = advice.best is not None and advice.best.row is row
        self.offered = SetView(offered) if offered else None
        self.cautions = cautions_for(offered, advice) if offered else []
        self.avoided = SetView(avoided) if avoided else None
        self.only_for_training = avoided is not None and avoided.needs == TRAINING
        self.instead = SetView(instead) if instead else None
        self.speaks_for = speaks_for
        """The other sets with its plugin."""

        if not (offered or (avoided and avoided.session)):
            self.notes.append(_without_commands(row.record))
        if others := first_few(speaks_for, MAX_LABELS):
            self.notes.append(f"It also speaks for sets with the same plugin: {others}.")


class Section:
    """One target: its answer, and those of its `rows` that there is room for."""

    def __init__(
        self,
        advice: Recommendation,
        rows: list[Row],
        entries: list[JudgedRow],
        sets: Sequence[WheelSet],
    ) -> None:
        self.answer = Answer(advice, _MAX_LISTED)
        self.entries, self.hidden = entries, len(rows) - len(entries)
        self.columns = in_column_order(group for entry in entries for group in entry.columns)
        self.card_names = hardware().cards.get(advice.target, [])
        self.without_a_set = _without_a_set(advice.target, sets)
        self.has_run = any(row.place.computes or row.place.has_whole_set for row in rows)
        """Whether any row says more than that a set compiles."""
        common_name = hardware().common.get(advice.target) if advice.answer else None
        is_proven = any(row.place.proves for row in rows)
        self.common_name = common_name or (self.answer.title if is_proven else None)
        """What the README calls it, if it is a common GPU or a device has run some set on it."""


def _shortlist(rows: list[Row], advice: list[Recommendation], most: int) -> list[Row]:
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


def _sets_sharing_rows(advice: list[Recommendation]) -> dict[Row, list[str]]:
    """Return, for each row, the names of the other sets that have its plugin."""
    sharing = defaultdict(list)
    for pool in (pool for each in advice for pool in each.pools if pool.has_session):
        for row in pool.plugin_rows:
            sharing[row].append(pool.wheel_set.name)
    return sharing


def _verdicts_on(row: Row, advice: Recommendation) -> tuple[Assessment | None, Assessment | None]:
    """Return the row's set if it can be offered, and if it is to be avoided for some use."""
    pool = pool_of(row, advice.pools)
    if pool is None:
        return None, None
    found = Assessment(pool, needs_of(pool.wheel_set.framework))
    if found.standing == Standing.BROKEN:
        return None, found
    to_train = Assessment(pool, TRAINING)
    fails_to_train = training_stages(found.framework) and to_train.standing == Standing.BROKEN
    return found if found.session else None, to_train if fails_to_train else None


def _instead_of(avoided: Assessment, advice: Recommendation) -> Assessment | None:
    """Return the answer to the very needs for which a set is to be avoided."""
    return (advice if avoided.needs == advice.needs else advice.for_needs(avoided.needs)).answer


def _without_a_set(target: str, sets: Sequence[WheelSet]) -> str:
    """Say what to do if the answer names no set."""
    own = [each for each in sets if target_of(each) == target]
    if error := why_no_set(Host(system="Linux"), target, own or sets):
        return f"{error.problem[0].upper()}{error.problem[1:]}. {error.remedy}"
    return "No set is left to try: `wheelproof new-session` starts one."


def _without_commands(record: Record) -> str:
    """Say why a page gives no commands for a record's set, and which versions the set held."""
    if record.existing_environment:
        reason = "This ran in an existing environment, so there are no commands to install it."
    else:
        reason = "No session file defines the set as it ran, so there are no commands for it."
    pins = [f"{name} {version}" for name, version in record.set.pins.items() if version]
    return f"{reason} It held {one_line(listed(*pins))}." if pins else reason
