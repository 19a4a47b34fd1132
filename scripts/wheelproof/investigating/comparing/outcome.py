"""What a comparison found out about one set."""

from dataclasses import dataclass
from typing import Literal

from wheelproof.errors import WheelproofError
from wheelproof.evidence.machines import is_the_machines_failure
from wheelproof.records.model import Record, StageResult
from wheelproof.records.store import Stored
from wheelproof.stages import INSTALL, role_of

Status = Literal["ok", "fail", "nothing tested", "cannot judge", "not run"]


@dataclass(frozen=True)
class SetOutcome:
    """A set's record, and what kept its run from ending. With neither, its turn never came."""

    name: str
    stored: Stored | None = None
    error: WheelproofError | None = None
    dangerous: frozenset[str] = frozenset()
    """By all records of the set: the stages in which a fault or a freeze stands."""
    harmed: frozenset[str] = frozenset()
    """By the same: those in which a fault or a wrong result does."""

    @property
    def record(self) -> Record | None:
        """Its record, if it has one."""
        return self.stored.record if self.stored else None

    @property
    def status(self) -> Status:
        """How it fared, in a word or two. A failed stage outweighs whatever stopped the rest."""
        if self.record and self.record.set_failures:
            return "fail"
        if self.error:
            return "cannot judge"
        if self.record is None:
            return "not run"
        if all(stage.status == "skipped" or stage.name == INSTALL for stage in self.record.stages):
            return "nothing tested"
        return "ok"

    @property
    def stages_asked(self) -> list[str]:
        """The stages that its run was to test, without the install and the known defects."""
        stages = self.record.stages if self.record else []
        names = [stage.name for stage in stages if not role_of(stage.name).is_defect]
        return [name for name in names if name != INSTALL]

    @property
    def stages_tested(self) -> list[str]:
        """Those of `stages_asked` that have a result."""
        judged = judged_stages(self.record) if self.record else {}
        return [name for name in self.stages_asked if name in judged]


def judged_stages(record: Record) -> dict[str, StageResult]:
    """Return by name the stages whose result counts for or against the set.

    That leaves out known defects, skipped stages, those that hit a very short time limit, and
    failures that are the machine's.
    """
    judged = {}
    for stage in record.stages:
        was_cut_short = record.was_cut_short and stage.timed_out and not stage.faulted
        is_excused = was_cut_short or is_the_machines_failure(stage, record)
        if stage.status != "skipped" and not role_of(stage.name).is_defect and not is_excused:
            judged[stage.name] = stage
    return judged
