"""Which sets a record speaks for, besides the one that it names.

Emulation and the compiler test only a set's plugin, so they speak for all sets with that plugin.
A fault speaks for all sets with the same wheels.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

from wheelproof.platforms import target_under
from wheelproof.records.model import Record
from wheelproof.sets.model import PYPI, WheelSet, package_name, pinned_version, public_url
from wheelproof.sets.vendors import family_of, is_simulator
from wheelproof.stages import INSTALL, JAX, STAGES

_CHANGES_NO_CODE = re.compile(r"\w+_PATH|HSA_OVERRIDE_GFX_VERSION|XLA_PYTHON_CLIENT_PREALLOCATE")
"""Variables that say where ROCm is, which GPU is meant, or when memory is taken."""


class Plugin(NamedTuple):
    """All that decides which machine code a program becomes."""

    wheels: frozenset[tuple[str, str, str]]
    """jax, jaxlib and the plugin's packages, each with its version and its index."""
    target: str | None
    flags: frozenset[tuple[str, str]]


def plugin_of(wheel_set: WheelSet) -> Plugin | None:
    """Return a set's plugin; None if it names none, or leaves a version open."""
    wheels = set()
    for text, index in wheel_set.requirements:
        name = package_name(text)
        if re.fullmatch(family_of(JAX.name), name):
            if (version := pinned_version(text)) is None:
                return None
            extras = "".join(re.findall(r"\[.*?\]", text))  # "jax[cuda13]" names a plugin.
            wheels.add((name + extras, version, public_url(index.url) if index else PYPI))
    if {name for name, _, _ in wheels} <= {"jax", "jaxlib"}:
        return None
    flags = {pair for pair in wheel_set.env.items() if not _CHANGES_NO_CODE.fullmatch(pair[0])}
    target = target_under(wheel_set.env, wheel_set.runs_as or wheel_set.target)
    return Plugin(frozenset(wheels), target, frozenset(flags))


def plugin_in(record: Record) -> Plugin | None:
    """Return the plugin that a record tested. Nobody knows who built an existing environment's."""
    return None if record.existing_environment else plugin_of(record.set)


def holds_for(stage: str, record: Record, wheel_set: WheelSet) -> bool:
    """Say whether a record's result for a stage holds for another set that has the same plugin.

    A stage that simulates is another program with another MuJoCo, Playground or Brax.
    """
    if stage == INSTALL:
        return False
    if stage in STAGES and not any(map(is_simulator, STAGES[stage].imports)):
        return True
    ours, theirs = wheel_set.pins, record.set.pins
    tested = theirs | {each.name: each.version for each in record.packages}
    return all(ours.get(name) == tested.get(name) for name in ours | theirs if is_simulator(name))


def is_for_its_target(wheel_set: WheelSet, record: Record) -> bool:
    target = (record.gpu and record.gpu.target) or record.set.target
    has_its_code = record.compiled_for == (wheel_set.runs_as or wheel_set.target)
    fits = wheel_set.target in (None, target) or has_its_code
    return record.set.platform == wheel_set.platform and fits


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
