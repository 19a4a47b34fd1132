"""Write the matrix as a web page, with the records and logs that it links."""

import argparse
import os
import re
from pathlib import Path
from urllib.parse import unquote

from wheelproof.cli.loading import gather
from wheelproof.cli.terminal import Terminal
from wheelproof.errors import BadInput
from wheelproof.files import write_atomically
from wheelproof.pages import site, site_causes
from wheelproof.pages.view import View
from wheelproof.workspace import Workspace, shown

_VARIABLE = "WHEELPROOF_REPOSITORY"
# With no @ or ?, an address cannot carry a token onto a public page.
_ADDRESS = re.compile(r"https?://[\w.:-]+(/[\w.~%+-]*)*")


def run(args: argparse.Namespace, out: Terminal) -> int:
    repository = _repository_address(args.repository)
    evidence = gather(strict=True)
    folder = args.out or Workspace.find().root / "site"
    files = site.LinkedFiles()
    view = View(evidence.matrix, evidence.sets, site.MAX_ROWS, site.MAX_MEASUREMENTS)
    html = site.page(view, repository, files)
    path = folder / "index.html"
    earlier = _files_of_earlier_build(path)
    for new in {path, folder / site_causes.FILE_NAME, *_linked_copies(html, folder)} - earlier:
        if os.path.lexists(new):
            problem = f"{shown(new)}: it exists already, and is no part of an earlier site"
            raise BadInput(problem, "Move it away, or choose another --out.")
    # A withdrawn record must not stay public.
    for old in earlier.intersection(folder.glob(f"{site.FOLDER}/**/*.txt")):
        old.unlink()
    write_atomically(path, html)
    for name, text in files.copies():
        # There may be thousands, and all can be written again, so none is synced.
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    out.result({"path": path})
    out.say(f"Wrote {shown(path)}. Open it in a browser.")
    return 0


def _repository_address(flag: str | None) -> str | None:
    given = flag or os.environ.get(_VARIABLE)
    if given and not _ADDRESS.fullmatch(given.strip()):
        raise BadInput(
            f"{'--repository' if flag else _VARIABLE}: not of the form https://HOST/OWNER/NAME",
            "Give the address of the repository's web page, with no credentials.",
        )
    return given.strip().rstrip("/").removesuffix(".git") if given else None


def _files_of_earlier_build(page: Path) -> set[Path]:
    """Return the page and all that was written with it, or nothing if it is not wheelproof's."""
    html = page.read_text("utf-8", "replace") if page.is_file() else ""
    if "<title>wheelproof: " not in html:
        return set()
    return {page, page.with_name(site_causes.FILE_NAME), *_linked_copies(html, page.parent)}


def _linked_copies(html: str, folder: Path) -> list[Path]:
    addresses = re.findall(rf'href="({site.FOLDER}/[^"]+)"', html)
    return [folder / unquote(address, errors="surrogateescape") for address in addresses]
