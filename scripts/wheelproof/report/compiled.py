"""What compile-only results say: which failures stand, and which sets look promising."""

from collections.abc import Sequence
from dataclasses import dataclass

from wheelproof.records.model import Record
from wheelproof.report.rows import REAL, Result, Row, natural, recency
from wheelproof.report.words import stated_conditions
from wheelproof.sets.model import WheelSet
from wheelproof.stages import INSTALL, role_of
from wheelproof.text import count


def standing_failures(compiled: Row, rows: Sequence[Row]) -> Row | None:
    """Return a row of just those compile-only failures that no pass on a GPU has overruled.

    `rows` holds rows of the same definition.
    """
    standing = None
    for failure in sorted(compiled.all_failures, key=lambda result: recency(result.stored)):
        if _was_temporary(failure, compiled):
            continue
        if not any(_passes_on_a_gpu(row, failure) for row in rows):
            standing = standing or Row(compiled.key, failure.stored)
            standing.add(failure.stored, [failure.stage])
    return standing


def _was_temporary(failure: Result, compiled: Row) -> bool:
    """Say whether a timeout has been followed by a pass.

    What a compiler makes of a program does not change, but a machine's speed does.
    """
    if failure.stage.status == "fail":
        return False
    for result in compiled.results_of(failure.stage.name):
        if result.stage.status == "ok" and recency(result.stored) > recency(failure.stored):
            return True
    return False


def _passes_on_a_gpu(row: Row, failure: Result) -> bool:
    """Say whether `row` shows a GPU passing the very versions and stage that failed to compile."""
    record, stage = failure.stored.record, failure.stage.name
    if not row.place.proves or not row.passes(stage):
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
    """A set that no GPU speaks for, and the stages that do and do not compile with it."""

    wheel_set: WheelSet
    compiling: set[str]
    failing: set[str]

    def rank(self, needed: Sequence[str]) -> tuple[object, ...]:
        """Return a sort key by which the more promising set is the greater."""
        return (
            len(self.compiling.intersection(needed)),
            not self.failing,
            bool(self.compiling),
            self.wheel_set.framework.workload_stage in self.compiling,
            self.wheel_set.preferred,
            not self.wheel_set.is_moving,
            natural(self.wheel_set.name),
        )

    @property
    def reason(self) -> str:
        """What is known of the set, in a few words."""
        if self.failing:
            return f"fails {', '.join(sorted(self.failing))} when compiled with no GPU"
        if not self.compiling:
            return "untested"
        stages = count(len(self.compiling), "stage")
        if (workload := self.wheel_set.framework.workload_stage) in self.compiling:
            stages += f", including {workload},"
        return f"compiles {stages} with no GPU"


def prospect_of(wheel_set: WheelSet, rows: Sequence[Row]) -> Prospect:
    """Return what the compile-only rows among a set's own rows say of it."""
    compiling: set[str] = set()
    failing: set[str] = set()
    for row in rows:
        if not row.place.has_whole_set:
            compiling.update(stage for stage in row.results if row.passes(stage))
            if failures := standing_failures(row, rows):
                failing.update(failures.results)
    return Prospect(wheel_set, compiling - failing, failing)
