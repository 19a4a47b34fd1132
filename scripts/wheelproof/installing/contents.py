"""Describe every file of a venv, so that a later change to it shows."""

import base64
import csv
import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

MANIFEST = "wheelproof-manifest.json"
DRAFT = ".wheelproof-draft"
MARKER = ".wheelproof-unfinished"
_NOT_CONTENTS = (MANIFEST, DRAFT, MARKER, ".lock")
"""At the top of the venv. uv makes the last when it so much as looks."""
_HASH = "sha256="
_THREADS = 4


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
    """Return those of `digests` whose hash is not the one in their wheel's RECORD.

    A venv's files are hard links into uv's cache, so an edit in one venv is in the next one too.
    """
    listed = defaultdict(set)  # Two wheels may bring the same path.
    for record in venv.glob("lib/python*/site-packages/*.dist-info/RECORD"):
        site_packages = record.parents[1].relative_to(venv)
        for row in csv.reader(record.read_text("utf-8", "replace").splitlines()):
            if len(row) > 1 and row[1].startswith(_HASH):
                listed[os.path.normpath(site_packages / row[0])].add(row[1].rstrip("="))
    unlike = []
    for name, digest in files.items():
        if name in listed and digest.startswith(_HASH) and digest.split()[0] not in listed[name]:
            unlike.append(name)
    return sorted(unlike)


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
