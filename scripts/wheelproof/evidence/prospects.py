"""What compiled and emulated results say: which failures stand, and which sets look promising."""

from collections.abc import Sequence
from dataclasses import dataclass

from wheelproof.evidence.rows import REAL, Result, Row, natural, recency
from wheelproof.pages.words import stated_conditions
from wheelproof.records.model import Record
from wheelproof.records.places import PLACES, Place
from wheelproof.sets.model import WheelSet
from wheelproof.stages import INSTALL, LOAD, role_of
from wheelproof.text import count


def standing_failures(unproven: Row, rows: Sequence[Row]) -> Row | None:
    """Return a row of just those compiled or emulated failures that no GPU has overruled.

    `rows` holds rows of the same definition. A failure that a workaround cures is left out, since
    it would vote as a pass.
    """
    standing = None
    for failure in sorted(unproven.all_failures, key=lambda result: recency(result.stored)):
        if failure.stage.cures or _was_temporary(failure, unproven):
            continue
        if not any(_passes_on_a_gpu(row, failure) for row in rows):
            standing = standing or Row(unproven.key, failure.stored)
            standing.add(failure.stored, [failure.stage], failure.machine)
    return standing


def _was_temporary(failure: Result, row: Row) -> bool:
    """Say whether a timeout has been followed by a pass.

    What a compiler makes of a program does not change, but a machine's speed does.
    """
    if failure.stage.status in ("fail", "fault"):
        return False
    for result in row.results_of(failure.stage.name):
        if result.stage.status == "ok" and recency(result.stored) > recency(failure.stored):
            return True
    return False


def _passes_on_a_gpu(row: Row, failure: Result) -> bool:
    """Say whether `row` shows a GPU passing the very versions and stage that failed without one."""
    record, stage = failure.stored.record, failure.stage.name
    works = any(each.stage.status == "ok" or each.stage.cures for each in row.results_of(stage))
    if not (row.place.proves and works):
        return False
    if _has_other_versions(row.record, record):
        return False
    if stage == INSTALL:  # Wheels can vanish from an index.
        return recency(row.newest) > recency(failure.stored)
    for condition in role_of(stage).conditions:
        was_real = stated_conditions(failure.stage).get(condition, REAL) == REAL
        if was_real and not row.was_real(stage, condition):
            return False
    return True


def _has_other_versions(a: Record, b: Record) -> bool:
    """Say whether two records of a set differ in a package that it names, as unpinned ones can."""
    named = a.set.pins
    in_a = {package.name: package.version for package in a.packages if package.name in named}
    return any(in_a.get(package.name, package.version) != package.version for package in b.packages)


@dataclass(frozen=True)
class Prospect:
    """A set, and the stages that pass and fail with it in each place that has only its plugin."""

    wheel_set: WheelSet
    passing: dict[Place, set[str]]
    failing: dict[Place, set[str]]

    @property
    def computed(self) -> set[str]:
        """The stages that gave the right values, if none went wrong where values are computed."""
        if any(place.computes for place in self.failing):
            return set()
        passed = [name for place in self.passing if place.computes for name in self.passing[place]]
        return {name for name in passed if role_of(name).group != LOAD}

    def rank(self, needed: Sequence[str]) -> tuple[object, ...]:
        """Return a sort key by which the more promising set is the greater."""
        workload = self.wheel_set.framework.workload_stage
        passing = set().union(*self.passing.values()).difference(*self.failing.values())
        return (
            bool(self.computed),
            len(self.computed.intersection(needed)),
            workload in self.computed,
            len(passing.intersection(needed)),
            not self.failing,
            bool(passing),
            workload in passing,
            self.wheel_set.preferred,
            not self.wheel_set.is_moving,
            natural(self.wheel_set.name),
        )

    @property
    def reason(self) -> str:
        """What is known of the set: what passes in the place that shows most, and what fails."""
        phrases = []
        known = [place for place in PLACES if place in self.passing or place in self.failing]
        if known and known[0] not in self.failing:
            phrases.append(self._what_passes(known[0]))
        for place in known:
            if place in self.failing:
                phrases.append(place.fails.format(stages=", ".join(sorted(self.failing[place]))))
        return "; ".join(phrases) or "untested"

    def _what_passes(self, place: Place) -> str:
        stages = count(len(self.passing[place]), "stage")
        if (workload := self.wheel_set.framework.workload_stage) in self.passing[place]:
            stages += f", including {workload},"
        return f"{place.passes} {stages} {place.qualifier or 'with no GPU'}"


def prospect_of(wheel_set: WheelSet, rows: Sequence[Row]) -> Prospect:
    """Return what the compiled and the emulated rows among a set's own rows say of it."""
    passing: dict[Place, set[str]] = {}
    failing: dict[Place, set[str]] = {}
    for row in rows:
        if row.place.has_whole_set:
            continue
        for stage in row.results:
            if all(failure.stage.cures for failure in row.failures(stage)):
                passing.setdefault(row.place, set()).add(stage)
        if failures := standing_failures(row, rows):
            failing.setdefault(row.place, set()).update(failures.results)
    return Prospect(wheel_set, passing, failing)
