"""All that README.md, MATRIX.md and the site show, as plain values."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from wheelproof.evidence.advice import Recommendation, recommend
from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.matrix import Matrix
from wheelproof.evidence.needs import needs_of, parse_needs, training_stages
from wheelproof.evidence.pooling import Pool, has_definition
from wheelproof.evidence.rows import Row, group_by_target
from wheelproof.evidence.summary import Standing
from wheelproof.evidence.targets import target_of, target_order
from wheelproof.host.coverage import why_no_set
from wheelproof.host.hardware import hardware
from wheelproof.host.model import Host
from wheelproof.pages.answer import TRAINING, Answer, SetView, answer_from, set_view
from wheelproof.pages.cautions import Caution, cautions_for
from wheelproof.pages.cells import in_column_order
from wheelproof.pages.row_view import RowView, row_view
from wheelproof.pages.selection import shortlist
from wheelproof.pages.throughput import Benchmark, benchmarks
from wheelproof.pages.words import some_labels, without_commands
from wheelproof.sets.model import WheelSet

_MAX_LISTED = 8


@dataclass(frozen=True, kw_only=True)
class JudgedRow:
    """A row, with what the advice makes of its set."""

    row: RowView
    is_recommended: bool
    avoided: SetView | None
    only_for_training: bool
    instead: SetView | None
    offered: SetView | None
    cautions: list[Caution]
    speaks_for: list[str]
    """The other sets with its plugin."""
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class Section:
    """One target."""

    answer: Answer
    common_name: str | None
    """What the README calls it, if it is a common GPU or a device has run some set on it."""
    card_names: list[str]
    without_a_set: str
    """What to do if the answer names none."""
    columns: list[str]
    entries: list[JudgedRow]
    hidden: int
    has_run: bool
    """Whether any row says more than that a set compiles."""


@dataclass(frozen=True)
class View:
    sections: list[Section]
    benchmarks: list[Benchmark]

    @property
    def anchors(self) -> set[str]:
        """Those of the rows that are shown, which alone can be linked."""
        return {entry.row.anchor for section in self.sections for entry in section.entries}


def view_of(matrix: Matrix, sets: Sequence[WheelSet], most_rows: int, most_figures: int) -> View:
    """Return a section for each target that has a row, a benchmark, a set or a card's name."""
    rows = group_by_target(matrix.rows)
    targets = {*rows, *hardware().cards, *map(target_of, sets)}
    targets.update(target_of(stored.record.set) for _, stored in matrix.measurements)
    advice = [recommend(each, matrix.rows, sets) for each in sorted(targets, key=target_order)]
    shown = group_by_target(shortlist(matrix.rows, advice, most_rows))
    sharing: dict[Row, list[str]] = defaultdict(list)
    for pool in (pool for each in advice for pool in each.pools if pool.has_session):
        for row in pool.plugin_rows:
            sharing[row].append(pool.wheel_set.name)
    sections = [_section(each, rows, shown, sharing, sets) for each in advice]
    return View(sections, benchmarks(matrix.measurements, most_figures))


def _section(
    advice: Recommendation,
    all_rows: dict[str, list[Row]],
    all_shown: dict[str, list[Row]],
    sharing: dict[Row, list[str]],
    sets: Sequence[WheelSet],
) -> Section:
    rows, shown = all_rows[advice.target], all_shown[advice.target]
    answer = answer_from(advice, _MAX_LISTED)
    entries = [_entry(row, advice, sharing[row]) for row in shown]
    common_name = hardware().common.get(advice.target) if answer.pick else None
    is_proven = any(row.place.proves for row in rows)
    return Section(
        answer=answer,
        common_name=common_name or (answer.title if is_proven else None),
        card_names=hardware().cards.get(advice.target, []),
        without_a_set=_without_a_set(advice.target, sets),
        columns=in_column_order(group for entry in entries for group in entry.row.columns),
        entries=entries,
        hidden=len(rows) - len(shown),
        has_run=any(row.place.computes or row.place.has_whole_set for row in rows),
    )


def _entry(row: Row, advice: Recommendation, speaks_for: list[str]) -> JudgedRow:
    offered, avoided = _verdicts_on(_pool_of(row, advice.pools))
    notes = [] if offered or (avoided and avoided.session) else [without_commands(row.record)]
    if speaks_for:
        notes.append(f"It also speaks for sets with the same plugin: {some_labels(speaks_for)}.")
    return JudgedRow(
        row=row_view(row),
        is_recommended=advice.best is not None and advice.best.row is row,
        avoided=set_view(avoided) if avoided else None,
        only_for_training=avoided is not None and avoided.needs == parse_needs([TRAINING]),
        instead=_instead_of(avoided, advice) if avoided else None,
        offered=set_view(offered) if offered else None,
        cautions=cautions_for(offered, advice) if offered else [],
        speaks_for=speaks_for,
        notes=notes,
    )


def _instead_of(avoided: Assessment, advice: Recommendation) -> SetView | None:
    """Return the answer to the very needs for which a set is to be avoided."""
    found = (advice if avoided.needs == advice.needs else advice.for_needs(avoided.needs)).answer
    return set_view(found) if found else None


def _verdicts_on(pool: Pool | None) -> tuple[Assessment | None, Assessment | None]:
    """Return the set if it can be offered, and the set if it is to be avoided for some use."""
    if pool is None:
        return None, None
    found = Assessment(pool, needs_of(pool.wheel_set.framework))
    if found.standing == Standing.BROKEN:
        return None, found
    to_train = Assessment(pool, parse_needs([TRAINING]))
    fails_to_train = training_stages(found.framework) and to_train.standing == Standing.BROKEN
    return found if found.session else None, to_train if fails_to_train else None


def _pool_of(row: Row, pools: list[Pool]) -> Pool | None:
    """Return the pool of a row's set: of several session files, the one with the row's name."""
    if row.counts_for_its_set:
        own = [pool for pool in pools if row in pool.own_rows]
    else:
        own = [pool for pool in pools if pool.has_session and has_definition(row, pool.wheel_set)]
    return max(own, key=lambda pool: pool.wheel_set.name == row.name, default=None)


def _without_a_set(target: str, sets: Sequence[WheelSet]) -> str:
    own = [each for each in sets if target_of(each) == target]
    if error := why_no_set(Host(system="Linux"), target, own or sets):
        return f"{error.problem[0].upper()}{error.problem[1:]}. {error.remedy}"
    return "No set is left to try: `wheelproof new-session` starts one."
