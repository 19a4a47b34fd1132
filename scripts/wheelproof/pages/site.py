"""The view as a static page, and the files that it links. Jinja escapes every value."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import jinja2

from wheelproof.evidence.targets import target_of
from wheelproof.host.hardware import hardware
from wheelproof.pages import cells, site_causes, words
from wheelproof.pages.markup import web_address
from wheelproof.pages.site_files import LinkedFiles
from wheelproof.pages.view import View
from wheelproof.stages import INSTALL, STAGES
from wheelproof.text import natural, printable

MAX_ROWS = 400
MAX_MEASUREMENTS = 80
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def page(view: View, repository: str | None, files: LinkedFiles) -> str:
    """Return the page. `files` collects what it links."""
    summaries = {name: stage.summary for name, stage in STAGES.items()}
    summaries[INSTALL] = "The set's wheels install into a fresh venv."
    html = _TEMPLATES.get_template("index.html").render(
        view=view,
        anchors=view.anchors,
        repository=repository,
        files=files,
        causes_file=site_causes.FILE_NAME,
        card_names=_card_names(),
        results=cells.RESULTS,
        stages_by_column=cells.stages_by_column(),
        summaries=summaries,
        target_of=target_of,
        web_address=web_address,
        words=words,
    )
    return printable(html)


def companions(files: LinkedFiles) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each file that belongs beside a page that used `files`."""
    yield site_causes.FILE_NAME, site_causes.causes_script()
    yield from files.copies()


def _card_names() -> dict[str, str]:
    """Return each GPU's target by its name. A name that several targets share tells them apart."""
    pairs = [(name, target) for target, names in hardware().cards.items() for name in names]
    uses = Counter(name for name, _ in pairs)
    named = {(name if uses[name] == 1 else f"{name} ({target})"): target for name, target in pairs}
    return dict(sorted(named.items(), key=lambda pair: natural(pair[0].lower())))
