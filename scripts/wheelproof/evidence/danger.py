"""The faults and freezes that make a set dangerous to run. docs/evidence.md has the rules."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from wheelproof.evidence import matching
from wheelproof.evidence.machines import count_others, is_the_machines_failure, machines_of
from wheelproof.evidence.matrix import collate
from wheelproof.evidence.results import Observation, voters_against
from wheelproof.evidence.rows import summarise_together
from wheelproof.records import store
from wheelproof.records.model import Record
from wheelproof.records.store import Stored
from wheelproof.sets.model import WheelSet
from wheelproof.stages import STAGES, role_of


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
    for result in _observations(own, asked):
        stage, record = result.stage, result.stored.record
        if result.faulted_or_froze:
            if record.machine == here or not is_the_machines_failure(stage, record):
                harms[stage.name].append(result)
        elif stage.status == "ok" and record.place.proves:
            passes[stage.name].append(result)
    for result in _observations(of_its_plugin, asked):
        name = result.stage.name
        if not matching.holds_for(name, result.stored.record, wheel_set):
            continue
        if result.place.proves:
            with_its_plugin[name].append(result)
        elif result.stage.faulted and not result.place.has_whole_set:
            harms[name].append(result)
    standing: list[Observation] = []
    for name, seen in harms.items():
        uncured = [harm for harm in seen if not _is_cured_by(wheel_set, harm, passes[name])]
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
    records = (each for each in records if not each.record.added_packages)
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


def _observations(records: list[Stored], asked: Collection[str]) -> Iterator[Observation]:
    keys = machines_of(each.record for each in records)
    for stored, machine in zip(records, keys, strict=True):
        for stage in stored.record.stages:
            role = role_of(stage.name)
            if stage.name in asked or (role.published and role.is_weighed and not role.is_defect):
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
    """A pass with more variables than the harmful run had clears nothing."""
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
    """A harm on this very machine is never outvoted."""
    # A power cut looks just like one freeze, and a bad machine can be mended.
    is_one_freeze = len(harms) == 1 and not harm.stage.faulted
    if is_one_freeze or is_the_machines_failure(harm.stage, harm.stored.record):
        later = [each for each in passes if each.recency > harm.recency]
        if any(each.machine == harm.machine and each.speaks_against(harm) for each in later):
            return True
    harmed = {each.machine for each in harms}
    passing = count_others(voters_against([harm], passes), harmed)
    return passing > len(harmed) and harm.machine.id != here
