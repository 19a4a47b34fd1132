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

from wheelproof.errors import BadInput
from wheelproof.files import read_text, write_atomically
from wheelproof.sets.model import Changes, Package, WheelSet
from wheelproof.sets.venv import site_packages_of

MANIFEST = "wheelproof-manifest.json"
DRAFT = ".wheelproof-draft"
MARKER = ".wheelproof-unfinished"
_NOT_CONTENTS = (MANIFEST, DRAFT, MARKER, ".lock")
"""At the top of the venv. uv makes the last when it so much as looks."""
_HASH = "sha256="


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
    path = venv / MANIFEST
    if not venv.is_dir():
        raise BadInput(f"{venv}: no such folder", remedy)
    if not path.exists():
        problem = f"{venv}: it has no {MANIFEST}, so nothing says what was installed"
        raise BadInput(problem, f"{remedy} `jaxcheck` tests any venv, but counts for no set.")
    try:
        return msgspec.convert(json.loads(read_text(path, limit=200_000_000)), Manifest)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise BadInput(f"{path}: damaged, or from another version: {error}", remedy) from None


def digests(venv: Path, on_file: Callable[[], None] = lambda: None) -> dict[str, str]:
    names = list(_walk(venv))
    by_path = {}
    pool = ThreadPoolExecutor(max_workers=4)
    try:
        hashed = pool.map(lambda name: _digest(venv / name), names)
        for name, digest in zip(names, hashed, strict=True):
            by_path[name] = digest
            on_file()
    finally:
        pool.shutdown(cancel_futures=True)  # After Ctrl-C, do not read the remaining gigabytes.
    return by_path


def stamps(venv: Path) -> dict[str, str]:
    """Return, by path, each file's size, mode and time. That is far quicker than hashing."""
    by_path = {}
    for name in _walk(venv):
        status = (venv / name).lstat()
        by_path[name] = f"{status.st_size} {status.st_mode} {status.st_mtime_ns}"
    return by_path


def changed_paths(before: Mapping[str, str], now: Mapping[str, str]) -> dict[str, str]:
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
    site_packages = site_packages_of(venv)
    for folder in site_packages.glob("*.dist-info"):
        for name, digest, _ in recorded_files(Distribution.at(folder)):
            if digest.startswith(_HASH):
                listed[os.path.relpath(site_packages / name, venv)].add(digest.rstrip("="))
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


def _walk(venv: Path, prefix: str = "") -> Iterator[str]:
    with os.scandir(venv / prefix) as entries:
        for entry in entries:
            name = prefix + entry.name
            if name in _NOT_CONTENTS:
                continue
            if not entry.is_dir(follow_symlinks=False):
                yield name
            elif entry.name != "__pycache__":
                yield from _walk(venv, f"{name}/")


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
