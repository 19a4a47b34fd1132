"""What `install` put into a venv, kept in the venv so that `run --venv` can vouch for it."""

import json
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from wheelproof.errors import BadInput
from wheelproof.files import read_text, write_atomically
from wheelproof.installing.contents import MANIFEST
from wheelproof.sets.index import public_url
from wheelproof.sets.model import Changes, Package, WheelSet

_MAX_BYTES = 200_000_000


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """A venv as `install` left it."""

    format: Literal[1]
    folder: str
    """Where it was built. Its scripts name that place."""
    session: WheelSet | None
    """The set as its session file defined it; None if a record chose the packages."""
    changes: Changes
    resolved: WheelSet
    """The set with those changes, pinned if it moves, and with each package of an index named."""
    packages: list[Package]
    python: str
    files: dict[str, str]
    unlike_their_wheels: list[str]
    """The files that were not as their wheels list them, even then."""


def without_credentials(wheel_set: WheelSet) -> WheelSet:
    """Return the set as a manifest holds it. Others may be able to read a venv."""
    return replace(
        wheel_set,
        packages=[public_url(text) for text in wheel_set.packages],
        index=[replace(index, url=public_url(index.url)) for index in wheel_set.index],
    )


def write_manifest(manifest: Manifest, venv: Path) -> None:
    """Write the manifest into a venv."""
    # msgspec's own JSON cannot hold a path or a variable that is not UTF-8.
    text = json.dumps(msgspec.to_builtins(manifest), indent=1)
    write_atomically(venv / MANIFEST, text)


def read_manifest(venv: Path, remedy: str) -> Manifest:
    """Return a venv's manifest. Raises BadInput, with `remedy`, if it has no sound one."""
    path = venv / MANIFEST
    if not venv.is_dir():
        raise BadInput(f"{venv}: no such folder", remedy)
    if not path.exists():
        problem = f"{venv}: it has no {MANIFEST}, so nothing says what was installed"
        raise BadInput(problem, f"{remedy} `jaxcheck` tests any venv, but counts for no set.")
    try:
        return msgspec.convert(json.loads(read_text(path, _MAX_BYTES)), Manifest)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise BadInput(f"{path}: damaged, or from another version: {error}", remedy) from None
