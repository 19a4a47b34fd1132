"""What a venv holds. `install` keeps a manifest of that in it, so that a later change shows."""

import base64
import csv
import hashlib
import json
import os
import stat
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import Distribution
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from wheelproof.errors import BadInput
from wheelproof.files import read_text, write_atomically
from wheelproof.sets.index import public_url
from wheelproof.sets.model import Changes, Package, WheelSet

MANIFEST = "wheelproof-manifest.json"
DRAFT = ".wheelproof-draft"
MARKER = ".wheelproof-unfinished"
_NOT_CONTENTS = (MANIFEST, DRAFT, MARKER, ".lock")
"""At the top of the venv. uv makes the last when it so much as looks."""
_HASH = "sha256="
_THREADS = 4
_MAX_BYTES = 200_000_000


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """A venv as `install` left it. By this, `run --venv` can vouch for it."""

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

    def write(self, venv: Path) -> None:
        # msgspec's own JSON cannot hold a path or a variable that is not UTF-8.
        write_atomically(venv / MANIFEST, json.dumps(msgspec.to_builtins(self), indent=1))


def read_manifest(venv: Path, remedy: str) -> Manifest:
    """Raise BadInput, with `remedy`, if the venv has no sound manifest."""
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


def without_credentials(wheel_set: WheelSet) -> WheelSet:
    """Return the set as others may see it, in a manifest or in a command."""
    return replace(
        wheel_set,
        packages=[public_url(text) for text in wheel_set.packages],
        index=[replace(index, url=public_url(index.url)) for index in wheel_set.index],
    )


def digests(venv: Path, on_file: Callable[[], None] = lambda: None) -> dict[str, str]:
    """Return, by path, each file's hash and whether it is executable, and each link's target."""
    names = list(_names(venv))
    found = {}
    pool = ThreadPoolExecutor(_THREADS)
    try:
        hashed = pool.map(lambda name: _digest(venv / name), names)
        for name, digest in zip(names, hashed, strict=True):
            found[name] = digest
            on_file()
    finally:
        pool.shutdown(cancel_futures=True)  # After Ctrl-C, do not read the remaining gigabytes.
    return found


def stamps(venv: Path) -> dict[str, str]:
    """Return, by path, each file's size, mode and time. That is far quicker than hashing."""
    found = {}
    for name in _names(venv):
        status = (venv / name).lstat()
        found[name] = f"{status.st_size} {status.st_mode} {status.st_mtime_ns}"
    return found


def changed_paths(before: Mapping[str, str], now: Mapping[str, str]) -> dict[str, str]:
    """Return each path that differs, with "added", "removed" or "edited"."""
    changed = {}
    for name in sorted(before.keys() | now.keys()):
        if name not in before:
            changed[name] = "added"
        elif name not in now:
            changed[name] = "removed"
        elif before[name] != now[name]:
            changed[name] = "edited"
    return changed


def unlike_their_wheels(venv: Path, files: Mapping[str, str]) -> list[str]:
    """Return those of the `digests` whose hash is not the one in their wheel's RECORD.

    A venv's files are hard links into uv's cache, so an edit in one venv is in the next one too.
    """
    listed = defaultdict(set)  # Two wheels may bring the same path.
    for folder in venv.glob("lib/python*/site-packages/*.dist-info"):
        site_packages = folder.parent.relative_to(venv)
        for name, digest, _ in recorded_files(Distribution.at(folder)):
            if digest.startswith(_HASH):
                listed[os.path.normpath(site_packages / name)].add(digest.rstrip("="))
    unlike = []
    for name, digest in files.items():
        if name in listed and digest.startswith(_HASH) and digest.split()[0] not in listed[name]:
            unlike.append(name)
    return sorted(unlike)


def recorded_files(distribution: Distribution) -> Iterator[tuple[str, str, int | None]]:
    """Yield each path, hash and size in a RECORD. `Distribution.files` omits the missing files."""
    try:
        rows = list(csv.reader((distribution.read_text("RECORD") or "").splitlines()))
    except (OSError, UnicodeDecodeError, csv.Error):
        return
    for row in rows:
        if len(row) == 3 and row[0]:
            name, digest, size = row
            yield os.path.normpath(name), digest, int(size) if size.isdecimal() else None


def _names(venv: Path, prefix: str = "") -> Iterator[str]:
    """Yield the path of each file and link below the venv, except in bytecode caches."""
    with os.scandir(venv / prefix) as entries:
        for entry in entries:
            name = prefix + entry.name
            if name in _NOT_CONTENTS:
                continue
            if not entry.is_dir(follow_symlinks=False):
                yield name
            elif entry.name != "__pycache__":
                yield from _names(venv, f"{name}/")


def _digest(path: Path) -> str:
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return f"link to {path.readlink()}"
    if not stat.S_ISREG(mode):
        return "special file"
    with path.open("rb") as file:
        raw = hashlib.file_digest(file, "sha256").digest()
    digest = _HASH + base64.urlsafe_b64encode(raw).decode().rstrip("=")  # As RECORD writes it.
    return f"{digest} executable" if mode & stat.S_IXUSR else digest
