"""The commands that rebuild an environment that existed, whose record names no index."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from msgspec.structs import replace

from wheelproof.pages.recipe import install_commands, settings
from wheelproof.records.model import Record
from wheelproof.records.pasting import exports
from wheelproof.sets.model import WheelSet, package_name, pinned_version
from wheelproof.sets.validation import credentials_in
from wheelproof.sets.vendors import is_gpu_library, is_on_pypi

_PIN = re.compile(r"([a-z0-9][a-z0-9-]*)==([\w.+!]+)")


@dataclass(frozen=True)
class Rebuild:
    """How to install an environment again, as far as that is known."""

    commands: str
    indexes_of: str | None
    """The set whose indexes the commands use."""
    unknown: list[str]
    """The pins that the commands leave out, because nobody knows their index."""


def recipe_for_existing(record: Record, sets: Sequence[WheelSet]) -> Rebuild:
    """Take from PyPI what it can have, and the rest from where a set takes the same pins."""
    pins = _pins(record)
    elsewhere = {name: version for name, version in pins.items() if not is_on_pypi(name, version)}
    packages = [f"{name}=={version}" for name, version in pins.items() if name not in elsewhere]
    indexes = []
    model = _set_with(elsewhere, record.set.target, sets)
    if model:
        for text in model.packages:
            if "@" in text and package_name(text) in elsewhere:
                del elsewhere[package_name(text)]
                packages.append(text)
        for index in model.index:
            names = [name for name in map(package_name, index.packages) if name in elsewhere]
            if names:
                own = [f"{name}=={elsewhere.pop(name)}" for name in names]
                indexes.append(replace(index, packages=own))
    unknown = [f"{name}=={version}" for name, version in elsewhere.items()]
    lines = _install_lines(replace(record.set, packages=packages, index=indexes, env={}))
    if unknown:
        lines.append("# Then install these from the index that had them, and never from PyPI:")
        lines += [f"#   {pin}" for pin in unknown]
    lines += exports(record.set.env)
    return Rebuild("\n".join(lines), model.name if model else None, unknown)


def _install_lines(wheel_set: WheelSet) -> list[str]:
    """Return the commands, less the library paths that a set would get: jaxcheck adds none."""
    left_out = [*settings(wheel_set, linked=False), "uv pip install"]  # That has no packages.
    return [line for line in install_commands(wheel_set).splitlines() if line not in left_out]


def _pins(record: Record) -> dict[str, str]:
    """Return the packages that decide a verdict. Only plain pins, since a record is not trusted."""
    texts = list(record.set.packages)
    for package in record.packages:
        if is_gpu_library(package.name):
            texts.append(f"{package.name}=={package.version}")
    return {match[1]: match[2] for match in map(_PIN.fullmatch, texts) if match}


def _set_with(
    wanted: Mapping[str, str], target: str | None, sets: Sequence[WheelSet]
) -> WheelSet | None:
    """Return the set that has most of the wanted pins on its indexes, and best for this target.

    A set that only overlaps them will not do: ROCm's indexes for two GPUs share some versions.
    """
    pins = set(wanted.items())
    best, best_rank = None, (0, True)
    for wheel_set in sets:
        offered = _pins_from_elsewhere(wheel_set)
        rank = (len(pins & offered), wheel_set.target == target)
        if rank > best_rank and (pins <= offered or offered <= pins) and _is_public(wheel_set):
            best, best_rank = wheel_set, rank
    return best


def _pins_from_elsewhere(wheel_set: WheelSet) -> set[tuple[str, str | None]]:
    """Return the name and version of each package that a set does not take from PyPI."""
    pins = set()
    for text, index in wheel_set.requirements:
        if index:
            pins.add((package_name(text), pinned_version(text)))
        elif wheel := re.search(r"@.*/[^/-]+-([^/-]+)-[^/]+\.whl", unquote(text)):
            pins.add((package_name(text), wheel[1]))
    return pins


def _is_public(wheel_set: WheelSet) -> bool:
    """Say whether a set's addresses may stand in a report. The user's own sets are among them."""
    addresses = [index.url for index in wheel_set.index] + wheel_set.packages
    return not credentials_in(wheel_set) and not any("file:" in text for text in addresses)
