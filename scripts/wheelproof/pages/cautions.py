"""What to say beside a set that someone is about to install."""

from collections.abc import Sequence
from typing import NamedTuple

from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.hazards import Outlook, hazards_for, training_outlook
from wheelproof.evidence.needs import training_stages
from wheelproof.evidence.pooling import Pool
from wheelproof.evidence.results import Result
from wheelproof.host.admission import rocm_major
from wheelproof.pages.reasons import flaws_of
from wheelproof.stages import role_of
from wheelproof.text import count, natural, one_line

_MAX_OF_A_KIND = 3
_MAX_QUOTED = 160


class Caution(NamedTuple):
    brief: str
    """A few words, for a table."""
    text: str
    """Whole sentences. They may quote a record."""


def cautions_for(found: Assessment, target: str, pools: Sequence[Pool]) -> list[Caution]:
    """Return what the set needs of the machine, its own flaws, and the target's hazards."""
    cautions = []
    if found.pool.wheel_set.system_rocm:
        rocm = f"ROCm {rocm_major(found.pool.wheel_set) or ''}".strip()
        cautions.append(
            Caution(f"needs a system {rocm}", f"It needs a system {rocm}, in /opt/rocm.")
        )
    flaws = [Caution(flaw, f"With this set: {flaw}.") for flaw in flaws_of(found)]
    cautions += _first_few(flaws, "flaw")
    peers = [pool for pool in pools if pool.wheel_set.framework is found.framework]
    hazards = hazards_for(found.pool, peers)
    if training_stages(found.framework) and (outlook := training_outlook(peers)):
        brief = f"training crashed with {_versions(outlook.failures)}"
        cautions.append(Caution(brief, outlook_in_words(target, outlook)))
        told = {each.stage.name for each in outlook.failures}
        hazards = [each for each in hazards if each.stage.name not in told]
    return cautions + _first_few([_hazard(each, target) for each in hazards], "hazard")


def _first_few(cautions: list[Caution], noun: str) -> list[Caution]:
    if len(cautions) <= _MAX_OF_A_KIND:
        return cautions
    more = count(len(cautions) - _MAX_OF_A_KIND, f"lesser {noun}")
    return [*cautions[:_MAX_OF_A_KIND], Caution(more, f"The matrix shows {more} too.")]


def outlook_in_words(target: str, outlook: Outlook) -> str:
    is_only_reported = all(each.stored.record.is_reported for each in outlook.failures)
    verb = "is reported to crash" if is_only_reported else "has failed"
    known = "no success is known"
    if outlook.worked:
        learners = " and ".join(role_of(name).learner for name in outlook.worked)
        known = f"only {learners} has trained"
    return f"MJX training {verb} on {target} with {_versions(outlook.failures)}, and {known}."


def _hazard(harm: Result, target: str) -> Caution:
    name, versions = one_line(harm.stage.name, 40), _versions([harm])
    what = f"a GPU fault in {name}" if harm.stage.faulted else f"wrong values in {name}"
    seen = "Reported" if harm.stored.record.is_reported else "Seen"
    text = f"{seen} on {target} with {versions}, and not ruled out for this set: {what}."
    if error := one_line(harm.verdict.error or "", _MAX_QUOTED).replace("`", ""):
        text += f" {error.removesuffix('.')}."
    return Caution(f"{what} with {versions}", text)


def _versions(results: Sequence[Result]) -> str:
    """Name the framework's versions in these results: "JAX 0.10.2 and 0.11.0"."""
    framework = results[0].stored.record.set.framework
    pins = {each.stored.record.set.pins.get(framework.name) for each in results}
    versions = sorted((pin or "of an unknown version" for pin in pins), key=natural)
    return one_line(f"{framework.title} {' and '.join(versions)}", 200)
