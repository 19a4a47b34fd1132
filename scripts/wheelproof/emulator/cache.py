"""Things that are made once for each machine."""

import tempfile
from collections.abc import Callable
from pathlib import Path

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
                made.replace(path.parent / made.name)
    return path
