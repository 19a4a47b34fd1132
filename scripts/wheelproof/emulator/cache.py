"""Things that are made once for each machine."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from wheelproof.errors import CannotJudge
from wheelproof.sets.uv import run_uv
from wheelproof.text import one_line
from wheelproof.workspace import cache_folder


def cached_file(folder_name: str, filename: str, make: Callable[[Path], None]) -> Path:
    """Return a file in the cache, after having `make` fill its folder if that is not there.

    That file appears last, so the folder is whole even if two runs make it, or one is killed.
    """
    cache = cache_folder("emulator")
    path = cache / folder_name / filename
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=cache, prefix="unfinished-") as scratch:
            draft = Path(scratch, folder_name)
            draft.mkdir()
            make(draft)
            path.parent.mkdir(exist_ok=True)
            for made in sorted(draft.iterdir(), key=lambda made: made.name == filename):
                try:
                    made.replace(path.parent / made.name)
                except OSError:
                    if not path.exists():  # Else it is a folder, and another run was first.
                        raise
    return path


def download(what: str, pins: Path, target: Path, *options: str) -> None:
    """Unpack the wheels that a requirements file pins into `target`. Raises CannotJudge."""
    outcome = run_uv(
        *("pip", "install", "--no-deps", "--require-hashes", "--only-binary", ":all:"),
        *("-r", pins.name, "--python", sys.executable, "--target", str(target), *options),
        cwd=pins.parent,
    )
    if outcome.exit_code != 0:
        raise CannotJudge(
            f"the emulator needs {what} from PyPI: {one_line(outcome.log)}",
            "Check the network and any proxy (HTTPS_PROXY), then run again.",
        )
