"""Whether a set is known to fault a GPU or take a machine down. docs/advice.md has the rules."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from wheelproof.evidence.machines import (
    count_others,
    is_the_machines_failure,
    machines_of,
    went_down,
    would_excuse_a_fault,
)
from wheelproof.evidence.rows import Result, recency
from wheelproof.host.probe import machine_id
from wheelproof.records import store
from wheelproof.records.model import Record
from wheelproof.records.places import PLACES
from wheelproof.records.store import Stored
from wheelproof.sets.model import WheelSet
from wheelproof.sets.vendors import is_simulator
from wheelproof.stages import STAGES, role_of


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
    harms = standing_harms(wheel_set, records, asked)
    if only_if_asked:
        harms = [
            each for each in harms if each.stage.name in asked or each.stage.name not in STAGES
        ]
    if not harms:
        return None

    def kind(harm: Result) -> tuple[int, bool]:
        return PLACES.index(harm.place), not harm.stage.faulted

    worst = min(harms, key=kind)
    stages = ", ".join(sorted({harm.stage.name for harm in harms if kind(harm) == kind(worst)}))
    place = worst.place
    if not worst.stage.faulted:
        return f"is known to take a machine down, in {stages}"
    if place.proves:
        return f"is known to fault the GPU, in {stages}"
    return f"{place.fails.format(stages=stages)} with {place.fault}, so it may fault a GPU"


def standing_harms(
    wheel_set: WheelSet, records: Iterable[Stored], asked: Collection[str] = ()
) -> list[Result]:
    """Return the faults and freezes of this set's wheels that no passes have overruled.

    Every build has known defects, and users' programs differ, so those count only if `asked`.
    """
    own = _records_of_its_wheels(wheel_set, records)
    harms, passes = defaultdict(list), defaultdict(list)
    for stored, machine in zip(own, machines_of(each.record for each in own), strict=True):
        for stage in stored.record.stages:
            role = role_of(stage.name)
            if stage.name not in asked and (role.is_defect or not role.published):
                continue
            if stage.faulted or went_down(stage):
                is_here = stored.record.machine == machine_id()
                if is_here or not is_the_machines_failure(stage, stored.record):
                    harms[stage.name].append(Result(stage, stored, machine))
            elif stage.status == "ok" and stored.record.place.proves:
                passes[stage.name].append(Result(stage, stored, machine))
    standing = []
    for name, found in harms.items():
        found = [harm for harm in found if not _is_cured_by(wheel_set, harm, passes[name])]
        standing += [harm for harm in found if _stands(harm, found, passes[name])]
    return standing


def _is_cured_by(wheel_set: WheelSet, harm: Result, passes: list[Result]) -> bool:
    """Say whether the set has variables that the harmful run lacked, and passes with them.

    Work that only a report describes has no stage here, so no run could show that pass.
    """
    if wheel_set.env.items() <= harm.stored.record.set.env.items():
        return False
    has_passed = any(each.stored.record.set.env == wheel_set.env for each in passes)
    return has_passed or harm.stage.name not in STAGES


def _stands(harm: Result, harms: list[Result], passes: list[Result]) -> bool:
    variables = harm.stored.record.set.env.items()
    passes = [each for each in passes if each.stored.record.set.env.items() <= variables]
    passes = [each for each in passes if each.is_real or not harm.is_real]
    if not harm.place.proves:
        return not passes
    harms = [each for each in harms if each.place.proves]
    # A power cut looks just like one freeze, and a bad machine can be mended.
    is_one_freeze = len(harms) == 1 and not harm.stage.faulted
    if is_one_freeze or is_the_machines_failure(harm.stage, harm.stored.record):
        later = [each for each in passes if recency(each.stored) > recency(harm.stored)]
        if any(each.machine == harm.machine for each in later):
            return False
    harmed = {each.machine for each in harms}
    passing = {each.machine for each in passes if not would_excuse_a_fault(each.stored.record)}
    return count_others(passing, harmed) <= len(harmed) or harm.machine.id == machine_id()


def _records_of_its_wheels(wheel_set: WheelSet, records: Iterable[Stored]) -> list[Stored]:
    """Select them. A set that follows the newest build is taken to be as it last computed."""
    records = (each for each in records if is_for_its_target(wheel_set, each.record))
    if wheel_set.is_moving:
        records = list(records)
        last = store.newest(each for each in records if _is_a_build_of(wheel_set, each.record))
        if last is None:
            return []
        wheel_set = last.record.set
    pins = wheel_set.pins
    return [each for each in records if _has_the_wheels(pins, each.record)]


def is_for_its_target(wheel_set: WheelSet, record: Record) -> bool:
    target = (record.gpu and record.gpu.target) or record.set.target
    return record.set.platform == wheel_set.platform and wheel_set.target in (None, target)


def _is_a_build_of(moving: WheelSet, record: Record) -> bool:
    start = "nightly of " if moving.nightly else f"{moving.framework.title} "
    was_pinned = (record.variant or "").startswith(start)
    return record.place.computes and was_pinned and moving.pins.keys() <= record.set.pins.keys()


def _has_the_wheels(pins: dict[str, str | None], record: Record) -> bool:
    """Say whether a record had these pins.

    A set names fewer packages than a venv holds, so either side may know more than the other. Only
    ROCm must be in both or in neither, since a plugin without it loads the system's.
    """
    theirs = record.set.pins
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
