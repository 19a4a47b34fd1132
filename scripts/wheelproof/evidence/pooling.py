"""Bring together all the evidence about one set, whatever its records are called."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from wheelproof.evidence.danger import standing_harms
from wheelproof.evidence.machines import count_others
from wheelproof.evidence.matching import has_the_wheels, holds_for, plugin_of
from wheelproof.evidence.results import Observation
from wheelproof.evidence.rows import Row, summarise_together
from wheelproof.evidence.summary import StageSummary
from wheelproof.evidence.targets import target_of
from wheelproof.records.places import Place
from wheelproof.sets.definition import definition_of, is_same_definition
from wheelproof.sets.model import WheelSet
from wheelproof.stages import INSTALL


@dataclass(eq=False)
class Pool:
    """The evidence about one definition of a set."""

    wheel_set: WheelSet
    has_session: bool
    """`wheel_set` is from a session file. If not, it is a record's, and nothing to paste."""
    own_rows: list[Row]
    plugin_rows: list[Row] = field(default_factory=list)
    """Other sets' emulated and compiled rows that tested its plugin."""
    borrowed: dict[Observation, Row] = field(default_factory=dict)
    """Failures of other sets, installed whole, that it must have too: the faults of its wheels,
    and its plugin's lack of kernels."""
    is_variant: bool = False
    """It has the name of a session file that defines another set."""

    @cached_property
    def rows(self) -> list[Row]:
        rows = [*self.own_rows, *self.plugin_rows]
        return sorted(rows, key=lambda row: row.fullness, reverse=True)

    @cached_property
    def stages(self) -> dict[str, StageSummary]:
        """The results that count for or against it. Of an emulator's, only failures do."""
        ran = [row for row in self.own_rows if row.place.has_whole_set]
        failures = [each for each in self._failures_elsewhere if not each.is_suspicion]
        if len(ran) == 1 and not failures:
            return ran[0].stages
        return summarise_together(ran, failures)

    @cached_property
    def suspicions(self) -> dict[str, Observation]:
        hits = (each for each in self._failures_elsewhere if each.is_suspicion)
        failing = {name for name, stage in self.stages.items() if stage.failing}
        return {each.stage.name: each for each in hits if each.stage.name not in failing}

    @cached_property
    def working(self) -> dict[str, StageSummary]:
        """The stages that work, each as it is summed up in the place that shows most."""
        working = {name: stage for name, stage in self.stages.items() if stage.works}
        for row in (row for row in self.rows if not row.place.has_whole_set):
            for name, stage in row.stages.items():
                is_news = not (name in working or name in self.stages or name in self.suspicions)
                if is_news and not stage.failing and self.holds(name, row):
                    working[name] = stage
        return working

    @property
    def machines(self) -> int:
        rows = (row for row in self.own_rows if row.place.has_whole_set)
        return count_others({run.machine for row in rows for run in row.runs})

    @property
    def defects_row(self) -> Row | None:
        rows = [row for row in self.rows if row.defects and row.place.computes]
        return max(rows, key=lambda row: (row.place.proves, len(row.defects)), default=None)

    def holds(self, stage: str, row: Row) -> bool:
        return row not in self.plugin_rows or holds_for(stage, row.record, self.wheel_set)

    def stages_run_in(self, place: Place) -> set[str]:
        """Only this suite's own results count, and installing does not."""
        rows = [row for row in self.rows if row.place is place and not row.record.is_reported]
        return {name for row in rows for name in row.stages if self.holds(name, row)} - {INSTALL}

    def row_of(self, result: Observation) -> Row:
        if result in self.borrowed:
            return self.borrowed[result]
        return next(row for row in self.rows if row.records_of([result]))

    @cached_property
    def _failures_elsewhere(self) -> list[Observation]:
        """Newer results replace none of these: what a compiler makes of a program is fixed."""
        failures = list(self.borrowed)
        for row in (row for row in self.rows if not row.place.has_whole_set):
            standing = [
                each for each in row.failed_runs if not (each.works or each in row.overruled)
            ]
            if row in self.plugin_rows:
                standing = [each for each in standing if each.is_the_plugins]
            failures += [each for each in standing if self.holds(each.stage.name, row)]
        return failures


def pools_for(target: str, rows: Iterable[Row], sets: Sequence[WheelSet]) -> list[Pool]:
    """Return a pool for each of a target's session files, and for each other definition tested.

    Give the rows of all targets: a GPU that is passed off as another runs the other's code.
    """
    sessions = {each.name: each for each in sets if target_of(each) == target}
    definitions = {name: definition_of(each) for name, each in sessions.items()}
    by_definition = defaultdict(list)
    by_plugin: dict[object, list[Row]] = defaultdict(list)
    for row in (row for row in rows if row.counts_for_its_set):
        if row.target == target:
            is_a_sessions = row.name in sessions and has_definition(row, sessions[row.name])
            by_definition[definitions[row.name] if is_a_sessions else row.definition].append(row)
        if row.plugin:
            by_plugin[row.plugin].append(row)

    faulting = [own for own in by_definition.values() if any(map(_device_faults, own))]
    pools = []
    for name, session in sessions.items():
        own = by_definition.get(definitions[name], [])
        faults = _borrowed_faults(session, own, faulting)
        pools.append(Pool(session, True, own, borrowed=faults))
    for definition in by_definition.keys() - definitions.values():
        own = by_definition[definition]
        recorded = max(own, key=lambda row: row.fullness).record.set
        pools.append(Pool(recorded, False, own, is_variant=recorded.name in sessions))
    for pool in pools:
        plugin = plugin_of(pool.wheel_set) if pool.has_session else pool.own_rows[0].plugin
        own_rows = set(pool.own_rows)
        for row in (row for row in by_plugin.get(plugin, []) if row not in own_rows):
            if row.place.has_whole_set:
                pool.borrowed |= {each: row for each in row.failing if each.lacks_kernels}
            else:
                pool.plugin_rows.append(row)
    return pools


def pool_of(row: Row, pools: list[Pool]) -> Pool | None:
    if row.counts_for_its_set:
        own = [pool for pool in pools if row in pool.own_rows]
    else:
        own = [pool for pool in pools if pool.has_session and has_definition(row, pool.wheel_set)]
    return max(own, key=lambda pool: pool.wheel_set.name == row.name, default=None)


def has_definition(row: Row, session: WheelSet) -> bool:
    if row.definition == definition_of(session):
        return True
    # A flag may have changed the very value that redaction hides.
    return not row.record.set_variant and is_same_definition(session, row.record.set)


def _device_faults(row: Row) -> list[Observation]:
    return [each for each in row.failing if each.stage.faulted] if row.place.proves else []


def _borrowed_faults(
    session: WheelSet, own: list[Row], faulting: list[list[Row]]
) -> dict[Observation, Row]:
    """Return other sets' faults with the same wheels, so that adding a package clears none."""
    others = []
    for rows in (rows for rows in faulting if rows is not own):
        record = rows[0].record
        if record.set.env.items() <= session.env.items() and has_the_wheels(session, record):
            others += rows
    if not others:
        return {}
    records = [run.stored for row in [*own, *others] for run in row.runs]
    stages = {harm.stage.name for harm in standing_harms(session, records)}
    return {
        each: row for row in others for each in _device_faults(row) if each.stage.name in stages
    }
