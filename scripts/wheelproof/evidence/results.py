"""One stage's result in one record, and what it weighs."""

from collections.abc import Sequence
from datetime import UTC, datetime
from operator import attrgetter

import msgspec

from wheelproof.diagnosis import BRAX_SHIM, CauseId, finding
from wheelproof.evidence.machines import MachineKey, bad_facts, went_down
from wheelproof.records.model import Attempt, StageResult, severity
from wheelproof.records.places import Place
from wheelproof.records.store import Stored
from wheelproof.stages import INSTALL, role_of

Recency = tuple[bool, datetime, str, str]
_ending_of = attrgetter("status", "cause", "workaround")
_CURES: dict[object, list[str]] = {}
"""By how a stage and its attempts ended, which is all that its cures follow from."""


class Observation(msgspec.Struct, eq=False, gc=False):
    """There is one for each stage of each record, and a Struct is the quickest to build."""

    stage: StageResult
    stored: Stored
    machine: MachineKey

    @property
    def cures(self) -> list[str]:
        """The stage's own, remembered, since they are slow to work out and often asked for."""
        stage = self.stage
        ending = stage.status, stage.cause, *map(_ending_of, stage.attempts)
        if ending not in _CURES:
            _CURES[ending] = stage.cures
        return _CURES[ending]

    @property
    def place(self) -> Place:
        return self.stored.record.place

    @property
    def recency(self) -> Recency:
        return recency(self.stored)

    @property
    def works(self) -> bool:
        return self.stage.status == "ok" or bool(self.cures)

    @property
    def faulted_or_froze(self) -> bool:
        return self.stage.faulted or went_down(self.stage)

    @property
    def lacks_kernels(self) -> bool:
        """Whether the plugin was not built for the GPU, which small programs do not notice."""
        return self.stage.cause == CauseId.NO_KERNELS

    @property
    def is_the_plugins(self) -> bool:
        """Whether a failure must be the plugin's, and not a slow machine's or another package's."""
        others = (CauseId.API_MISMATCH, CauseId.MUJOCO_MISMATCH, CauseId.UNKNOWN)
        return self.stage.status in ("fail", "fault") and self.stage.cause not in others

    @property
    def gravity(self) -> int:
        """2 for a fault on a device, 1 for a wrong result there, and 0 for anything else."""
        stage = self.stage
        if stage.status == "ok" or stage.name == INSTALL or not self.place.proves:
            return 0
        if stage.faulted:
            return 2
        endings = [(stage.status, stage.cause), *((a.status, a.cause) for a in stage.attempts)]
        return int(("fail", CauseId.WRONG_RESULT) in endings)

    @property
    def is_suspicion(self) -> bool:
        """Whether it is a hit of the compiler's scan, which can be a false alarm."""
        return self.stage.cause == CauseId.MISCOMPILE and not self.place.computes

    @property
    def verdict(self) -> StageResult | Attempt:
        """What gives a cell its status and cause: the stage, or a workaround's worse failure."""
        return self.stage if self.works else overriding_attempt(self.stage) or self.stage

    @property
    def workaround(self) -> str | None:
        verdict = self.verdict
        return verdict.workaround if isinstance(verdict, Attempt) else None

    @property
    def is_real(self) -> bool:
        return all(value == "real" for value in stated_conditions(self.stage).values())

    def overrules(self, failure: "Observation") -> bool:
        """A device overrules what was emulated or compiled. Emulation, only a suspicion."""
        shows_more = self.place.proves or (self.place.computes and failure.is_suspicion)
        return shows_more and self.speaks_against(failure)

    def speaks_against(self, failure: "Observation") -> bool:
        """It needed no workaround but the shim, and no stand-ins unless the failure had them."""
        works_as_built = self.stage.status == "ok" or self.cures[:1] == [BRAX_SHIM]
        return works_as_built and (self.is_real or not failure.is_real)


def voters_against(failures: Sequence[Observation], passes: list[Observation]) -> set[MachineKey]:
    """Return the machines whose passes count against these failures.

    A pass on stand-ins is no vote against a failure in real work. Nor is one against a fault or a
    freeze, if that machine's own would be excused.
    """
    if any(failure.is_real for failure in failures):
        passes = [result for result in passes if result.is_real]
    if any(failure.faulted_or_froze for failure in failures):
        passes = [result for result in passes if not bad_facts(result.stored.record)]
    return {result.machine for result in passes}


def recency(stored: Stored) -> Recency:
    """Return a sort key by which newer records come later.

    A record from the future counts as the oldest, or it would replace every later result. The run
    id and the file's name break ties, so that the order of reading cannot matter.
    """
    record = stored.record
    return record.started <= datetime.now(UTC), record.started, record.run_id, stored.path.name


def stated_conditions(stage: StageResult) -> dict[str, str]:
    """Return the details that are part of a stage's result, such as {"meshes": "stand-in"}."""
    if not stage.details:
        return {}
    names = role_of(stage.name).conditions
    return {name: str(stage.details[name]) for name in names if name in stage.details}


def failed_workarounds(stage: StageResult) -> set[str]:
    failed = [attempt for attempt in stage.attempts if attempt.status not in ("ok", "skipped")]
    return {attempt.workaround for attempt in failed if attempt.workaround}


def new_failures(stage: StageResult) -> list[Attempt]:
    return [attempt for attempt in stage.workaround_failures if attempt.status != "skipped"]


def overriding_attempt(stage: StageResult) -> Attempt | None:
    """Return the try with a workaround that matters more than the stage's own failure, if any.

    A worse status matters more. So does an equal one under the workaround that users would be told
    to apply, because that failure is the one that they would be left with.
    """
    advised = finding(stage.cause).cause.workarounds if stage.cause else []
    for attempt in new_failures(stage):
        if severity(attempt) > severity(stage):
            return attempt
        if attempt.status == stage.status and attempt.workaround in advised:
            return attempt
    return None
