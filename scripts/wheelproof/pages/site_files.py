"""The records and logs that are published beside the site's page. None of them is trusted."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from wheelproof.pages.problems import Problem
from wheelproof.records.store import MAX_LOG_BYTES, Stored
from wheelproof.text import printable

FOLDER = "evidence"
_ALL_FILES_BYTES = 200_000_000
_EXCERPT_BYTES = 3000
_ALL_EXCERPTS_BYTES = 1_000_000
_ERROR_LENGTH = 600


class LinkedFiles:
    """Gives the page the address of each file that it links, and keeps the list of them."""

    def __init__(self) -> None:
        self._sources: dict[str, Path] = {}
        self._file_allowance = _ALL_FILES_BYTES
        self._excerpt_allowance = _ALL_EXCERPTS_BYTES

    def record(self, stored: Stored) -> str | None:
        """Return the address of a record's copy; None if it gets none."""
        if not stored.path.is_file() or _is_behind_a_link(stored):
            return None
        return self._add(f"{stored.path.parent.name}/{stored.path.name}", stored.path)

    def log(self, problem: Problem) -> str | None:
        """Return the address of the copy of a problem's log; None if it gets none."""
        path = _log_path(problem)
        if path is None:
            return None
        return self._add(f"{problem.stored.path.parent.name}/{problem.failure.log}", path)

    def excerpt(self, problem: Problem) -> str:
        """Return the end of a problem's log while the page has room, or else its error text."""
        text = ""
        if self._excerpt_allowance > 0 and _log_path(problem):
            text = problem.stored.log_tail(problem.failure.log, _EXCERPT_BYTES)
            self._excerpt_allowance -= len(text)
        return text or (problem.failure.error or "")[:_ERROR_LENGTH]

    def copies(self) -> Iterator[tuple[str, str]]:
        """Yield the name and the text of each file whose address was given out."""
        for name, path in self._sources.items():
            with path.open("rb") as file:
                file.seek(max(path.stat().st_size - MAX_LOG_BYTES, 0))
                yield name, printable(file.read(MAX_LOG_BYTES).decode(errors="replace"))

    def _add(self, place: str, path: Path) -> str | None:
        # As .txt, a server sends it as text and a browser runs nothing in it.
        name = f"{FOLDER}/{place}.txt"
        if name not in self._sources:
            if self._file_allowance <= 0:
                return None
            self._file_allowance -= min(path.stat().st_size, MAX_LOG_BYTES)
            self._sources[name] = path
        return quote(name, errors="surrogateescape")


def _is_behind_a_link(stored: Stored) -> bool:
    return stored.path.is_symlink() or stored.path.parent.is_symlink()


def _log_path(problem: Problem) -> Path | None:
    """Return a problem's log, unless a link leads out of its folder or to a copy of a script."""
    path = problem.stored.log_path(problem.failure.log)
    if path is None or path.resolve().suffix != ".log" or _is_behind_a_link(problem.stored):
        return None
    return path
