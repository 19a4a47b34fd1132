"""Which texts may be secrets. redaction.py takes them out of logs and records."""

import builtins
import functools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from wheelproof import diagnosis
from wheelproof.sets.variables import is_named_like_a_secret, is_public
from wheelproof.stages import STAGES

LONG = 8
"""From this length, a text does not turn up in a log by chance."""
_SHORTEST_ARGUMENT = 3
_SHORTEST_PASSWORD = 4
_ORDINARY_WORD = re.compile(r"(c?python|pypy)[\d.]*")
_SMALL_NUMBER = re.compile(r"[\d.,e-]{1,7}")
# The names of the user and the host have stand-ins of their own.
_ORDINARY_VARIABLE = re.compile(
    r"(COLOR)?TERM|TERM_PROGRAM|LANGUAGE|TZ|USER|LOGNAME|HOSTNAME|NO_PROXY|no_proxy|XDG_\w+"
    r"|\w+_VERSION|PYTEST_CURRENT_TEST"
)
_BETWEEN_WORDS = re.compile(r"""[\s=,;&|'"()\\]+""")


def known_secrets(env: Mapping[str, str]) -> set[str]:
    values = [v for k, v in env.items() if is_named_like_a_secret(k) and not is_public(k, v)]
    long = {value for value in values if len(value) >= LONG}
    short = {value for value in values if len(value) >= _SHORTEST_PASSWORD} - long
    words = {word for word in short if not (_is_ordinary(word) or is_public("", word))}
    return long | words | _private_pieces(values, LONG)


def possible_secrets(env: Mapping[str, str]) -> set[str]:
    values = [
        value
        for name, value in env.items()
        if not (is_public(name, value) or _ORDINARY_VARIABLE.fullmatch(name))
    ]
    return _private_pieces(values, LONG)


def private_arguments(argv: Sequence[str]) -> set[str]:
    """Return a command's arguments, less a module's name and small numbers, which errors need."""
    arguments = [*argv[0].split()[1:], *(word for last, word in pairwise(argv) if last != "-m")]
    words = [word for argument in arguments for word in _BETWEEN_WORDS.split(argument)]
    attached = [word[2:] for word in words if re.match(r"-\w", word)]  # As in -pPASSWORD.
    pieces = _private_pieces([*arguments, *attached], _SHORTEST_ARGUMENT)
    return {piece for piece in pieces if not _SMALL_NUMBER.fullmatch(piece)}


def pattern_for(text: str) -> str:
    if len(text) >= LONG:
        return re.escape(text)
    return rf"(?<![A-Za-z0-9]){re.escape(text)}(?![A-Za-z0-9])"


def _private_pieces(values: Iterable[str], shortest: int) -> set[str]:
    """Take the values apart, since a program may print just the token of a list or an address."""
    pieces = set()
    for value in values:
        if not os.path.lexists(value):
            pieces.add(value)
            for word in _BETWEEN_WORDS.split(value):
                pieces.update([word, *_split_word(word)])
    return {piece for piece in pieces if len(piece) >= shortest and not _is_ordinary(piece)}


def _split_word(word: str) -> list[str]:
    """Split a list at its colons, or an address into all but its host, which errors need."""
    if address := re.search(r"://(?:([^/]*)@)?[^/?]*(.*)", word):
        return re.split("[/:?#]", "/".join(address.groups("")))
    return word.split(":")


def _is_ordinary(text: str) -> bool:
    top_folder = re.match(r"/[^/]+", text)
    if os.path.lexists(top_folder[0] if top_folder else text) or text in vars(builtins):
        return True
    if text in STAGES or _ORDINARY_WORD.fullmatch(text):
        return True
    return text in _catalogue() and re.search(pattern_for(text), _catalogue()) is not None


@functools.cache
def _catalogue() -> str:
    text = Path(diagnosis.__file__).with_name("catalogue.toml").read_text(encoding="utf-8")
    return " ".join(text.split())
