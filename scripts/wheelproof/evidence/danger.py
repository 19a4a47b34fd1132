"""Harm: a fault, a freeze or a wrong result. docs/evidence.md has the rules.

A set's own harms are a danger to whoever runs it. Those of other sets on the same target are
hazards, until a GPU has run that stage with this set.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from wheelproof.evidence import machines, matching
from wheelproof.evidence.matrix import collate
from wheelproof.evidence.results import Observation
from wheelproof.evidence.rows import summarise_together
from wheelproof.evidence.summary import StageSummary
from wheelproof.records import store
from wheelproof.records.model import Record
from wheelproof.records.store import Stored
from wheelproof.sets.model import WheelSet
from wheelproof.stages import STAGES, role_of
from wheelproof.text import natural


def standing_harms(
    wheel_set: WheelSet,
    records: Iterable[Stored],
    asked: Collection[str] = (),
    here: str | None = None,
) -> list[Observation]:
    """Return the faults and freezes of this set's wheels that no passes have overruled.

    Every build has known defects, and users' programs differ, so those count only if `asked`.
    `here` is the id of the machine that is about to run the set.
    """
    own, of_its_plugin = _records_about(wheel_set, records)
    harms, passes, with_its_plugin = defaultdict(list), defaultdict(list), defaultdict(list)
    for result in _results_in(own, asked):
        stage, record = result.stage, result.stored.record
        if stage.faulted or machines.went_down(stage):
            if record.machine == here or not machines.is_the_machines_failure(stage, record):
                harms[stage.name].append(result)
        elif stage.status == "ok" and record.place.proves:
            passes[stage.name].append(result)
    for result in _results_in(of_its_plugin, asked):
        name = result.stage.name
        if not matching.holds_for(name, result.stored.record, wheel_set):
            continue
        if result.place.proves:
            with_its_plugin[name].append(result)
        elif result.stage.faulted and not result.place.has_whole_set:
            harms[name].append(result)
    standing: list[Observation] = []
    for name, found in harms.items():
        uncured = [harm for harm in found if not _is_cured_by(wheel_set, harm, passes[name])]
        standing += _not_cleared(uncured, passes[name], with_its_plugin[name], here)
    return standing


def stages_harmed(records: Iterable[Stored]) -> set[str]:
    """Return the stages in which a fault or a wrong result stands, among records of one set."""
    rows = [row for row in collate(records).rows if row.counts_for_its_set and row.place.proves]
    return {name for name, stage in summarise_together(rows).items() if stage.harm_stands}


def _records_about(
    wheel_set: WheelSet, records: Iterable[Stored]
) -> tuple[list[Stored], list[Stored]]:
    """Return the records that had its wheels, and the others that had its plugin.

    A set that follows the newest build is taken to be as it last computed.
    """
    records = (each for each in records if matching.is_for_its_target(wheel_set, each.record))
    if wheel_set.is_moving:
        records = list(records)
        last = store.newest(each for each in records if _is_a_build_of(wheel_set, each.record))
        if last is None:
            return [], []
        wheel_set = last.record.set
    own, of_its_plugin, plugin = [], [], matching.plugin_of(wheel_set)
    for stored in records:
        if matching.has_the_wheels(wheel_set, stored.record):
            own.append(stored)
        elif plugin and plugin == matching.plugin_in(stored.record):
            of_its_plugin.append(stored)
    return own, of_its_plugin


def _is_a_build_of(moving: WheelSet, record: Record) -> bool:
    start = "nightly of " if moving.nightly else f"{moving.framework.title} "
    was_pinned = (record.variant or "").startswith(start)
    return record.place.computes and was_pinned and moving.pins.keys() <= record.set.pins.keys()


def _results_in(records: list[Stored], asked: Collection[str]) -> Iterator[Observation]:
    keys = machines.machines_of(each.record for each in records)
    for stored, machine in zip(records, keys, strict=True):
        for stage in stored.record.stages:
            role = role_of(stage.name)
            if stage.name in asked or (role.published and not role.is_defect):
                yield Observation(stage, stored, machine)


def _is_cured_by(wheel_set: WheelSet, harm: Observation, passes: list[Observation]) -> bool:
    """Say whether the set has variables that the harmful run lacked, and passes with them.

    Work that only a report describes has no stage here, so no run could show that pass.
    """
    if wheel_set.env.items() <= harm.stored.record.set.env.items():
        return False
    has_passed = any(each.stored.record.set.env == wheel_set.env for each in passes)
    return has_passed or harm.stage.name not in STAGES


def _not_cleared(
    harms: list[Observation],
    passes: list[Observation],
    with_its_plugin: list[Observation],
    here: str | None,
) -> Iterator[Observation]:
    """Yield those of one stage's harms that stand. A pass with more variables clears none."""
    on_devices = [harm for harm in harms if harm.place.proves]
    for harm in harms:
        variables = harm.stored.record.set.env.items()
        alike = [each for each in passes if each.stored.record.set.env.items() <= variables]
        if harm.place.proves:
            is_cleared = _is_outvoted(harm, on_devices, alike, here)
        else:
            is_cleared = any(each.overrules(harm) for each in alike + with_its_plugin)
        if not is_cleared:
            yield harm


