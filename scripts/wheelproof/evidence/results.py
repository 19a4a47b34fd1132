"""One stage's result in one record, and what it weighs."""

from datetime import UTC, datetime
from operator import attrgetter

import msgspec

from wheelproof.diagnosis import BRAX_SHIM, CauseId
from wheelproof.evidence.machines import MachineKey
from wheelproof.evidence.workarounds import overriding_attempt
from wheelproof.records.model import Attempt, StageResult
from wheelproof.records.places import Place
from wheelproof.records.store import Stored
from wheelproof.stages import INSTALL, role_of

REAL = "real"
"""The value of a condition, such as the meshes, when it is as in real work or is not stated."""

Recency = tuple[bool, datetime, str, str]
_ending_of = attrgetter("status", "cause", "workaround")
_CURES: dict[object, list[str]] = {}
"""By how a stage and its attempts ended, which is all that its cures follow from."""


class Observation(msgspec.Struct, eq=False, gc=False):
    """There is one for each stage of each record, and a Struct is the quickest to build."""

    stage: StageResult
    stored: Stored
    machine: MachineKey
    _cures: list[str] | None = None

    @property
    def cures(self) -> list[str]:
        """Those of its stage, which take long to work out and are asked for often."""
        if self._cures is None:
            stage = self.stage
            ending = stage.status, stage.cause, *map(_ending_of, stage.attempts)
            if ending not in _CURES:
                _CURES[ending] = stage.cures
            self._cures = _CURES[ending]
        return self._cures

    @property
    def place(self) -> Place:
        return self.stored.record.place

    @property
    def recency(self) -> Recency:
        return recency(self.stored)

    @property
    def works(self) -> bool:
        """Whether it passed, by itself or with a workaround."""
        return self.stage.status == "ok" or bool(self.cures)

    @property
    def works_as_built(self) -> bool:
        """Whether it passed with no workaround that changes the code or how that is run."""
        return self.stage.status == "ok" or self.cures[:1] == [BRAX_SHIM]

    @property
    def lacks_kernels(self) -> bool:
        """Whether the plugin was not built for the GPU, which small programs do not notice."""
        return self.stage.cause == CauseId.NO_KERNELS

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
        """The workaround under which `verdict` was reached, if any."""
        verdict = self.verdict
        return verdict.workaround if isinstance(verdict, Attempt) else None

    @property
    def is_real(self) -> bool:
        """Whether its conditions were all as in real work, as far as they are stated."""
        return all(value == REAL for value in stated_conditions(self.stage).values())

    def is_as_real_as(self, failure: "Observation") -> bool:
        """A pass on stand-ins says nothing against a failure in real work."""
        return self.is_real or not failure.is_real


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
