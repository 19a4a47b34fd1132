"""Find where the packages of an existing venv came from, so that they can be installed again.

An installer does not note the index that it used. A set with the same pins may know it.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from wheelproof.errors import BadInput
from wheelproof.sets.installing.commands import pip_reinstall
from wheelproof.sets.installing.contents import read_manifest
from wheelproof.sets.model import Index, Package, WheelSet, package_name, pinned_version, public_url
from wheelproof.sets.validation import credentials_in
from wheelproof.sets.vendors import is_gpu_library, is_on_pypi
from wheelproof.sets.venv import Venv, distributions_on

_PIN = re.compile(r"([a-z0-9][a-z0-9-]*)==([\w.+!]+)")


def is_plain_pin(package: Package) -> bool:
    """Say whether a recorded package is a name and a version, and can mean nothing else to uv."""
    return _PIN.fullmatch(f"{package.name}=={package.version}") is not None


def reinstall(name: str, venv: Venv, sets: Sequence[WheelSet]) -> str | None:
    """Return the command that puts a package back, or None if nothing says where its wheel is."""
    version = venv.packages[name]
    pin = f"{name}=={version}"
    if direct_url := distributions_on(venv.paths)[name].read_text("direct_url.json"):
        address = _wheel_address(direct_url)
        return pip_reinstall(venv, f"{name} @ {address}") if address else None
    index = _index_in_manifest(name, version, venv)
    if index or is_on_pypi(name, version):
        return pip_reinstall(venv, pin, index)
    for wheel_set in sets:
        if index := _origins(wheel_set).get((name, version)):
            return pip_reinstall(venv, pin, index)
    return None


def _wheel_address(direct_url: str) -> str | None:
    try:
        url = json.loads(direct_url)["url"]
        address, parts = public_url(url), urlsplit(url)
    except (ValueError, LookupError, TypeError):
        return None
    is_gone = parts.scheme == "file" and not Path(unquote(parts.path)).exists()
    return address if parts.path.endswith(".whl") and not is_gone else None


def _index_in_manifest(name: str, version: str, venv: Venv) -> Index | None:
    try:
        manifest = read_manifest(venv.python.parent.parent, "")
    except BadInput:
        return None
    is_same_build = any((p.name, p.version) == (name, version) for p in manifest.packages)
    return manifest.resolved.index_by_package.get(name) if is_same_build else None


def reconstruct(
    recorded: WheelSet, packages: Sequence[Package], sets: Sequence[WheelSet]
) -> tuple[WheelSet, str | None, list[str]]:
    """Turn what jaxcheck recorded of a venv into a set that can be installed.

    Also return the name of the set whose indexes it takes, and the pins left out for want of one.
    """
    texts = list(recorded.packages)
    texts += [f"{p.name}=={p.version}" for p in packages if is_gpu_library(p.name)]
    # Only plain pins, since a record is not trusted.
    pins = {match[1]: match[2] for match in map(_PIN.fullmatch, texts) if match}
    elsewhere = {name: version for name, version in pins.items() if not is_on_pypi(name, version)}
    direct = [f"{name}=={version}" for name, version in pins.items() if name not in elsewhere]
    indexes = []
    if donor := _best_matching_set(elsewhere, recorded.target, sets):
        for text in donor.packages:
            if "@" in text and package_name(text) in elsewhere:
                del elsewhere[package_name(text)]
                direct.append(text)
        for index in donor.index:
            names = [name for name in map(package_name, index.packages) if name in elsewhere]
            if names:
                pinned = [f"{name}=={elsewhere.pop(name)}" for name in names]
                indexes.append(replace(index, packages=pinned))
    unknown = [f"{name}=={version}" for name, version in elsewhere.items()]
    return replace(recorded, packages=direct, index=indexes), donor.name if donor else None, unknown


def _best_matching_set(
    wanted: Mapping[str, str], target: str | None, sets: Sequence[WheelSet]
) -> WheelSet | None:
    """Return the set that has most of the wanted pins on its indexes, and best for this target.

    A set that only overlaps them will not do: ROCm's indexes for two GPUs share some versions.
    """
    pins = set(wanted.items())
    best, best_fit = None, (0, True)
    for wheel_set in filter(_is_public, sets):
        offered = set(_origins(wheel_set))
        fit = (len(pins & offered), wheel_set.target == target)
        if fit > best_fit and (pins <= offered or offered <= pins):
            best, best_fit = wheel_set, fit
    return best


def _origins(wheel_set: WheelSet) -> dict[tuple[str, str | None], Index | None]:
    """Map each name and version that is not from PyPI to its index; None for a wheel's address."""
    origins: dict[tuple[str, str | None], Index | None] = {}
    for text, index in wheel_set.requirements:
        if index:
            origins[package_name(text), pinned_version(text)] = index
        elif wheel := re.search(r"@.*/[^/-]+-([^/-]+)-[^/]+\.whl", unquote(text)):
            origins[package_name(text), wheel[1]] = None
    return origins


def _is_public(wheel_set: WheelSet) -> bool:
    """Say whether a set's addresses may stand in a report. The user's own sets are among them."""
    addresses = [index.url for index in wheel_set.index] + wheel_set.packages
    return not credentials_in(wheel_set) and not any("file:" in text for text in addresses)
