"""Which known defects a set has. They are shown and compared, and never count against it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from wheelproof.diagnosis import CauseId
from wheelproof.diagnosis.ids import LEAST_HANG_SECONDS, is_crash
from wheelproof.records.model import Attempt, Record, StageResult, severity
from wheelproof.records.places import GPU, Place
from wheelproof.stages import STAGES, role_of
from wheelproof.stages.protocol import has_begun, is_in_jax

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
    if stage.status == "ok":
        return None
    if not stage.plain_attempts:  # A report may give only the result.
        return _SYMPTOMS.get(stage.cause if stage.status == "fail" else stage.status)
    for attempt in sorted(stage.plain_attempts, key=severity, reverse=True):
        if symptom := _attempt_symptom(attempt):
            return symptom
    return None


def _attempt_symptom(attempt: Attempt) -> str | None:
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
    symptom = symptom_of(stage)
    if symptom is None:
        return ""
    return place.qualified(place.fault if symptom == _SYMPTOMS["fault"] else symptom)


@dataclass(frozen=True)
class Sighting:
    stage: str
    symptom: str
    description: str
    upstream: str | None

    def __str__(self) -> str:
        return f"{self.stage} ({self.symptom}). {self.description} {self.upstream or ''}".strip()


@dataclass
class DefectTally:
    present: list[Sighting] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    compiled: list[str] = field(default_factory=list)
    """Those that compiling alone did not show. Most show only when they run."""
    not_judged: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, stages: Iterable[StageResult], place: Place) -> "DefectTally":
        tally = cls()
        defects = [stage for stage in stages if role_of(stage.name).is_defect]
        if all(stage.status == "skipped" for stage in defects):
            return tally
        for stage in defects:
            is_judged = place.judges(stage.name, stage.status)
            if is_judged and (symptom := symptom_in_words(stage, place)):
                known = STAGES.get(stage.name)  # A record's own words are not trusted.
                description, upstream = (known.summary, known.upstream) if known else ("", None)
                tally.present.append(Sighting(stage.name, symptom, description, upstream))
            elif is_judged and stage.status == "ok":
                (tally.absent if place.computes else tally.compiled).append(stage.name)
            else:
                tally.not_judged.append(stage.name)
        return tally

    @classmethod
    def of_record(cls, record: Record) -> "DefectTally":
        return cls.of(record.stages, record.place)

    def __bool__(self) -> bool:
        return bool(self.present or self.absent or self.compiled or self.not_judged)
