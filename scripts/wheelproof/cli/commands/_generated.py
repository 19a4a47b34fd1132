"""Keep generated files up to date."""

import argparse
import re
from pathlib import Path

from wheelproof.cli.terminal import Terminal
from wheelproof.errors import BadInput
from wheelproof.files import read_text, write_atomically
from wheelproof.workspace import shown

_MAX_BYTES = 50_000_000


def with_section(path: Path, name: str, content: str) -> str:
    """Return the file's text, with `content` between the markers that bear `name`."""
    start, end = f"<!-- {name}:start -->", f"<!-- {name}:end -->"
    section = f"{start}\n\n{content}\n\n{end}"
    text, found = re.subn(
        f"{start}.*?{end}", lambda _: section, read_text(path, _MAX_BYTES), flags=re.S
    )
    if found != 1:
        raise BadInput(
            f"{path}: no single place for the table", f"Put {start} and {end} in it, once."
        )
    return text


def update(files: dict[Path, str], args: argparse.Namespace) -> list[Path]:
    """Write the stale files, unless --check is given, and return them."""
    out = Terminal(stderr=args.json)
    stale = []
    for path, text in files.items():
        if path.exists() and read_text(path, _MAX_BYTES) == text:
            out.say(f"{shown(path)} is up to date.")
            continue
        stale.append(path)
        if args.check:
            out.say(f"{shown(path)} is stale. Run this without --check.", "fail")
        else:
            write_atomically(path, text)
            out.say(f"Wrote {shown(path)}.")
    return stale
