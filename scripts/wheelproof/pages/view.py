"""All that README.md, MATRIX.md and the site show, as plain values."""

from collections.abc import Sequence
from dataclasses import dataclass

from wheelproof.evidence.advice import Recommendation, recommend
from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.matrix import Matrix
from wheelproof.evidence.needs import needs_of
from wheelproof.evidence.pooling import Pool, has_definition
from wheelproof.evidence.rows import Row, group_by_target
from wheelproof.evidence.summary import Standing
from wheelproof.evidence.targets import target_of, target_order
from wheelproof.host.coverage import why_no_set
from wheelproof.host.hardware import hardware
from wheelproof.host.model import Host
from wheelproof.pages.answer import Answer, SetView, answer_from, set_view
from wheelproof.pages.cautions import Caution, cautions_for
from wheelproof.pages.cells import in_column_order
from wheelproof.pages.row_view import RowView, row_view
from wheelproof.pages.selection import shortlist
from wheelproof.pages.throughput import Benchmark, benchmarks
from wheelproof.pages.words import some_labels, without_commands
from wheelproof.sets.model import WheelSet

_MAX_LISTED = 8


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A row, with what the advice makes of its set."""

    row: RowView
    is_recommended: bool
    avoided: SetView | None
    offered: SetView | None
    cautions: list[Caution]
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
    entries: list[Entry]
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
    sections = [_section(each, rows[each.target], shown[each.target], sets) for each in advice]
    return View(sections, benchmarks(matrix.measurements, most_figures))


def _section(
    advice: Recommendation, rows: list[Row], shown: list[Row], sets: Sequence[WheelSet]
) -> Section:
    answer = answer_from(advice, _MAX_LISTED)
    entries = [_entry(row, advice) for row in shown]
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


def _entry(row: Row, advice: Recommendation) -> Entry:
    pool = _pool_of(row, advice.pools)
    found = Assessment(pool, needs_of(pool.wheel_set.framework)) if pool else None
    avoided = found if found and found.standing == Standing.BROKEN else None
    offered = found if found and found.session and not avoided else None
    notes = [] if found and found.session else [without_commands(row.record)]
    sharing = [each for each in advice.pools if each.has_session and row in each.plugin_rows]
    if names := [each.wheel_set.name for each in sharing]:
        notes.append(f"It also speaks for the sets with the same plugin: {some_labels(names)}.")
    return Entry(
        row=row_view(row),
        is_recommended=advice.best is not None and advice.best.row is row,
        avoided=set_view(avoided) if avoided else None,
        offered=set_view(offered) if offered else None,
        cautions=cautions_for(offered, advice.target, advice.pools) if offered else [],
        notes=notes,
    )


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
