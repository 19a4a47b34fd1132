"""Markdown in which whatever came from a record stays text."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from wheelproof.text import one_line, printable

# Besides markup: @ and # would mention people and issues, $ start a formula, and : or www. a link.
_SPECIAL = re.compile(r"[\\`*\[\]|~$#@!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_COMMAND = re.compile(r"`([\w .,/=$+-]+)`")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def escape(text: str, limit: int = 600) -> str:
    escaped = _SPECIAL.sub(r"\\\g<0>", one_line(text, limit)).translate(_ENTITIES)
    return escaped.replace("\\|", "&#124;")


def prose(text: str) -> str:
    """Escape text, but set its `commands` as code, unless they hold markup."""
    pieces = []
    for position, part in enumerate(_COMMAND.split(one_line(text, 1200))):
        is_command = position % 2 == 1
        if is_command:
            pieces.append(f"`{part}`")
        else:
            # `escape` strips blanks from the ends, so shield them with a letter on each side.
            pieces.append(escape(f"x{part}x", 1300)[1:-1])
    return "".join(pieces)


def link(text: str, address: str) -> str:
    return f"[{escape(text)}]({quote(address, safe='/:#')})"


def web_address(url: str | None) -> str | None:
    """Return the address if it is http or https. Other schemes can run code when clicked."""
    return url if url and re.match(r"https?://", url) else None


def fenced(text: str, language: str = "") -> str:
    """Return a code block, with a fence so long that nothing in the text can close it."""
    clean = printable(text).rstrip()
    longest_run = max(re.findall("`+", clean), key=len, default="")
    fence = "`" * max(3, len(longest_run) + 1)
    return f"{fence}{language}\n{clean}\n{fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table. Its cells must be Markdown already, since they are not escaped here."""
    rule = ["---"] * len(header)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
