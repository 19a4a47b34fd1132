"""Rule patterns out by the words of a text, which is far faster than to search for each."""

import functools
import re
from collections.abc import Callable

_ATOM = re.compile(r"(\\.|\[(?:\\.|[^\]])+\]|.)((?:[?*+]|\{[^}]*\})*)")
"""An escape, a class or a character of a pattern, and any sign of repetition after it."""
_PLAIN = re.compile(r"\\\W|[^.^$)]")
"""An atom that stands for its own last character."""
_LETTERS = re.sub(rb"[^a-z\n]", b" ", bytes(range(256)).lower())
"""A table that puts letters in lower case, and blanks all else but line breaks."""


@functools.cache
def longest_literal(pattern: str) -> str:
    """The longest text that every match contains. Finding it is far faster than a regex search."""
    literal = max(_literals(pattern), key=len)
    if not literal:
        raise ValueError(f"{pattern!r} needs some plain text outside its groups")
    return literal


@functools.cache
def _literals(pattern: str) -> list[str]:
    """Return the texts that every match contains: all outside groups, classes and repetitions."""
    literals, depth = [""], 0
    for atom, repetition in _ATOM.findall(pattern):
        if atom in ("(", ")"):
            depth += 1 if atom == "(" else -1
        if atom == "|" and not depth:
            raise ValueError(f"put the alternatives of {pattern!r} in a group, or in two patterns")
        if _PLAIN.fullmatch(atom) and not (depth or repetition):
            literals[-1] += atom[-1]
        elif literals[-1]:
            literals.append("")
    return literals


@functools.cache
def _words_of(pattern: str) -> tuple[set[bytes], list[bytes]]:
    """Return the whole words of every match, and those that may be part of a longer one."""
    whole, parts = set(), []
    for literal in _literals(pattern):
        first, *others = literal.encode().translate(_LETTERS).split(b" ")
        parts += [first + b" ", b" " + others.pop()] if others else [first]
        whole |= set(filter(None, others))
    return whole, sorted(filter(bytes.strip, parts), key=len, reverse=True)


def sieve(texts: list[bytes]) -> Callable[[str], bool]:
    """Make a quick test of whether a pattern can match in these texts, which are in lower case."""
    text = b"\n".join(set(b"\n".join(texts).split(b"\n")))  # Each line once.
    lines = set(text.translate(_LETTERS).split(b"\n"))  # Many differed only in their numbers.
    words = set(b" ".join(lines).split())
    listed = b" %b " % b" ".join(words)
    is_listed = functools.cache(listed.__contains__)

    def may_match(pattern: str) -> bool:
        whole, parts = _words_of(pattern)
        if not (whole <= words and all(map(is_listed, parts))):
            return False
        return all(literal.encode().lower() in text for literal in _literals(pattern))

    return may_match
