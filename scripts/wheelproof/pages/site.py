"""The view as a static page, and the records and logs that are published beside it.

None of them is trusted. Jinja escapes every value.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import jinja2

from wheelproof.evidence.targets import target_of
from wheelproof.host.hardware import hardware
from wheelproof.pages import rows, site_causes, throughput, words
from wheelproof.pages.failures import Problem
from wheelproof.pages.markup import web_address
from wheelproof.pages.view import View
from wheelproof.records.store import MAX_LOG_BYTES, Stored
from wheelproof.stages import INSTALL, STAGES
from wheelproof.text import first_few, natural, printable

MAX_ROWS = 400
MAX_MEASUREMENTS = 80
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
FOLDER = "evidence"
_ALL_FILES_BYTES = 200_000_000
_ALL_EXCERPTS_BYTES = 1_000_000


class LinkedFiles:
    """Gives the page the address of each file's copy, or None if that file gets no copy."""

    def __init__(self) -> None:
        self._sources: dict[str, Path] = {}
        self._file_allowance = _ALL_FILES_BYTES
        self._excerpt_allowance = _ALL_EXCERPTS_BYTES

    def record(self, stored: Stored) -> str | None:
        if not stored.path.is_file() or _is_behind_a_link(stored):
            return None
        return self._add(f"{stored.path.parent.name}/{stored.path.name}", stored.path)

    def log(self, problem: Problem) -> str | None:
        path = _log_path(problem)
        if path is None:
            return None
        return self._add(f"{problem.stored.path.parent.name}/{problem.failure.log}", path)

    def excerpt(self, problem: Problem) -> str:
        """Return the end of a problem's log while the page has room, or else its error text."""
        text = ""
        if self._excerpt_allowance > 0 and _log_path(problem):
            text = problem.stored.log_tail(problem.failure.log, 3000)
            self._excerpt_allowance -= len(text)
        return text or (problem.failure.error or "")[:600]

    def copies(self) -> Iterator[tuple[str, str]]:
        yield site_causes.FILE_NAME, site_causes.causes_script()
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


def page(view: View, repository: str | None, files: LinkedFiles) -> str:
    summaries = {name: stage.summary for name, stage in STAGES.items()}
    summaries[INSTALL] = "The set's wheels install into a fresh venv."
    html = _TEMPLATES.get_template("index.html").render(
        view=view,
        anchors=view.anchors,
        repository=repository,
        files=files,
        causes_file=site_causes.FILE_NAME,
        card_names=_card_names(),
        results=rows.RESULTS,
        stages_by_column=rows.stages_by_column(),
        summaries=summaries,
        target_of=target_of,
        web_address=web_address,
        first_few=first_few,
        results_of=rows.results_of,
        provenance=rows.provenance,
        words=words,
        throughput=throughput,
    )
    return printable(html)


def _card_names() -> dict[str, str]:
    pairs = [(name, target) for target, names in hardware().cards.items() for name in names]
    uses = Counter(name for name, _ in pairs)
    named = {(name if uses[name] == 1 else f"{name} ({target})"): target for name, target in pairs}
    return dict(sorted(named.items(), key=lambda pair: natural(pair[0].lower())))


def _is_behind_a_link(stored: Stored) -> bool:
    return stored.path.is_symlink() or stored.path.parent.is_symlink()


def _log_path(problem: Problem) -> Path | None:
    """Return a problem's log, unless a link leads out of its folder or to a copy of a script."""
    path = problem.stored.log_path(problem.failure.log)
    if path is None or path.resolve().suffix != ".log" or _is_behind_a_link(problem.stored):
        return None
    return path
