"""Markdown in which whatever came from a record stays text."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from wheelproof.text import one_line, printable

# Besides markup: @ and # would mention people and issues, $ start a formula, and : or www. a link.
_SPECIAL = re.compile(r"[\\`*\[\]|~$#@!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def escape(text: str, limit: int = 600) -> str:
    escaped = _SPECIAL.sub(r"\\\g<0>", one_line(text, limit)).translate(_ENTITIES)
    return escaped.replace("\\|", "&#124;")


def prose(text: str) -> str:
    """Like `escape`, but `commands` are set as code, unless they hold markup."""
    parts = re.split(r"`([\w .,/=$+-]+)`", one_line(text, 1200))
    return "".join(
        f"`{part}`" if number % 2 else escape(f"x{part}x", 1300)[1:-1]
        for number, part in enumerate(parts)
    )


def link(text: str, address: str) -> str:
    return f"[{escape(text)}]({quote(address, safe='/:#')})"


def web_address(url: str | None) -> str | None:
    return url if url and re.match(r"https?://", url) else None


def fenced(text: str, language: str = "") -> str:
    clean = printable(text).rstrip()
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", clean))])
    return f"{fence}{language}\n{clean}\n{fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Cells are Markdown already."""
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
