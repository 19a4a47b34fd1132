"""The answer to "what do I install?", as plain values. Every output shows this one."""

from collections.abc import Sequence
from dataclasses import dataclass

from wheelproof.diagnosis import workaround_named
from wheelproof.evidence.advice import Recommendation
from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.defects import DefectTally
from wheelproof.evidence.hazards import training_outlook
from wheelproof.evidence.needs import framework_for, parse_needs, training_stages
from wheelproof.evidence.ranking import has_its_rocm
from wheelproof.evidence.rows import Row
from wheelproof.evidence.targets import target_title
from wheelproof.pages.cautions import Caution, cautions_for, outlook_in_words
from wheelproof.pages.cells import provenance
from wheelproof.pages.failures import Failure
from wheelproof.pages.problems import problems_of
from wheelproof.pages.proof import Proof, kind_of_evidence, proofs_of
from wheelproof.pages.reasons import reasons_for, stage_reason, what_is_known
from wheelproof.pages.words import defects_headline, training_note
from wheelproof.records.model import Kind, Source
from wheelproof.records.store import Stored
from wheelproof.sets.model import WheelSet
from wheelproof.sets.rocm import rocm_need
from wheelproof.text import one_line

TRAINING = "ppo"
"""The word after --need that asks for training."""
TO_TRAIN = "For MJX training"


@dataclass(frozen=True, kw_only=True)
class Origin:
    """A row that speaks for a set."""

    name: str
    anchor: str
    kind: Kind
    provenance: str
    source: Source | None
    records: list[Stored]


@dataclass(frozen=True, kw_only=True)
class SetView:
    """What is known of one set, for some needs."""

    name: str
    title: str
    """The name, and how the set differs from the session file of that name if it does."""
    session: WheelSet | None
    """Commands to paste come from this, and never from a record."""
    standing: str
    works: bool
    known: str
    reasons: list[str]
    exceptions: list[str]
    workarounds: dict[str, str]
    """By its title, what to paste for each."""
    proofs: dict[str, Proof]
    evidence: str
    training_note: str | None
    machines: int
    origins: list[Origin]
    """The first is the one that shows the standing best."""
    anchor: str | None
    """The row to link its name to. Another set's would offer the wrong command to install."""
    defects: DefectTally
    defects_headline: str | None
    ruled_out_by: str | None
    failure: Failure | None
    """The cause and the fix of what rules it out."""

    @property
    def gist(self) -> str:
        """What is known, for a place where nothing else says who found that it works."""
        return f"{self.why_try}; evidence: {self.evidence}" if self.works else self.why_try

    @property
    def why_try(self) -> str:
        if self.session and self.session.system_rocm:
            return f"{self.known}; needs a system {rocm_need(self.session)}"
        return self.known

    @property
    def install(self) -> str | None:
        """The task that installs it, as the words after `wheelproof` or `scripts/run invoke`."""
        return f"install {self.name} --venv jax-env" if self.session else None


@dataclass(frozen=True, kw_only=True)
class Answer:
    target: str
    title: str
    pick: SetView | None
    cautions: list[Caution]
    otherwise: dict[str, tuple[SetView, list[Caution]]]
    """The sets for other circumstances, each under words such as `TO_TRAIN`."""
    outlook: str | None
    to_try: list[SetView]
    avoid: list[SetView]
    avoided: int
    """How many sets there are to avoid, even if `avoid` was cut short."""
    avoid_to_train: list[SetView]
    """If no need was named, the further sets that fail in training."""
    without_session: list[SetView]

    @property
    def verb(self) -> str:
        return "install" if self.pick and self.pick.works else "try"


def answer_from(advice: Recommendation, most: int | None = None) -> Answer:
    """Put the advice into words, with up to `most` sets in each list."""
    found, outlook = advice.answer, None
    to_train = advice if advice.needs.required else advice.for_needs(parse_needs([TRAINING]))
    avoided = {each.pool for each in advice.avoid}
    if training_stages(framework_for(advice.needs.required)):
        outlook = training_outlook(advice.pools)
    return Answer(
        target=advice.target,
        title=target_title(advice.target),
        pick=set_view(found) if found else None,
        cautions=cautions_for(found, advice) if found else [],
        otherwise={
            when: (set_view(each), cautions_for(each, advice))
            for when, each in _alternatives(advice, to_train.answer).items()
        },
        outlook=outlook and outlook_in_words(advice.target, outlook),
        to_try=_views(advice.to_try, most),
        avoid=_views(advice.avoid, most),
        avoid_to_train=_views([each for each in to_train.avoid if each.pool not in avoided], most),
        avoided=len(advice.avoid),
        without_session=_views(advice.without_session, most),
    )


def set_view(found: Assessment) -> SetView:
    pool, worst, leading = found.pool, found.worst_stage, found.row
    rows = dict.fromkeys([leading, *pool.rows] if leading else [])
    workarounds = filter(None, map(workaround_named, found.workarounds))
    proofs, defects = proofs_of(found), pool.defects_row
    tally = defects.defect_tally if defects else DefectTally()
    return SetView(
        name=found.name,
        title=_title(found),
        session=found.session,
        standing=found.standing.name.lower(),
        works=found.works,
        known=what_is_known(found),
        reasons=reasons_for(found),
        exceptions=found.exceptions,
        workarounds={each.title: each.recipe for each in workarounds},
        proofs=proofs,
        evidence=kind_of_evidence(found),
        training_note=_training_note(found, proofs),
        machines=pool.machines,
        origins=[_origin(row) for row in rows],
        anchor=next((row.anchor for row in rows if worst or row in pool.own_rows), None),
        defects=tally,
        defects_headline=defects_headline(tally, defects.place) if defects else None,
        ruled_out_by=stage_reason(worst) if worst else None,
        failure=problems_of(found.stages, worst)[0].failure if worst else None,
    )


def _training_note(found: Assessment, proofs: dict[str, Proof]) -> str | None:
    if "Training" in proofs and proofs["Training"].tone == "emulated":
        return f"Training is untested on a GPU, and {proofs['Training']}."
    ran = [name for name, stage in found.stages.items() if stage.place.proves]
    return training_note(found.framework, ran)


def _title(found: Assessment) -> str:
    if not found.pool.is_variant:
        return found.name
    variant = found.pool.own_rows[0].record.set_variant
    return f"{found.name} ({one_line(variant or 'as it was defined before', 60)})"


def _views(sets: Sequence[Assessment], most: int | None) -> list[SetView]:
    return [set_view(each) for each in sets[:most]]


def _origin(row: Row) -> Origin:
    return Origin(
        name=row.name,
        anchor=row.anchor,
        kind=row.record.kind,
        provenance=provenance(row),
        source=row.record.source,
        records=row.evidence,
    )


def _alternatives(advice: Recommendation, to_train: Assessment | None) -> dict[str, Assessment]:
    """Return the other sets that someone who gets this answer would want to hear of."""
    answer, found = advice.answer, {TO_TRAIN: to_train}
    if answer is None:
        return {}
    if not has_its_rocm(answer.pool.wheel_set, advice.host):
        bringing = (each for each in advice.offered if not each.pool.wheel_set.system_rocm)
        found["Without that ROCm"] = next(bringing, None)
    elif not answer.works:
        found["With a system ROCm"] = next((each for each in advice.offered if each.works), None)
    return {when: each for when, each in found.items() if each and each.pool is not answer.pool}
