"""Read the machine's own files. Tests point WHEELPROOF_SYSROOT at a tree of their own."""

import os
import re
from pathlib import Path


def system_path(path: str) -> Path:
    return Path(os.environ.get("WHEELPROOF_SYSROOT") or "/") / path


def read(path: Path) -> str | None:
    """Return a file's text, or None: a container may refuse to read what it lists."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return None


def search(path: str, pattern: str) -> str | None:
    match = re.search(pattern, read(system_path(path)) or "", re.MULTILINE)
    return match[1] if match else None


def read_number(path: Path) -> int | None:
    try:
        return int(read(path) or "", 0)
    except ValueError:
        return None


def may_open(path: str) -> bool:
    """Say whether this user may open a device. Their groups would miss ACLs and containers."""
    return os.access(system_path(path), os.R_OK | os.W_OK)
