"""Read a package index: is it there, and which versions does it hold?"""

import base64
import http.client
import re
import time
import urllib.error
import urllib.request
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.tags import Tag, platform_tags
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from wheelproof.errors import CannotJudge
from wheelproof.sets import offline
from wheelproof.sets.model import Index, package_name

# Some private indexes take their token as a folder. Hashes of commits and files have other lengths.
_TOKEN_IN_A_PATH = re.compile(
    r"(?<=/)((?=\w*\d)(?=\w*[A-Z])(?=\w*[a-z])\w{16,}|[0-9a-f]{32}|[0-9a-f]{48})(?=/|$)"
)
_SECONDS = 30
_MAX_BYTES = 64_000_000
_PLATFORMS = frozenset(["any", *platform_tags()])


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.paths: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = dict(attrs)
        if tag == "a" and "data-yanked" not in values:
            self.paths.append(unquote((values.get("href") or "").split("#")[0].split("?")[0]))


def public_url(url: str) -> str:
    """The address without the parts that can hold credentials."""
    address = re.sub(r"(?<=://)[^/]*@|\?[^#]*", "", url)
    return address if "file://" in url else _TOKEN_IN_A_PATH.sub("<secret>", address)


def unreachable(url: str, reason: object) -> CannotJudge:
    return CannotJudge(
        f"the index {public_url(url)} cannot be reached ({reason})",
        "Check the address, the network and any proxy (HTTPS_PROXY), then run again.",
    )


def _download(url: str) -> str:
    parts = urlsplit(url)
    anonymous = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    request = urllib.request.Request(anonymous, headers={"Accept": "text/html"})
    if parts.username:
        login = unquote(f"{parts.username}:{parts.password or ''}").encode()
        request.add_unredirected_header(
            "Authorization", f"Basic {base64.b64encode(login).decode()}"
        )
    deadline = time.monotonic() + 4 * _SECONDS
    body = bytearray()
    with urllib.request.urlopen(request, timeout=_SECONDS) as response:
        while piece := response.read1():
            body += piece
            if len(body) > _MAX_BYTES or time.monotonic() > deadline:
                raise unreachable(url, "its answer does not end")
    return body.decode(errors="replace")


def _links(url: str) -> list[str]:
    """What a page links to; nothing if it is missing, for which AMD's servers answer 403."""
    parser = _Links()
    try:
        if urlsplit(url).scheme != "file":
            parser.feed(_download(url))
        elif (path := Path(unquote(urlsplit(url).path))).is_dir():
            return [entry.name + "/" * entry.is_dir() for entry in path.iterdir()]
        elif path.exists():
            parser.feed(path.read_text(errors="replace"))
    except urllib.error.HTTPError as error:
        error.close()
        if error.code not in (403, 404, 410):
            raise unreachable(url, error) from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise unreachable(url, getattr(error, "reason", error)) from None
    return parser.paths


def _filenames(url: str) -> list[str]:
    """Return the distributions that a page lists; offline, those that it listed last time."""
    is_remote = urlsplit(url).scheme != "file"
    if is_remote and offline.is_offline():
        return offline.kept_listing(public_url(url))
    names = [link.rpartition("/")[2] for link in _links(url)]
    names = [name for name in names if name.endswith((".whl", ".tar.gz", ".zip"))]
    if is_remote and names:
        offline.keep_listing(public_url(url), names)
    return names


def _fits(tag: Tag, interpreter: str | None) -> bool:
    return tag.platform in _PLATFORMS and (
        tag.interpreter == interpreter or tag.abi in ("none", "abi3")
    )


def versions(index: Index, package: str, python: str | None = None) -> list[Version]:
    """Versions of `package`, oldest first; with `python`, only those that it can install here."""
    parts = urlsplit(index.url)
    page = parts._replace(path=f"{parts.path.rstrip('/')}/{package}/").geturl()
    wanted = "cp" + "".join(python.removesuffix("t").split(".")[:2]) if python else None
    found = set()
    for filename in _filenames(index.url if index.find_links else page):
        try:
            if filename.endswith(".whl"):
                name, version, _, tags = parse_wheel_filename(filename)
                fits = any(_fits(tag, wanted) for tag in tags)
            else:
                (name, version), fits = parse_sdist_filename(filename), True
        except ValueError:
            continue
        if name == package and (fits or not python):
            found.add(version)
    return sorted(found)


def require_reachable(index: Index, *, try_root: bool = True) -> None:
    """Make sure that the index serves a real page, which a refusing or login proxy does not.

    Offline, there is nothing to ask.
    """
    if offline.is_offline():
        return
    if any(versions(index, package_name(text)) for text in index.packages):
        return
    links = _links(index.url) if try_root else []
    if index.find_links and any(link.endswith(".whl") for link in links):
        return
    others = [link.rstrip("/").rpartition("/")[2] for link in links][:5]
    if not any(versions(index, package_name(name)) for name in others if name.strip(".")):
        raise unreachable(index.url, "it serves no package's page")
