"""What has gone wrong on a target with some sets, and may with others that have not been tried."""

from collections.abc import Iterable
from typing import NamedTuple

from wheelproof.evidence.pooling import Pool
from wheelproof.evidence.results import Observation
from wheelproof.evidence.summary import StageSummary
from wheelproof.sets.model import WheelSet
from wheelproof.stages import role_of
from wheelproof.text import natural


class Outlook(NamedTuple):
    """Training that has only ever failed on a target."""

    failures: list[Observation]
    worked: list[str]
    """The other kinds of training, which have worked there."""


def training_outlook(pools: Iterable[Pool]) -> Outlook | None:
    """Each kind of training speaks only for itself: a cartpole clears no legged robot."""
    training = [stage for stage in _stages_on_a_device(pools) if role_of(stage.name).trains]
    worked = {stage.name for stage in training if any(each.works for each in stage.history)}
    failures = [each for stage in training if stage.name not in worked for each in stage.failing]
    return Outlook(failures, sorted(worked)) if failures else None


def hazards_for(pool: Pool, pools: Iterable[Pool]) -> list[Observation]:
    """Return a fault or a wrong result of other sets for each stage that no GPU has run with this.

    A pass in emulation lifts none: the cause may lie in the driver or in AMD's libraries.
    """
    stages, harms = _stages_on_a_device(pools), []
    for stage in stages:
        own = pool.stages.get(stage.name)
        if stage.harm_stands and not (own and own.place.proves):
            harms += [each for each in stage.failing if each.gravity]
    harms = [each for each in harms if not _is_of_the_past(each, pool.wheel_set, stages)]
    newest = {each.stage.name: each for each in sorted(harms, key=lambda each: each.recency)}
    return sorted(newest.values(), key=lambda each: (each.gravity, each.recency), reverse=True)


def _is_of_the_past(harm: Observation, wheel_set: WheelSet, stages: list[StageSummary]) -> bool:
    """Say whether a set is newer than the harm, and a GPU has passed that stage with such a set."""
    alike = (stage for stage in stages if stage.name == harm.stage.name and stage.works)
    passed = (stage.history[0].stored.record.set for stage in alike)
    harmed = _version(harm.stored.record.set)
    return _version(wheel_set) > harmed and any(_version(each) > harmed for each in passed)


def _version(wheel_set: WheelSet) -> list[tuple[int, str]]:
    return natural(wheel_set.pins.get(wheel_set.framework.name) or "")


def _stages_on_a_device(pools: Iterable[Pool]) -> list[StageSummary]:
    """Return the stages of the pools that a device has run. Failures by another name stay out."""
    found = []
    for pool in pools:
        ran = {name for row in pool.own_rows if row.place.proves for name in row.stages}
        found += [stage for name, stage in pool.stages.items() if name in ran]
    return found
