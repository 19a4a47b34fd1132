"""Which known defects a set has. They are shown and compared, and never count against it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from wheelproof.diagnosis import CauseId
from wheelproof.diagnosis.ids import LEAST_HANG_SECONDS, is_crash
from wheelproof.records.model import Attempt, Record, StageResult, severity
from wheelproof.records.places import GPU, Place
from wheelproof.stages import STAGES, role_of
from wheelproof.stages.protocol import has_begun, is_in_jax

Presence = Literal["not judged", "absent", "present"]
_WEAKEST_FIRST: tuple[Presence, ...] = ("not judged", "absent", "present")
_SYMPTOMS: dict[str | None, str] = {
    CauseId.WRONG_RESULT: "wrong values",
    CauseId.MISCOMPILE: "a miscompile",
    CauseId.PROGRAM_REFUSED: "an error",
    "fault": GPU.fault,
    "timeout": "a hang",
    "incomplete": "the machine went down",
}


def symptom_of(stage: StageResult) -> str | None:
    """Say how a known defect showed, or return None if it did not.

    An ordinary error, as from a device without f64, shows neither that it is there nor that it
    is not. Nor does anything that happens before the device is open.
    """
    if not stage.plain_attempts:  # A report may give only the result.
        return _SYMPTOMS.get(stage.cause if stage.status == "fail" else stage.status)
    for attempt in sorted(stage.plain_attempts, key=severity, reverse=True):
        if symptom := _symptom_in(attempt):
            return symptom
    return None


def _symptom_in(attempt: Attempt) -> str | None:
    if not has_begun(attempt.phase):
        return None
    if attempt.status == "timeout":
        is_slow_at_most = attempt.seconds < LEAST_HANG_SECONDS or not is_in_jax(attempt.phase)
        return None if is_slow_at_most else "a hang"
    if attempt.status != "fail":
        return _SYMPTOMS.get(attempt.status)
    if is_crash(attempt.cause, attempt.exit_code):
        return "a crash"
    return _SYMPTOMS.get(attempt.cause)


def symptom_in_words(stage: StageResult, place: Place) -> str:
    """Return `symptom_of` as its place would have it said: "a bad address in emulation"."""
    symptom = symptom_of(stage)
    if symptom is None:
        return ""
    return place.qualified(place.fault if symptom == _SYMPTOMS["fault"] else symptom)


def presence_of(stage: StageResult) -> Presence:
    """Say what a stage that looks for a known defect has found."""
    if stage.status == "ok":
        return "absent"
    return "present" if symptom_of(stage) else "not judged"


def weight_of(stage: StageResult) -> int:
    """Rank results for one defect. Some are races, so one sighting outweighs all passes."""
    return _WEAKEST_FIRST.index(presence_of(stage))


@dataclass(frozen=True)
class Sighting:
    """A known defect that a set has."""

    stage: str
    symptom: str
    description: str
    """Empty if this version's collection lacks the defect."""
    upstream: str | None

    @classmethod
    def of(cls, stage: StageResult, place: Place) -> "Sighting":
        """Describe a defect by the collection's words, never by a record's."""
        known = STAGES.get(stage.name)
        symptom = symptom_in_words(stage, place)
        if known is None:
            return cls(stage.name, symptom, "", None)
        return cls(stage.name, symptom, known.summary, known.upstream)

    def __str__(self) -> str:
        return f"{self.stage} ({self.symptom}). {self.description} {self.upstream or ''}".strip()


@dataclass
class DefectTally:
    """The known defects that were looked for, by what was found."""

    present: list[Sighting] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    compiled: list[str] = field(default_factory=list)
    """Those that compiling alone did not show. Most show only when they run."""
    not_judged: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, stages: Iterable[StageResult], place: Place) -> "DefectTally":
        """Sort the known defects among these stages. If all were skipped, the tally is empty."""
        tally = cls()
        defects = [stage for stage in stages if role_of(stage.name).is_defect]
        if all(stage.status == "skipped" for stage in defects):
            return tally
        for stage in defects:
            is_judged = place.judges(stage.name, stage.status)
            presence = presence_of(stage) if is_judged else "not judged"
            if presence == "present":
                tally.present.append(Sighting.of(stage, place))
            elif presence == "absent":
                (tally.absent if place.computes else tally.compiled).append(stage.name)
            else:
                tally.not_judged.append(stage.name)
        return tally

    @classmethod
    def of_record(cls, record: Record) -> "DefectTally":
        """Sort the known defects of one run."""
        return cls.of(record.stages, record.place)

    def __bool__(self) -> bool:
        return bool(self.present or self.absent or self.compiled or self.not_judged)


@dataclass(frozen=True)
class Upgrade:
    """What going from one run's wheels to another's does to the known defects."""

    fixes: list[Sighting]
    brings: list[Sighting]
    keeps: list[Sighting]
    not_compared: list[Sighting]
    """Those that one run has, and the other did not judge."""

    @classmethod
    def between(cls, old: DefectTally, new: DefectTally) -> "Upgrade":
        """Compare two tallies. Only a run in which a defect is absent shows that it is fixed."""
        upgrade = cls([], [], [], [])
        before = {sighting.stage for sighting in old.present}
        after = {sighting.stage for sighting in new.present}
        for sighting in old.present:
            if sighting.stage in new.absent:
                upgrade.fixes.append(sighting)
            elif sighting.stage not in after:
                upgrade.not_compared.append(sighting)
        for sighting in new.present:
            if sighting.stage in old.absent:
                upgrade.brings.append(sighting)
            elif sighting.stage in before:
                upgrade.keeps.append(sighting)
            else:
                upgrade.not_compared.append(sighting)
        return upgrade
