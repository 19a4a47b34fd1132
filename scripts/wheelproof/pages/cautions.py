"""What to warn of when someone is about to install a set, or to run one."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from wheelproof.evidence.advice import Recommendation, has_its_rocm
from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.danger import Outlook, standing_harms
from wheelproof.evidence.results import Observation
from wheelproof.host.model import Host
from wheelproof.host.probe import machine_id
from wheelproof.host.system_rocm import shortfall_for
from wheelproof.pages.reasons import flaws_of
from wheelproof.pages.words import listed
from wheelproof.records.places import PLACES
from wheelproof.records.store import Stored
from wheelproof.sets.model import WheelSet
from wheelproof.sets.rocm import rocm_need
from wheelproof.stages import STAGES, role_of
from wheelproof.text import count, natural, one_line

_MAX_OF_A_KIND = 3
_MAX_QUOTED = 160


class Caution(NamedTuple):
    brief: str
    """A few words, for a table."""
    text: str
    """Whole sentences. They may quote a record."""
    is_of_the_target: bool = False
    """It was seen with other sets."""


def cautions_for(found: Assessment, advice: Recommendation) -> list[Caution]:
    """Return what the set needs of the machine, its own flaws, and the target's hazards."""
    target, cautions = advice.target, _of_system_rocm(found.pool.wheel_set, advice.host)
    flaws = [Caution(flaw, f"With this set: {flaw}.") for flaw in flaws_of(found)]
    cautions += _capped(flaws, "flaw")
    hazards = advice.hazards_for(found)
    if outlook := advice.outlook(found.framework):
        text = outlook_in_words(target, outlook)
        cautions.append(Caution("training crashed", text, is_of_the_target=True))
        told = {each.stage.name for each in outlook.failures}
        hazards = [each for each in hazards if each.stage.name not in told]
    return cautions + _capped([_hazard(each, target) for each in hazards], "hazard")


def known_danger(
    wheel_set: WheelSet,
    records: Iterable[Stored],
    asked: Collection[str] = (),
    *,
    only_if_asked: bool = False,
) -> str | None:
    """Say what harm the set is known to do, in words that follow its name.

    `only_if_asked` passes over the suite's other stages, but not work that only a report describes.
    """
    harms = standing_harms(wheel_set, records, asked, machine_id())
    if only_if_asked:
        not_asked = STAGES.keys() - asked
        harms = [each for each in harms if each.stage.name not in not_asked]
    if not harms:
        return None

    def kind(harm: Observation) -> tuple[int, bool]:
        return PLACES.index(harm.place), not harm.stage.faulted

    worst = min(harms, key=kind)
    stages = ", ".join(sorted({harm.stage.name for harm in harms if kind(harm) == kind(worst)}))
    place = worst.place
    if not worst.stage.faulted:
        return f"is known to take a machine down, in {stages}"
    if place.proves:
        return f"is known to fault the GPU, in {stages}"
    return f"{place.qualified(f'fails {stages}')} with {place.fault}, so it may fault a GPU"


def _capped(cautions: list[Caution], noun: str) -> list[Caution]:
    if len(cautions) <= _MAX_OF_A_KIND:
        return cautions
    more = count(len(cautions) - _MAX_OF_A_KIND, f"lesser {noun}")
    rest = cautions[-1]._replace(brief=more, text=f"The matrix shows {more} too.")
    return [*cautions[:_MAX_OF_A_KIND], rest]


def _of_system_rocm(wheel_set: WheelSet, host: Host | None) -> list[Caution]:
    if not wheel_set.system_rocm:
        return []
    needs = f"needs a system {rocm_need(wheel_set)}"
    text = f"It {needs}."
    if host and (short := shortfall_for(host, wheel_set)):
        text += f" /opt/rocm has {host.system_rocm}, which {short.lack}. {short.cure}"
    elif host and not has_its_rocm(wheel_set, host):
        found = f"{host.system_rocm}, which is known to fail" if host.system_rocm else "none"
        text += f" /opt/rocm has {found}."
    return [Caution(needs, text)]


def in_brief(cautions: Sequence[Caution]) -> str:
    own = [each.brief for each in cautions if not each.is_of_the_target]
    others = listed(*(each.brief for each in cautions if each.is_of_the_target))
    return "; ".join([*own, f"with other sets, {others}"] if others else own)


def outlook_in_words(target: str, outlook: Outlook) -> str:
    is_only_reported = all(each.stored.record.is_reported for each in outlook.failures)
    verb = "is reported to crash" if is_only_reported else "has failed"
    known = "no success on a GPU is known"
    if outlook.worked:
        learners = " and ".join(role_of(name).learner for name in outlook.worked)
        known = f"only {learners} has trained on a GPU"
    return f"MJX training {verb} on {target} with {_versions(outlook.failures)}, and {known}."


def _hazard(harm: Observation, target: str) -> Caution:
    name, versions = one_line(harm.stage.name, 40), _versions([harm])
    what = f"a GPU fault in {name}" if harm.stage.faulted else f"wrong values in {name}"
    seen = "Reported" if harm.stored.record.is_reported else "Seen"
    text = f"{seen} on {target} with {versions}, and not ruled out for this set: {what}."
    if error := one_line(harm.verdict.error or "", _MAX_QUOTED).replace("`", ""):
        text += f" {error.removesuffix('.')}."
    return Caution(what, text, is_of_the_target=True)


def _versions(results: Sequence[Observation]) -> str:
    """Name the framework's versions in these results: "JAX 0.10.2 and 0.11.0"."""
    framework = results[0].stored.record.set.framework
    pins = {each.stored.record.set.pins.get(framework.name) for each in results}
    versions = sorted((pin or "of an unknown version" for pin in pins), key=natural)
    return one_line(f"{framework.title} {' and '.join(versions)}", 200)
