"""The folder that `install` fills, in which the user may save files of their own at any time.

The venv is built in a hidden draft inside it, and moved up once it has its manifest. So only the
draft is ever deleted, and the folder never holds half a venv.
"""

import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from wheelproof.errors import BadInput
from wheelproof.files import try_lock
from wheelproof.sets.installing.contents import DRAFT, MANIFEST, MARKER

_ELSEWHERE = "Choose another folder. Nothing was changed."


@dataclass(frozen=True)
class Destination:
    folder: Path

    @property
    def draft(self) -> Path:
        return self.folder / DRAFT

    @property
    def is_built(self) -> bool:
        return (self.draft / MANIFEST).exists() or (self.folder / MANIFEST).exists()

    def prepare_move(self, *others: Path) -> set[str]:
        """Make the draft's scripts and these files name the folder, and return those that changed.

        Raises BadInput if a file of the user's is in the way.
        """
        for source, target in _moves(self.draft, self.folder):
            if os.path.lexists(target):
                if target.name not in (".gitignore", ".lock"):
                    problem = f"{target}: the venv needs this name, and a file of yours has it"
                    raise BadInput(problem, "Move that away, and run this again.")
                source.unlink()
        changed = set()
        for path in [*(self.draft / "bin").iterdir(), *others]:
            if path.is_file() and not path.is_symlink():
                old = path.read_bytes()
                new = old.replace(f"/{DRAFT}".encode(), b"")
                if new != old:
                    path.write_bytes(new)
                    changed.add(str(path.relative_to(self.draft)))
        return changed

    def move_up(self) -> None:
        """Move the whole draft into the folder, or what a killed install left of it."""
        if not self.draft.exists():
            return
        last = {"pyvenv.cfg": 1, "bin": 2, MANIFEST: 3}  # By these, tools tell that it is a venv.
        moves = sorted(_moves(self.draft, self.folder), key=lambda m: last.get(m[0].name, 0))
        for source, target in moves:
            if not os.path.lexists(target):
                source.rename(target)
        shutil.rmtree(self.draft)


def _moves(draft: Path, folder: Path) -> Iterator[tuple[Path, Path]]:
    for source in draft.iterdir():
        target = folder / source.name
        if all(path.is_dir() and not path.is_symlink() for path in (source, target)):
            yield from _moves(source, target)
        else:
            yield source, target


@contextlib.contextmanager
def claim(folder: Path, request: str) -> Iterator[Destination]:
    """Lock a folder that is new, is empty, or was left by an install that did not finish.

    If that install got as far as a whole venv, only the same `request` may take it over.
    """
    if _is_taken(folder):
        raise BadInput(f"{folder}: it exists already", _ELSEWHERE)
    new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    destination, path = Destination(folder), folder / MARKER
    is_first = not path.exists()
    with path.open("a+") as marker:
        if not _lock(marker, is_first):
            problem = f"{folder}: another install is building a venv there"
            raise BadInput(problem, "Wait for it to end, or choose another folder.")
        if not destination.is_built:
            shutil.rmtree(destination.draft, ignore_errors=True)
            path.write_text(request)
        elif path.read_text() != request:
            raise BadInput(f"{folder}: it exists already, and holds another venv", _ELSEWHERE)
        try:
            yield destination
        except BaseException:
            if not destination.is_built:
                shutil.rmtree(destination.draft, ignore_errors=True)
            with contextlib.suppress(OSError):
                # Beside anything else the marker stays, so that the next try is let in.
                if list(folder.iterdir()) == [path]:
                    path.unlink()
                    for new in new_folders:
                        new.rmdir()
            raise
        path.unlink()


def _is_taken(path: Path) -> bool:
    if path.is_symlink() or not path.is_dir():
        return os.path.lexists(path)
    names = [entry.name for entry in path.iterdir()]
    return bool(names) and MARKER not in names


def _lock(marker: IO[str], is_first: bool) -> bool:
    try:
        is_locked = try_lock(marker.fileno())
    except OSError:  # Some clusters' file systems have no locks.
        return is_first
    return is_locked and os.fstat(marker.fileno()).st_nlink > 0  # Its holder may just have ended.
