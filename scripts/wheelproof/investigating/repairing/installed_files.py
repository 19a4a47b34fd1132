"""Compare a venv's files with the RECORD that each package left of them."""

import csv
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import Distribution
from pathlib import Path, PurePosixPath

from wheelproof.sets.venv import Venv, distributions_on

_REPACKAGERS = ("conda", "debian", "rpm")
"""Installers that change a wheel's files and keep its RECORD."""


@dataclass(frozen=True)
class ChangedFile:
    """A file that is missing, or has another size than its package gave it."""

    package: str
    name: PurePosixPath
    """Its path below site-packages."""
    path: Path
    size: int | None
    """None if it is missing."""
    recorded_size: int | None
    is_another_packages: bool
    """Another package brings the same path, and this is its file."""

    @property
    def is_library(self) -> bool:
        return not {".so", ".dylib"}.isdisjoint(self.name.suffixes)


def changed_files(venv: Venv) -> list[ChangedFile]:
    """Look only at sizes, since hashing a ROCm takes minutes."""
    owners = defaultdict(list)
    for package, distribution in distributions_on(venv.paths).items():
        root = str(distribution.locate_file(""))
        for name, size in _recorded(distribution):
            owners[root, name].append((package, size))
    changed = []
    for (root, name), claims in owners.items():
        path = Path(root, name)
        try:
            size = path.stat().st_size
        except (FileNotFoundError, NotADirectoryError):
            size = None
        except (OSError, ValueError):
            continue
        is_anothers = any(size == recorded for _, recorded in claims) and size is not None
        for package, recorded in claims:
            if size is None or recorded not in (None, size):
                file = ChangedFile(package, PurePosixPath(name), path, size, recorded, is_anothers)
                changed.append(file)
    return changed


def _recorded(distribution: Distribution) -> Iterator[tuple[str, int | None]]:
    """Yield each file's path and size. `Distribution.files` would leave out the missing ones."""
    try:
        if (distribution.read_text("INSTALLER") or "").strip() in _REPACKAGERS:
            return
        rows = list(csv.reader((distribution.read_text("RECORD") or "").splitlines()))
    except (OSError, UnicodeDecodeError, csv.Error):
        return
    for row in rows:
        if len(row) == 3 and row[0]:
            yield os.path.normpath(row[0]), int(row[2]) if row[2].isdecimal() else None
