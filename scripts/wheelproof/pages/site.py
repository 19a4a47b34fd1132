"""The matrix as a static page, and the files that it links. Jinja escapes every value."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2

from wheelproof.diagnosis import finding, workaround_named
from wheelproof.evidence.advice import Recommendation
from wheelproof.evidence.rows import Matrix, Row, group_by_target, merged
from wheelproof.evidence.targets import target_of, target_title
from wheelproof.host.hardware import known_bad
from wheelproof.pages import cells, site_causes, words
from wheelproof.pages.machine_labels import some_labels, where_it_fails
from wheelproof.pages.markup import web_address
from wheelproof.pages.problems import problems_of
from wheelproof.pages.recipe import commands_to_paste, install_commands
from wheelproof.pages.selection import shortlist
from wheelproof.pages.site_cards import card_names, cards_for
from wheelproof.pages.site_files import LinkedFiles
from wheelproof.pages.throughput import benchmarks
from wheelproof.sets.model import WheelSet
from wheelproof.stages import DEFECTS, INSTALL, LOAD, STAGES
from wheelproof.text import printable, slug

MAX_ROWS = 400
MAX_MEASUREMENTS = 80
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def page(
    matrix: Matrix,
    advice: dict[str, Recommendation],
    sets: Sequence[WheelSet],
    repository: str | None,
    files: LinkedFiles,
) -> str:
    """Return the page: what to install, the matrix with its evidence, and the throughput.

    `sets` are offered for the targets without a row. `files` collects what the page links.
    """
    shown = shortlist(matrix, advice, MAX_ROWS)
    shown_keys = {row.key for row in shown}

    def address_of(row: Row, column: str | None = None) -> str | None:
        if row.key not in shown_keys:
            return None
        return f"#{row.anchor}--{slug(column.lower())}" if column else f"#{row.anchor}"

    html = _TEMPLATES.get_template("index.html").render(
        sections=group_by_target(shown),
        hidden=len(matrix.rows) - len(shown),
        cards=cards_for(matrix, advice, sets),
        card_names=card_names(),
        benchmarks=benchmarks(matrix.measurements, MAX_MEASUREMENTS),
        repository=repository,
        files=files,
        causes_file=site_causes.FILE_NAME,
        stages_by_column=cells.stages_by_column(),
        defects_column=DEFECTS.group,
        load_column=LOAD,
        address_of=address_of,
        commands_of=lambda row: commands_to_paste(row, advice[row.target].sessions),
        summary_of=_summary_of,
        upstream_of=_upstream_of,
        workaround_named=workaround_named,
        merged=merged,
        install_commands=install_commands,
        known_bad=known_bad,
        problems_of=problems_of,
        some_labels=some_labels,
        where_it_fails=where_it_fails,
        target_of=target_of,
        target_title=target_title,
        web_address=web_address,
        cells=cells,
        words=words,
    )
    return printable(html)


def companions(files: LinkedFiles) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each file that belongs beside a page that used `files`."""
    yield site_causes.FILE_NAME, site_causes.causes_script()
    yield from files.copies()


def _summary_of(stage: str) -> str:
    if stage == INSTALL:
        return "The set's wheels install into a fresh venv."
    return STAGES[stage].summary


def _upstream_of(cause: str | None) -> str | None:
    """Return the address of the public report from which the catalogue knows a cause."""
    source = finding(cause).cause.source if cause else ""
    return None if " " in source else web_address(source)
