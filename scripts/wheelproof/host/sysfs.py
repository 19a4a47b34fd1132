"""Read the machine's own files. Tests point WHEELPROOF_SYSROOT at a tree of their own."""

import os
from pathlib import Path


def simulated() -> bool:
    return bool(os.environ.get("WHEELPROOF_SYSROOT"))


def system_path(path: str) -> Path:
    return Path(os.environ.get("WHEELPROOF_SYSROOT") or "/") / path


def read(path: Path) -> str | None:
    """A file's text, or None: a container may refuse to read what it lists."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return None


def read_number(path: Path) -> int | None:
    try:
        return int(read(path) or "", 0)
    except ValueError:
        return None


def may_open(path: str) -> bool:
    """Test access itself. Group membership misses ACLs and a container's device rules."""
    return os.access(system_path(path), os.R_OK | os.W_OK)
