"""A folder for one run's venv and temporary files."""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from wheelproof.files import try_lock
from wheelproof.workspace import cache_folder

_LOCK = "in-use"
_UNLOCKED_SECONDS = 24 * 3600
"""How long to leave a folder that has no lock file: its run may be about to make one."""


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Give a new folder, and remove it afterwards.

    A run that is killed cannot do that, and a venv is gigabytes. So a run holds a lock in its
    folder, which shows across containers, and first removes the folders that nobody holds.
    """
    parent = cache_folder("runs")
    for folder in parent.iterdir():
        with contextlib.suppress(OSError):
            if _is_abandoned(folder):
                _remove(folder)
    folder = Path(tempfile.mkdtemp(dir=parent))
    draft = folder / f"{_LOCK}.new"
    try:
        with draft.open("w") as lock:
            try_lock(lock.fileno())
            draft.rename(folder / _LOCK)  # Under its real name, it is never seen unlocked.
            yield folder
    finally:
        _remove(folder)


def _is_abandoned(folder: Path) -> bool:
    if not (folder / _LOCK).exists():
        return time.time() - folder.stat().st_mtime > _UNLOCKED_SECONDS
    with (folder / _LOCK).open("r+") as lock:
        return try_lock(lock.fileno())


def _remove(folder: Path) -> None:
    """Remove the lock file last, so that a kill in the middle leaves the folder to the next run."""
    _remove_packages(folder)
    for entry in folder.glob("*/"):
        shutil.rmtree(entry, ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)


def _remove_packages(folder: Path) -> None:
    """Remove the venv's packages on all cores: they are tens of thousands of files."""
    for site_packages in folder.resolve().glob("venv/lib/python*/site-packages"):
        if site_packages.resolve() != site_packages:  # A link leads out of our folder.
            continue
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for package in site_packages.glob("*/"):
                pool.submit(shutil.rmtree, package, ignore_errors=True)
