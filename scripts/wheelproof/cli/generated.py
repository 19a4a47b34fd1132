"""Keep generated files up to date."""

import re
from pathlib import Path

from wheelproof.cli.terminal import Terminal
from wheelproof.errors import BadInput
from wheelproof.files import read_text, write_atomically
from wheelproof.workspace import shown

_MAX_BYTES = 50_000_000


def with_section(path: Path, name: str, content: str) -> str:
    start, end = f"<!-- {name}:start -->", f"<!-- {name}:end -->"
    section = f"{start}\n\n{content}\n\n{end}"
    old = read_text(path, _MAX_BYTES)
    text, places = re.subn(f"{start}.*?{end}", lambda _: section, old, flags=re.S)
    if places != 1:
        remedy = f"Put {start} and {end} in it, once."
        raise BadInput(f"{path}: no single place for the table", remedy)
    return text


def update(files: dict[Path, str], out: Terminal, *, only_check: bool) -> list[Path]:
    """Write the stale files, unless `only_check`, and return them."""
    stale = []
    for path, text in files.items():
        if path.exists() and read_text(path, _MAX_BYTES) == text:
            out.say(f"{shown(path)} is up to date.")
            continue
        stale.append(path)
        if only_check:
            out.say(f"{shown(path)} is stale. Run this without --check.", "fail")
        else:
            write_atomically(path, text)
            out.say(f"Wrote {shown(path)}.")
    return stale
