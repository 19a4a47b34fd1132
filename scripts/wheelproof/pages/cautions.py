"""What to warn of when someone is about to install a set, or to run one."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from wheelproof.evidence.advice import Recommendation, has_its_rocm
from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.danger import standing_harms
from wheelproof.evidence.hazards import Hazards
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


class Caution(NamedTuple):
    brief: str
    text: str
    is_of_other_sets: bool = False


def cautions_for(judged: Assessment, advice: Recommendation) -> list[Caution]:
    target, hazards = advice.target, Hazards(advice.pools, judged.framework)
    cautions = _system_rocm_cautions(judged.pool.wheel_set, advice.host)
    flaws = [Caution(flaw, f"With this set: {flaw}.") for flaw in flaws_of(judged)]
    cautions += _capped(flaws, "flaw")
    if outlook := training_outlook(target, hazards):
        cautions.append(Caution("training crashed", outlook, is_of_other_sets=True))
    told = {failure.stage.name for failure in hazards.training_failures}
    harms = [harm for harm in hazards.open_for(judged.pool) if harm.stage.name not in told]
    return cautions + _capped([_hazard(harm, target) for harm in harms], "hazard")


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
    named = {_stage_and_gpu(harm, wheel_set) for harm in harms if kind(harm) == kind(worst)}
    stages, place = ", ".join(sorted(named)), worst.place
    if not worst.stage.faulted:
        return f"is known to take a machine down, in {stages}"
    if place.proves:
        return f"is known to fault the GPU, in {stages}"
    return f"{place.qualified(f'fails {stages}')} with {place.fault}, so it may fault a GPU"


def _stage_and_gpu(harm: Observation, wheel_set: WheelSet) -> str:
    """A set with no target, as under WSL, may meet any GPU, so say which one came to harm."""
    record = harm.stored.record
    gpu = (record.gpu and record.gpu.target) or record.set.target
    return harm.stage.name if gpu in (None, wheel_set.target) else f"{harm.stage.name} on {gpu}"


def _capped(cautions: list[Caution], noun: str) -> list[Caution]:
    if len(cautions) <= _MAX_OF_A_KIND:
        return cautions
    more = count(len(cautions) - _MAX_OF_A_KIND, f"lesser {noun}")
    rest = cautions[-1]._replace(brief=more, text=f"The matrix shows {more} too.")
    return [*cautions[:_MAX_OF_A_KIND], rest]


def _system_rocm_cautions(wheel_set: WheelSet, host: Host | None) -> list[Caution]:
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
    own = [each.brief for each in cautions if not each.is_of_other_sets]
    others = listed(*(each.brief for each in cautions if each.is_of_other_sets))
    return "; ".join([*own, f"with other sets, {others}"] if others else own)


def training_outlook(target: str, hazards: Hazards) -> str | None:
    failures = hazards.training_failures
    if not failures:
        return None
    is_only_reported = all(failure.stored.record.is_reported for failure in failures)
    verb = "is reported to crash" if is_only_reported else "has failed"
    learners = " and ".join(role_of(name).learner for name in sorted(hazards.trained))
    known = f"only {learners} has trained on a GPU" if learners else "no success on a GPU is known"
    return f"MJX training {verb} on {target} with {_framework_versions(failures)}, and {known}."


def _hazard(harm: Observation, target: str) -> Caution:
    name, versions = one_line(harm.stage.name, 40), _framework_versions([harm])
    what = f"a GPU fault in {name}" if harm.stage.faulted else f"wrong values in {name}"
    seen = "Reported" if harm.stored.record.is_reported else "Seen"
    text = f"{seen} on {target} with {versions}, and not ruled out for this set: {what}."
    if error := one_line(harm.verdict.error or "", 160).replace("`", ""):
        text += f" {error.removesuffix('.')}."
    return Caution(what, text, is_of_other_sets=True)


def _framework_versions(results: Sequence[Observation]) -> str:
    framework = results[0].stored.record.set.framework
    pins = {each.stored.record.set.pins.get(framework.name) for each in results}
    versions = sorted((pin or "of an unknown version" for pin in pins), key=natural)
    return one_line(f"{framework.title} {' and '.join(versions)}", 200)
