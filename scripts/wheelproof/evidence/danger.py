"""Whether a set is known to fault a GPU or take a machine down. docs/advice.md has the rules."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from wheelproof.evidence.machines import (
    count_others,
    is_the_machines_failure,
    machines_of,
    went_down,
    would_excuse_a_fault,
)
from wheelproof.evidence.matrix import collate
from wheelproof.evidence.plugins import holds_for, plugin_in, plugin_of
from wheelproof.evidence.results import Observation
from wheelproof.evidence.rows import summarise_together
from wheelproof.records import store
from wheelproof.records.model import Record
from wheelproof.records.store import Stored
from wheelproof.sets.model import WheelSet
from wheelproof.sets.vendors import is_simulator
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
    harms, passes = defaultdict(list), defaultdict(list)
    for result in _results_in(own, asked):
        stage, record = result.stage, result.stored.record
        if stage.faulted or went_down(stage):
            if record.machine == here or not is_the_machines_failure(stage, record):
                harms[stage.name].append(result)
        elif stage.status == "ok" and record.place.proves:
            passes[stage.name].append(result)
    with_its_plugin = defaultdict(list)
    for result in _results_in(of_its_plugin, asked):
        stage = result.stage
        if not holds_for(stage.name, result.stored.record, wheel_set):
            continue
        if result.place.proves and result.works_as_built:
            with_its_plugin[stage.name].append(result)
        elif stage.faulted and not result.place.has_whole_set:
            harms[stage.name].append(result)
    standing = []
    for name, found in harms.items():
        found = [harm for harm in found if not _is_overruled(harm, with_its_plugin[name])]
        found = [harm for harm in found if not _is_cured_by(wheel_set, harm, passes[name])]
        standing += [harm for harm in found if _stands(harm, found, passes[name], here)]
    return standing


def stages_harmed(records: Iterable[Stored]) -> set[str]:
    """Return the stages in which a fault or a wrong result stands, among records of one set."""
    rows = [row for row in collate(records).rows if row.counts_for_its_set and row.place.proves]
    return {name for name, stage in summarise_together(rows).items() if stage.harm_stands}


def _results_in(records: list[Stored], asked: Collection[str]) -> Iterator[Observation]:
    for stored, machine in zip(records, machines_of(each.record for each in records), strict=True):
        for stage in stored.record.stages:
            role = role_of(stage.name)
            if stage.name in asked or (role.published and not role.is_defect):
                yield Observation(stage, stored, machine)


def _is_overruled(harm: Observation, passes: list[Observation]) -> bool:
    return not harm.place.proves and any(each.is_as_real_as(harm) for each in passes)


def _is_cured_by(wheel_set: WheelSet, harm: Observation, passes: list[Observation]) -> bool:
    """Say whether the set has variables that the harmful run lacked, and passes with them.

    Work that only a report describes has no stage here, so no run could show that pass.
    """
    if wheel_set.env.items() <= harm.stored.record.set.env.items():
        return False
    has_passed = any(each.stored.record.set.env == wheel_set.env for each in passes)
    return has_passed or harm.stage.name not in STAGES


def _stands(
    harm: Observation, harms: list[Observation], passes: list[Observation], here: str | None
) -> bool:
    if not passes:
        return True
    variables = harm.stored.record.set.env.items()
    passes = [each for each in passes if each.stored.record.set.env.items() <= variables]
    passes = [each for each in passes if each.is_as_real_as(harm)]
    if not harm.place.proves:
        return not passes
    harms = [each for each in harms if each.place.proves]
    # A power cut looks just like one freeze, and a bad machine can be mended.
    is_one_freeze = len(harms) == 1 and not harm.stage.faulted
    if is_one_freeze or is_the_machines_failure(harm.stage, harm.stored.record):
        later = [each for each in passes if each.recency > harm.recency]
        if any(each.machine == harm.machine for each in later):
            return False
    harmed = {each.machine for each in harms}
    passing = {each.machine for each in passes if not would_excuse_a_fault(each.stored.record)}
    return count_others(passing, harmed) <= len(harmed) or harm.machine.id == here


def _records_about(
    wheel_set: WheelSet, records: Iterable[Stored]
) -> tuple[list[Stored], list[Stored]]:
    """Return the records that had its wheels, and the others that had its plugin.

    A set that follows the newest build is taken to be as it last computed.
    """
    records = (each for each in records if is_for_its_target(wheel_set, each.record))
    if wheel_set.is_moving:
        records = list(records)
        last = store.newest(each for each in records if _is_a_build_of(wheel_set, each.record))
        if last is None:
            return [], []
        wheel_set = last.record.set
    own, of_its_plugin, plugin = [], [], plugin_of(wheel_set)
    for stored in records:
        if has_the_wheels(wheel_set, stored.record):
            own.append(stored)
        elif plugin and plugin == plugin_in(stored.record):
            of_its_plugin.append(stored)
    return own, of_its_plugin


def is_for_its_target(wheel_set: WheelSet, record: Record) -> bool:
    target = (record.gpu and record.gpu.target) or record.set.target
    has_its_code = record.compiled_for == (wheel_set.runs_as or wheel_set.target)
    fits = wheel_set.target in (None, target) or has_its_code
    return record.set.platform == wheel_set.platform and fits


def _is_a_build_of(moving: WheelSet, record: Record) -> bool:
    start = "nightly of " if moving.nightly else f"{moving.framework.title} "
    was_pinned = (record.variant or "").startswith(start)
    return record.place.computes and was_pinned and moving.pins.keys() <= record.set.pins.keys()


def has_the_wheels(wheel_set: WheelSet, record: Record) -> bool:
    """Say whether a record had a set's pins.

    A set names fewer packages than a venv holds, so either side may know more than the other. Only
    ROCm must be in both or in neither, since a plugin without it loads the system's.
    """
    pins, theirs = wheel_set.pins, record.set.pins
    if pins == theirs:
        return True
    held = {each.name: each.version for each in record.packages if not is_simulator(each.name)}
    held |= {name: version for name, version in theirs.items() if version}
    shared = [name for name in held if pins.get(name)]
    if not shared or any(pins[name] != held[name] for name in shared):
        return False
    names = held.keys() | theirs.keys()
    if _brings_rocm(pins) != _brings_rocm(names):
        return False
    only_ours, only_theirs = pins.keys() - names, theirs.keys() - pins.keys()
    return all(map(is_simulator, only_ours)) or all(map(is_simulator, only_theirs))


def _brings_rocm(packages: Collection[str]) -> bool:
    return "rocm" in packages or "rocm-sdk-core" in packages
