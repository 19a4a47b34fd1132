"""All that README.md, MATRIX.md and the site show. They only lay it out."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from wheelproof.evidence.advice import Recommendation, recommend
from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.matrix import Matrix
from wheelproof.evidence.needs import TRAINING, needs_of, training_stages
from wheelproof.evidence.pooling import pool_of
from wheelproof.evidence.rows import Row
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
from wheelproof.sets.model import WheelSet
from wheelproof.text import first_few, one_line


class View:
    """A section for each target that has a row, a benchmark, a set or a card's name."""

    def __init__(self, matrix: Matrix, sets: Sequence[WheelSet], most_rows: int, most_figures: int):
        rows = defaultdict(list)
        for row in matrix.rows:
            rows[row.target].append(row)
        targets = {*rows, *hardware().cards, *map(target_of, sets)}
        targets.update(target_of(stored.record.set) for _, stored in matrix.measurements)
        ordered = sorted(targets, key=target_order)
        advice = {target: recommend(target, matrix.rows, sets) for target in ordered}

        sharing = defaultdict(list)
        for pool in (pool for each in advice.values() for pool in each.pools if pool.has_session):
            for row in pool.plugin_rows:
                sharing[row].append(pool.wheel_set.name)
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
        instead = advice.answer if avoided else None
        if avoided and avoided.needs != advice.needs:
            instead = advice.for_needs(avoided.needs).answer
        self.is_recommended = advice.best is not None and advice.best.row is row
        self.offered = SetView(offered) if offered else None
        self.cautions = cautions_for(offered, advice) if offered else []
        self.avoided = SetView(avoided) if avoided else None
        self.only_for_training = avoided is not None and avoided.needs == TRAINING
        self.instead = SetView(instead) if instead else None
        self.speaks_for = speaks_for

        if not (offered or (avoided and avoided.session)):
            note = "No session file defines the set as it ran, so there are no commands for it."
            pins = [f"{name} {version}" for name, version in row.record.set.pins.items() if version]
            self.notes.append(f"{note} It held {one_line(listed(*pins))}." if pins else note)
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
        self.answer = Answer(advice, most=8)
        self.entries, self.hidden = entries, len(rows) - len(entries)
        self.columns = in_column_order(group for entry in entries for group in entry.columns)
        self.card_names = hardware().cards.get(advice.target, [])
        self.without_a_set = _without_a_set(advice.target, sets)
        self.has_run = any(row.place.computes or row.place.has_whole_set for row in rows)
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
    turns: Counter[str] = Counter()
    for row in sorted(rows, key=lambda row: row.fullness, reverse=True):
        tier = 0 if row.place.has_whole_set else 1 if row.place.computes else 2
        queue[row] = (-1, leading[row]) if row in leading else (tier, turns[row.target])
        turns[row.target] += 1
    kept = set(sorted(rows, key=queue.__getitem__)[:most])
    return sorted((row for row in rows if row in kept), key=lambda row: leading.get(row, len(rows)))


def _verdicts_on(row: Row, advice: Recommendation) -> tuple[Assessment | None, Assessment | None]:
    """Return the row's set if it can be offered, and if it is to be avoided for some use."""
    pool = pool_of(row, advice.pools)
    if pool is None:
        return None, None
    judged = Assessment(pool, needs_of(pool.wheel_set.framework))
    if judged.standing == Standing.BROKEN:
        return None, judged
    to_train = Assessment(pool, TRAINING)
    fails_to_train = training_stages(judged.framework) and to_train.standing == Standing.BROKEN
    return judged if judged.session else None, to_train if fails_to_train else None


def _without_a_set(target: str, sets: Sequence[WheelSet]) -> str:
    own = [each for each in sets if target_of(each) == target]
    if error := why_no_set(Host(system="Linux"), target, own or sets):
        return f"{error.problem[0].upper()}{error.problem[1:]}. {error.remedy}"
    return "No set is left to try: `wheelproof new-session` starts one."
