"""The good set that a venv is most like, and how the two differ."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement

from wheelproof.diagnosis import Workaround, workaround_named
from wheelproof.errors import BadInput
from wheelproof.evidence.advice import has_its_rocm, recommend
from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.needs import needs_of
from wheelproof.evidence.rows import Row
from wheelproof.host.model import Host
from wheelproof.platforms import PLATFORMS
from wheelproof.records import store
from wheelproof.sets.model import WheelSet, package_name
from wheelproof.sets.vendors import is_simulator, vendors
from wheelproof.sets.venv import Venv
from wheelproof.stages import LOAD, Framework, role_of


@dataclass(frozen=True)
class Difference:
    """A package whose version in the venv is not the set's. None stands for no such package."""

    package: str
    in_venv: str | None
    in_set: str | None

    def __str__(self) -> str:
        return f"{self.package}: {self.in_venv or 'none'} here, {self.in_set or 'none'} in the set"


@dataclass(frozen=True)
class Nearest:
    wheel_set: WheelSet
    evidence: str
    """What is known of it, as words that follow its name."""
    differences: list[Difference]
    workarounds: list[Workaround]
    """What it needs besides its own variables."""


def nearest_set(
    venv: Venv,
    framework: Framework,
    target: str,
    failed_stage: str | None,
    *,
    host: Host,
    sets: Sequence[WheelSet],
    rows: Sequence[Row],
    here: str | None = None,
    suspects: Collection[str] = (),
) -> Nearest | None:
    """Choose among the sets that `recommend` offers, in its order, one to compare the venv with.

    That is the first of those that work and differ least, or else the first of all. `here` is the
    id of this machine. `suspects` are packages to compare even if the set does not pin them.
    """
    offered = recommend(target, rows, sets, needs_of(framework).required, host).offered
    usable = [
        candidate
        for candidate in offered
        if _is_pinned_and_runnable(candidate.pool.wheel_set, host)
        and not _is_known_to_fail(candidate, failed_stage, here)
    ]
    if not usable:
        return None
    working = [candidate for candidate in usable if candidate.works]
    if not working:
        wheel_set = usable[0].pool.wheel_set
        words = f"which is the most promising: none is known to work on {target}"
        return Nearest(wheel_set, words, differences(venv, wheel_set), _needed_flags(usable[0]))

    proven = [candidate for candidate in working if failed_stage in candidate.stages] or working
    best = min(proven, key=lambda candidate: len(differences(venv, candidate.pool.wheel_set)))
    wheel_set = best.pool.wheel_set
    ran = [row for row in best.pool.rows if row.place.proves]
    has_run = any(row.record.is_suite_run for row in ran)
    words = f"which {'works' if has_run else 'is reported to work'} on {target}"
    if failed_stage and failed_stage not in best.pool.stages:
        words += f" but has no result for {failed_stage}"
    different = differences(venv, wheel_set)
    if unpinned := set(suspects) - wheel_set.pins.keys():
        for name, version in _tested_versions(ran[0]).items():
            if name in unpinned and venv.packages.get(name) != version:
                different.append(Difference(name, venv.packages.get(name), version))
    return Nearest(wheel_set, words, different, _needed_flags(best))


def _tested_versions(row: Row) -> dict[str, str]:
    """A row keeps only the notable packages. Its file has the others too, such as numpy."""
    try:
        return store.read(row.newest.path).record.versions
    except BadInput:
        return row.record.versions


def _is_pinned_and_runnable(wheel_set: WheelSet, host: Host) -> bool:
    platform, names = PLATFORMS[wheel_set.platform], wheel_set.pins | _plugins_of_extras(wheel_set)
    needed = max((platform.least_driver.get(name, 0) for name in names), default=0)
    gpus = [gpu for gpu in host.gpus if platform.runs_on(gpu.vendor)]
    drivers = [re.match(r"\d+", gpu.driver or "") for gpu in gpus]
    is_too_old = any(major and int(major[0]) < needed for major in drivers)
    return has_its_rocm(wheel_set, host) and not (wheel_set.is_moving or is_too_old)


def _is_known_to_fail(candidate: Assessment, failed_stage: str | None, here: str | None) -> bool:
    """Advice offers a set that fails only in work that nobody asked for, such as training.

    A repair does not know what the venv is for, so any failure that stands rules the set out.
    """
    for name, stage in candidate.stages.items():
        is_ours = name == failed_stage or any(seen.machine.id == here for seen in stage.failing)
        if stage.failing and (is_ours or (role_of(name).group != LOAD and not stage.works)):
            return True
    return False


def _needed_flags(candidate: Assessment) -> list[Workaround]:
    cures = dict.fromkeys(stage.cures[0] for stage in candidate.stages.values() if stage.cures)
    parts = dict.fromkeys(part for cure in cures for part in cure.split("+"))
    return [cure for cure in map(workaround_named, parts) if cure and not cure.python]


def differences(venv: Venv, wheel_set: WheelSet) -> list[Difference]:
    """Compare the set's pins with the venv, and list what the venv has that competes with them.

    A venv need not have the simulators, so those count only if it does.
    """
    different = []
    for text, _ in wheel_set.requirements:
        name, requirement = package_name(text), Requirement(text)
        installed = venv.packages.get(name)
        wanted = wheel_set.pins[name] or str(requirement.specifier) or "any"
        if installed is None and not is_simulator(name):
            different.append(Difference(name, None, wanted))
        elif installed and not requirement.specifier.contains(installed, prereleases=True):
            different.append(Difference(name, installed, wanted))
    through_extras = _plugins_of_extras(wheel_set)
    for name, version in through_extras.items():
        if venv.packages.get(name) != version:
            different.append(Difference(name, venv.packages.get(name), version))
    competing = vendors().competing[wheel_set.framework.name]
    for name, version in venv.packages.items():
        if re.fullmatch(competing, name) and name not in wheel_set.pins | through_extras:
            different.append(Difference(name, version, None))
    return different


def _plugins_of_extras(wheel_set: WheelSet) -> dict[str, str | None]:
    """Return the plugin's packages for a set that names them by an extra, as jax[cuda13] does."""
    plugins = {}
    for text in wheel_set.packages:
        if package_name(text) == "jax":
            for extra in Requirement(text).extras:
                for part in ("plugin", "pjrt"):
                    plugins[f"jax-{extra.partition('-')[0]}-{part}"] = wheel_set.pins["jax"]
    return {name: version for name, version in plugins.items() if name not in wheel_set.pins}
