"""The answer to "what do I install?", in words. Every output shows this one."""

from wheelproof.diagnosis import workaround_named
from wheelproof.evidence.advice import Recommendation, has_its_rocm
from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.defects import DefectTally
from wheelproof.evidence.hazards import Hazards
from wheelproof.evidence.needs import TRAINING
from wheelproof.evidence.targets import target_title
from wheelproof.pages.cautions import cautions_for, training_outlook
from wheelproof.pages.failures import problems_of
from wheelproof.pages.proof import kind_of_evidence, proofs_of
from wheelproof.pages.reasons import reasons_for, stage_reason, what_is_known
from wheelproof.pages.words import defects_headline
from wheelproof.sets.rocm import rocm_need
from wheelproof.text import one_line

TO_TRAIN = "For MJX training"


class SetView:
    def __init__(self, found: Assessment) -> None:
        pool, worst, defects = found.pool, found.worst_stage, found.pool.defects_row
        self.found, self.name, self.works = found, found.name, found.works
        self.session = found.session  # Commands to paste come from this, never from a record.
        self.install = f"install {self.name} --venv jax-env" if self.session else None

        self.known = what_is_known(found)
        self.reasons = reasons_for(found)
        self.proofs = proofs_of(found)
        self.evidence = kind_of_evidence(found)
        self.origins = list(dict.fromkeys([found.row, *pool.rows])) if found.row else []
        """The rows that speak for it, starting with the one that shows its standing best."""
        self.anchor = next((r.anchor for r in self.origins if worst or r in pool.own_rows), None)
        """The row to link its name to. Another set's would offer the wrong command to install."""

        self.defects = defects.defect_tally if defects else DefectTally()
        self.defects_headline = defects_headline(self.defects, defects.place) if defects else None
        self.ruled_out_by = stage_reason(worst) if worst else None
        self.failure = problems_of(found.stages, worst)[0].failure if worst else None

    @property
    def title(self) -> str:
        if not self.found.pool.is_variant:
            return self.name
        variant = self.found.pool.own_rows[0].record.set_variant
        return f"{self.name} ({one_line(variant or 'as it was defined before', 60)})"

    @property
    def why_try(self) -> str:
        if self.session and self.session.system_rocm:
            return f"{self.known}; needs a system {rocm_need(self.session)}"
        return self.known

    @property
    def gist(self) -> str:
        """What is known, for a place where nothing else says who found that it works."""
        return f"{self.why_try}; evidence: {self.evidence}" if self.works else self.why_try

    @property
    def workarounds(self) -> dict[str, str]:
        known = filter(None, map(workaround_named, self.found.workarounds))
        return {each.title: each.recipe for each in known}


class Answer:
    """A recommendation in words, with up to `most` sets in each list."""

    def __init__(self, advice: Recommendation, most: int | None = None) -> None:
        self.target, self.title = advice.target, target_title(advice.target)
        self.verb = "install" if advice.best else "try"
        self.pick = SetView(advice.answer) if advice.answer else None
        self.cautions = cautions_for(advice.answer, advice) if advice.answer else []
        self.outlook = training_outlook(advice.target, Hazards(advice.pools, advice.framework))
        self.to_try = [SetView(each) for each in advice.to_try[:most]]
        self.without_session = [SetView(each) for each in advice.without_session[:most]]
        self.avoid = [SetView(each) for each in advice.avoid[:most]]
        self.avoided = len(advice.avoid)

        to_train = advice if advice.needs.required else advice.for_needs(TRAINING)
        avoided = {each.pool for each in advice.avoid}
        further = [each for each in to_train.avoid if each.pool not in avoided]
        self.avoid_to_train = [SetView(each) for each in further[:most]]
        """If no need was named, the further sets that fail in training."""
        self.otherwise = {
            when: (SetView(each), cautions_for(each, advice))
            for when, each in _alternatives(advice, to_train.answer).items()
        }
        """The sets for other circumstances, each under words such as `TO_TRAIN`."""


def _alternatives(advice: Recommendation, to_train: Assessment | None) -> dict[str, Assessment]:
    answer, others = advice.answer, {TO_TRAIN: to_train}
    if answer is None:
        return {}
    if not has_its_rocm(answer.pool.wheel_set, advice.host):
        bringing = (each for each in advice.offered if not each.pool.wheel_set.system_rocm)
        others["Without that ROCm"] = next(bringing, None)
    elif not answer.works:
        others["With a system ROCm"] = next((each for each in advice.offered if each.works), None)
    return {when: each for when, each in others.items() if each and each.pool is not answer.pool}
