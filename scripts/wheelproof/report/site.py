"""The matrix as one static page. Jinja escapes every value."""

from collections import defaultdict
from pathlib import Path

import jinja2

from wheelproof.diagnosis import workaround_named
from wheelproof.host.hardware import known_bad
from wheelproof.report import cells, words
from wheelproof.report.advice import Recommendation
from wheelproof.report.machine_labels import some_labels, where_it_fails
from wheelproof.report.markup import web_address
from wheelproof.report.problems import Problem, problems_of
from wheelproof.report.recipe import commands_for
from wheelproof.report.rows import Matrix, device_of, group_by_target
from wheelproof.report.selection import recent_measurements, shortlist
from wheelproof.report.targets import target_title
from wheelproof.stages import DEFECTS
from wheelproof.text import printable

MAX_ROWS = 400
MAX_MEASUREMENTS = 80
_LOG_BYTES = 3000
_ALL_LOGS_BYTES = 1_000_000
_ERROR_LENGTH = 600
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


class _LogReader:
    """Reads the ends of logs, until the page's allowance for them is spent."""

    def __init__(self) -> None:
        self._allowance = _ALL_LOGS_BYTES

    def read(self, problem: Problem) -> str:
        """Return the end of a problem's log, or else its error text."""
        text = ""
        if self._allowance > 0:
            text = problem.stored.log_tail(problem.failure.log, _LOG_BYTES)
            self._allowance -= len(text)
        return text or (problem.failure.error or "")[:_ERROR_LENGTH]


def page(matrix: Matrix, advice: dict[str, Recommendation]) -> str:
    """Return the page: what to install, the matrix with its evidence, and the throughput."""
    shown = shortlist(matrix, advice, MAX_ROWS)
    charts = defaultdict(list)
    for measurement in recent_measurements(matrix.measurements, MAX_MEASUREMENTS):
        charts[words.workload_of(measurement.figure)].append(measurement)
    medians = [figure.median for figure, _ in matrix.measurements if figure.median]
    html = _TEMPLATES.get_template("index.html").render(
        sections=group_by_target(shown),
        hidden=len(matrix.rows) - len(shown),
        advice=advice,
        charts=charts,
        fastest=max(medians, default=1),
        read_log=_LogReader().read,
        workaround_named=workaround_named,
        defects_column=DEFECTS.group,
        known_bad=known_bad,
        commands_for=commands_for,
        device_of=device_of,
        problems_of=problems_of,
        some_labels=some_labels,
        where_it_fails=where_it_fails,
        target_title=target_title,
        web_address=web_address,
        cells=cells,
        words=words,
    )
    return printable(html)
