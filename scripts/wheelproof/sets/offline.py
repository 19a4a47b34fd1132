"""Work with no network: whether the user asks for that, and what is kept for it."""

import contextlib
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from wheelproof.errors import CannotJudge
from wheelproof.files import write_atomically
from wheelproof.workspace import cache_path


def is_offline(env: Mapping[str, str] = os.environ) -> bool:
    """Say whether UV_OFFLINE is on, in any of the spellings that uv takes."""
    return env.get("UV_OFFLINE", "").lower() in ("1", "true", "t", "yes", "y", "on")


def not_cached(detail: str) -> CannotJudge:
    """Return the error for anything that fails offline, where the cache may always be why."""
    return CannotJudge(
        f"UV_OFFLINE is set, and what is cached is not enough: {detail}",
        "Run the set once with the network, the same Python and the same cache folders "
        "(`--no-gpu` is enough), or unset UV_OFFLINE.",
    )


def keep_listing(address: str, filenames: list[str]) -> None:
    """Note which files an index's page lists, if the cache can be written.

    uv keeps the pages that it reads, but a set that moves is pinned before uv is asked.
    """
    with contextlib.suppress(OSError, CannotJudge):
        write_atomically(_listing_path(address), "\n".join(filenames))


def kept_listing(address: str) -> list[str]:
    """Return the files that a page listed when it was last read. Raises CannotJudge if never."""
    try:
        return _listing_path(address).read_text(encoding="utf-8", errors="replace").splitlines()
    except FileNotFoundError:
        raise not_cached(f"{address} has never been read") from None


def _listing_path(address: str) -> Path:
    return cache_path() / "listings" / hashlib.sha256(address.encode()).hexdigest()[:32]