def _is_outvoted(
    harm: Observation, harms: list[Observation], passes: list[Observation], here: str | None
) -> bool:
    """Say whether more machines pass than were harmed. A harm on this machine is never outvoted."""
    passes = [each for each in passes if each.speaks_against(harm)]
    if not passes:
        return False
    # A power cut looks just like one freeze, and a bad machine can be mended.
    is_one_freeze = len(harms) == 1 and not harm.stage.faulted
    if is_one_freeze or machines.is_the_machines_failure(harm.stage, harm.stored.record):
        later = [each for each in passes if each.recency > harm.recency]
        if any(each.machine == harm.machine for each in later):
            return True
    harmed = {each.machine for each in harms}
    voters = [each for each in passes if not machines.would_excuse_a_fault(each.stored.record)]
    passing = machines.count_others({each.machine for each in voters}, harmed)
    return passing > len(harmed) and harm.machine.id != here


class Outlook(NamedTuple):
    """Training that has only ever failed on a target."""

    failures: list[Observation]
    worked: list[str]
    """The other kinds of training, which have worked there."""


def training_outlook(stages: list[StageSummary]) -> Outlook | None:
    """Each kind of training speaks only for itself: a cartpole clears no legged robot."""
    training = [stage for stage in stages if role_of(stage.name).trains]
    worked = {stage.name for stage in training if any(each.works for each in stage.history)}
    failures = [each for stage in training if stage.name not in worked for each in stage.failing]
    return Outlook(failures, sorted(worked)) if failures else None


def hazards_for(wheel_set: WheelSet, stages: list[StageSummary]) -> list[Observation]:
    """Return the newest harm in each of other sets' stages, the gravest first."""
    harms = [each for stage in stages if stage.harm_stands for each in stage.failing]
    harms = [each for each in harms if each.gravity and not _is_past(each, wheel_set, stages)]
    newest = {each.stage.name: each for each in sorted(harms, key=lambda each: each.recency)}
    hazards = sorted(newest.values(), key=lambda each: (each.gravity, each.recency), reverse=True)
    if any(role_of(name).underlies_training for name in newest):
        # Training's wrong values follow from that one.
        return [h for h in hazards if h.stage.faulted or not role_of(h.stage.name).trains]
    return hazards


def _is_past(harm: Observation, wheel_set: WheelSet, stages: list[StageSummary]) -> bool:
    """Say whether a set is newer than the harm, and a GPU has passed that stage with such a set."""
    alike = (stage for stage in stages if stage.name == harm.stage.name and stage.works)
    passed = (stage.history[0].stored.record.set for stage in alike)
    harmed = _version(harm.stored.record.set)
    return _version(wheel_set) > harmed and any(_version(each) > harmed for each in passed)


def _version(wheel_set: WheelSet) -> list[tuple[int, str]]:
    return natural(wheel_set.pins.get(wheel_set.framework.name) or "")
