"""Fetch the packages on which the host's library calls run. Those of a set are under test."""

import hashlib
import sysconfig
from collections.abc import Callable
from pathlib import Path

from wheelproof.emulator.cache import cached_file, download

_PINS = Path(__file__).with_name("packages.txt")
_FOLDER = "packages"


def packages_folder(on_tick: Callable[[str], None]) -> Path:
    """Return a folder from which this Python can import them. Raises CannotJudge."""

    def make(folder: Path) -> None:
        on_tick("fetching NumPy and SciPy for the emulator, once")
        download("NumPy and SciPy", _PINS, folder / _FOLDER)

    digest = hashlib.sha256(_PINS.read_bytes()).hexdigest()
    return cached_file(f"{sysconfig.get_config_var('SOABI')}-{digest[:16]}", _FOLDER, make)
