"""Read a package index: is it there, and which versions does it hold?"""

import base64
import contextlib
import hashlib
import os
import time
from collections.abc import Mapping
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.tags import Tag, platform_tags
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from wheelproof.errors import CannotJudge
from wheelproof.files import write_atomically
from wheelproof.sets.model import Index, package_name, public_url
from wheelproof.workspace import cache_path

_SECONDS = 30
_MAX_BYTES = 64_000_000
_PLATFORMS = frozenset(["any", *platform_tags()])


def mirror_url() -> str | None:
    return os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL") or None


def default_index(*packages: str) -> Index:
    return Index(mirror_url() or "https://pypi.org/simple", list(packages))


def is_offline(env: Mapping[str, str] = os.environ) -> bool:
    return env.get("UV_OFFLINE", "").lower() in ("1", "true", "t", "yes", "y", "on")


def not_cached(detail: str) -> CannotJudge:
    return CannotJudge(
        f"UV_OFFLINE is set, and what is cached is not enough: {detail}",
        "Run the set once with the network, the same Python and the same cache folders "
        "(`--no-gpu` is enough), or unset UV_OFFLINE.",
    )


def list_versions(index: Index, package: str, python: str | None = None) -> list[Version]:
    """Versions of `package`, oldest first; with `python`, only those that it can install here."""
    parts = urlsplit(index.url)
    page = parts._replace(path=f"{parts.path.rstrip('/')}/{package}/").geturl()
    versions = set()
    for filename in _filenames(index.url if index.find_links else page):
        with contextlib.suppress(ValueError):
            if filename.endswith(".whl"):
                name, version, _, tags = parse_wheel_filename(filename)
                if python and not any(_can_install(python, tag) for tag in tags):
                    continue
            else:
                name, version = parse_sdist_filename(filename)
            if name == package:
                versions.add(version)
    return sorted(versions)


def require_reachable(index: Index, *, try_root: bool = True) -> None:
    """Make sure that the index serves a real page, which a refusing or login proxy does not."""
    if is_offline() or any(list_versions(index, package_name(text)) for text in index.packages):
        return
    links = _links(index.url) if try_root else []
    if index.find_links and any(link.endswith(".whl") for link in links):
        return
    others = [link.rstrip("/").rpartition("/")[2] for link in links][:5]
    if not any(list_versions(index, package_name(name)) for name in others if name.strip(".")):
        raise _unreachable(index.url, "it serves no package's page")


class _LinkParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.paths: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = dict(attrs)
        if tag == "a" and "data-yanked" not in values:
            self.paths.append(unquote((values.get("href") or "").split("#")[0].split("?")[0]))


def _unreachable(url: str, reason: object) -> CannotJudge:
    return CannotJudge(
        f"the index {public_url(url)} cannot be reached ({reason})",
        "Check the address, the network and any proxy (HTTPS_PROXY), then run again.",
    )


def _download(url: str) -> str:
    """Return "" for a missing page, for which AMD's servers answer 403."""
    import http.client  # With ssl, these would slow the start of commands that ask no index.
    import urllib.error
    import urllib.request

    parts = urlsplit(url)
    anonymous = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    request = urllib.request.Request(anonymous, headers={"Accept": "text/html"})
    if parts.username:
        login = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode())
        request.add_unredirected_header("Authorization", f"Basic {login.decode()}")
    deadline = time.monotonic() + 4 * _SECONDS
    body = bytearray()
    try:
        with urllib.request.urlopen(request, timeout=_SECONDS) as response:
            while piece := response.read1():
                body += piece
                if len(body) > _MAX_BYTES or time.monotonic() > deadline:
                    raise _unreachable(url, "its answer does not end")
    except urllib.error.HTTPError as error:
        error.close()
        if error.code not in (403, 404, 410):
            raise _unreachable(url, error) from None
    except http.client.HTTPException as error:
        raise _unreachable(url, error) from None
    return body.decode(errors="replace")


def _links(url: str) -> list[str]:
    parser = _LinkParser()
    try:
        if urlsplit(url).scheme != "file":
            parser.feed(_download(url))
        elif (path := Path(unquote(urlsplit(url).path))).is_dir():
            return [entry.name + "/" * entry.is_dir() for entry in path.iterdir()]
        elif path.exists():
            parser.feed(path.read_text(errors="replace"))
    except (OSError, ValueError) as error:
        raise _unreachable(url, getattr(error, "reason", error)) from None
    return parser.paths


def _filenames(url: str) -> list[str]:
    """Return the distributions that a page lists; offline, those that it listed last time.

    uv keeps the pages that it reads, but a set that moves is pinned before uv is asked.
    """
    is_remote = urlsplit(url).scheme != "file"
    if is_remote and is_offline():
        try:
            return _cached_listing(url).read_text(encoding="utf-8", errors="replace").splitlines()
        except FileNotFoundError:
            raise not_cached(f"{public_url(url)} has never been read") from None
    names = [link.rpartition("/")[2] for link in _links(url)]
    names = [name for name in names if name.endswith((".whl", ".tar.gz", ".zip"))]
    if is_remote and names:
        with contextlib.suppress(OSError, CannotJudge):  # There may be no cache to write to.
            write_atomically(_cached_listing(url), "\n".join(names))
    return names


def _cached_listing(url: str) -> Path:
    return cache_path() / "listings" / hashlib.sha256(public_url(url).encode()).hexdigest()[:32]


def _can_install(python: str, tag: Tag) -> bool:
    interpreter = "cp" + "".join(python.removesuffix("t").split(".")[:2])
    is_for_python = tag.interpreter == interpreter or tag.abi in ("none", "abi3")
    return is_for_python and tag.platform in _PLATFORMS
