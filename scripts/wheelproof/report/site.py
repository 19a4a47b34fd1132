"""The matrix as one static page. Jinja escapes every value."""

from collections.abc import Callable
from pathlib import Path

import jinja2

from wheelproof.diagnosis import catalogue
from wheelproof.host.hardware import known_bad
from wheelproof.records.store import Stored
from wheelproof.report import cells, markdown, markup, recipe, rows, words
from wheelproof.report.advice import Recommendation
from wheelproof.text import printable

MAX_ROWS = 400
MAX_MEASUREMENTS = 80
_LOG_BYTES = 3000
_ALL_LOGS_BYTES = 1_000_000


def _log_reader() -> Callable[[Stored, str | None], str]:
    """The ends of the logs, until the page's allowance for them is spent."""
    left = _ALL_LOGS_BYTES

    def read(stored: Stored, log: str | None) -> str:
        nonlocal left
        text = stored.log_tail(log, _LOG_BYTES) if left > 0 else ""
        left -= len(text)
        return text

    return read


def page(matrix: rows.Matrix, advice: dict[str, Recommendation]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    sections = markdown.shortlist(matrix, advice, MAX_ROWS)
    charts: dict[str, list[rows.Measurement]] = {}
    for found in markdown.recent_measurements(matrix.measurements, MAX_MEASUREMENTS):
        charts.setdefault(words.workload_of(found.figure), []).append(found)
    html = environment.get_template("index.html").render(
        sections=sections,
        hidden=len(matrix.rows) - sum(map(len, sections.values())),
        advice=advice,
        charts=charts,
        fastest=max((found.figure.median or 0 for found in matrix.measurements), default=0) or 1,
        read_log=_log_reader(),
        workarounds=catalogue().workarounds,
        known_bad=known_bad,
        commands_for=recipe.commands_for,
        device_of=rows.device_of,
        web_address=markup.web_address,
        cells=cells,
        words=words,
    )
    return printable(html)
