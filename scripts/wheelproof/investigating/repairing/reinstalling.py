"""The command that puts an installed package back, from where it came."""

import json
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from wheelproof.errors import BadInput
from wheelproof.installing.manifest import read_manifest
from wheelproof.investigating.repairing.commands import VenvCommands
from wheelproof.sets.index import public_url
from wheelproof.sets.model import Index, WheelSet, package_name, pinned_version
from wheelproof.sets.vendors import is_on_pypi
from wheelproof.sets.venv import Venv, distributions_on


def reinstall(name: str, venv: Venv, sets: Sequence[WheelSet]) -> str | None:
    """Return None if PyPI cannot have this build, and none of `sets` says which index does."""
    commands, version = VenvCommands(venv), venv.packages[name]
    pin = f"{name}=={version}"
    if origin := distributions_on(venv.paths)[name].read_text("direct_url.json"):
        address = _address_in(origin)
        return commands.reinstall(f"{name} @ {address}") if address else None
    if index := _index_that_built(name, version, venv):
        return commands.reinstall(pin, index)
    if is_on_pypi(name, version):
        return commands.reinstall(pin)
    for wheel_set in sets:
        for text, index in wheel_set.requirements:
            if index and (package_name(text), pinned_version(text)) == (name, version):
                return commands.reinstall(pin, index)
    return None


def _address_in(direct_url: str) -> str | None:
    """Return the address that a direct_url.json gives, unless that is a file which has gone."""
    try:
        origin = json.loads(direct_url)
        address, parts = public_url(origin["url"]), urlsplit(origin["url"])
        if checkout := origin.get("vcs_info"):
            address = f"{checkout['vcs']}+{address}@{checkout['commit_id']}"
    except (ValueError, LookupError, TypeError):
        return None
    if parts.scheme == "file" and not Path(unquote(parts.path)).exists():
        return None
    if folder := origin.get("subdirectory"):
        address += f"#subdirectory={folder}"
    return address


def _index_that_built(name: str, version: str, venv: Venv) -> Index | None:
    """Return the index from which `wheelproof install` took this build, if it did."""
    try:
        manifest = read_manifest(venv.python.parent.parent, "")
    except BadInput:
        return None
    if not any((each.name, each.version) == (name, version) for each in manifest.packages):
        return None
    requirements = manifest.resolved.requirements
    return next((index for text, index in requirements if package_name(text) == name), None)
