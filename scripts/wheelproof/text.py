"""Small helpers for text that comes from users, logs and records."""

import difflib
import re
from collections.abc import Iterable, Sequence

PYTHON = r"3\.\d{1,2}(\.\d{1,3})?t?"
VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"

# Colours and cursor moves; then control characters, the marks that reorder text, and surrogates.
# No sequence here can hold a quote or a bracket, so cleaning quoted text cannot unbalance it.
_UNPRINTABLE = re.compile(
    r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    """Remove all that a terminal would act on, except newlines and tabs."""
    return _UNPRINTABLE.sub("", text)


def one_line(text: str, limit: int = 600) -> str:
    """Cuts between words where it can, because redaction would not know half a secret."""
    line = " ".join(printable(text).split())
    return line if len(line) <= limit else line[: limit - 3].rsplit(" ", 1)[0] + "..."


def slug(text: str) -> str:
    """Make any text safe as part of a file name."""
    return re.sub(r"[^A-Za-z0-9._+-]+", "_", text).strip("._-")[:80] or "unnamed"


def did_you_mean(word: str, known: Iterable[str], otherwise: str) -> str:
    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f"Did you mean '{nearest[0]}'? {otherwise}" if nearest else otherwise


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def first_few(
    names: Sequence[str], most: int, separator: str = ", ", *, width: int = 60, of: int = 0
) -> str:
    """List up to `most` names and count the rest: "a, b and 3 more". Each is cut to `width`.

    `of` is how many there are in all, if `names` is only the start of the list.
    """
    text = separator.join(one_line(name, width) for name in names[:most])
    rest = max(of, len(names)) - len(names[:most])
    return f"{text} and {rest:,} more" if rest else text


def natural(name: str) -> list[tuple[int, str]]:
    """A sort key that compares numbers by size, so that jax0.9.2 precedes jax0.11.1."""
    return [(len(part) if part.isdecimal() else 0, part) for part in re.split(r"(\d+)", name)]
