"""Match the catalogue against text of any size, in constant memory."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from wheelproof.diagnosis.catalogue import Cause, Finding, catalogue
from wheelproof.diagnosis.sieve import longest_literal, sieve
from wheelproof.diagnosis.wrapping import readings_of
from wheelproof.text import one_line

_REACH = 500
"""No pattern looks further than this from its literal part."""
_OVERLAP = 4 * _REACH
_MAX_DETAILS = 40
_ESCAPES = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\(B)")
_BLANKS = bytes.maketrans(b"\t\r", b" \n")
_PADDING = re.compile(rb"  +")
_Rule = tuple[Cause, str]
"""A cause and one of its patterns."""


def _rules(is_sought: Callable[[Cause], bool]) -> list[_Rule]:
    causes = filter(is_sought, catalogue().causes)
    return [(cause, pattern) for cause in causes for pattern in cause.patterns]


def as_shown(data: bytes) -> bytes:
    """Undo colours, tabs and CRLF. Without NULs, a log that was saved as UTF-16 matches too."""
    data = data.replace(b"\0", b"")
    if b"\x1b" in data:
        data = _ESCAPES.sub(b"", data)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
    if b"\xa0" in data:
        data = data.replace(b"\xc2\xa0", b" ")
    return data.translate(_BLANKS)


def _matches(text: bytes, rules: Iterable[_Rule]) -> Iterator[tuple[Cause, re.Match[bytes]]]:
    lower = text.lower()
    for cause, pattern in rules:
        literal, end = longest_literal(pattern).lower().encode(), 0
        while (at := lower.find(literal, end)) >= 0:
            earliest = max(at - _REACH, 0)
            start = max(text.rfind(b"\n", earliest, at) + 1, earliest)
            end = text.find(b"\n", at, at + _REACH)
            # Within one huge line, step on by less than we look, or a match could be cut in two.
            stop, end = (end, end) if end >= 0 else (at + 2 * _REACH, at + _REACH)
            for match in _compiled(pattern).finditer(text[start:stop]):
                yield cause, match


def _is_evidence(cause: Cause, match: re.Match[bytes]) -> bool:
    return not (cause.unless and _compiled(cause.unless).search(match.string))


@functools.cache
def _compiled(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode(), re.IGNORECASE)


def _excerpt(match: re.Match[bytes]) -> str:
    line = match.string[max(match.start() - 200, 0) :]
    return one_line(line.decode("utf-8-sig", errors="ignore"))


def fault_finder() -> Callable[[bytes], str | None]:
    """Make a function that takes a live stream in pieces, and returns the line of a fault."""
    rules = _rules(lambda cause: cause.fault == "runtime")
    recent = b""

    def find(piece: bytes) -> str | None:
        nonlocal recent
        recent = recent[-_OVERLAP:] + piece
        for cause, match in _matches(_PADDING.sub(b" ", as_shown(recent)), rules):
            if _is_evidence(cause, match):
                return _excerpt(match)
        return None

    return find


def _whole_lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Cut the pieces anew, after the shortest line near each end, which is no wrapped one."""
    data = b""
    for piece in pieces:
        if len(data) > _OVERLAP:
            tail = data[-_OVERLAP:]
            *lines, _ = tail.splitlines(keepends=True)
            shortest = min(range(1, len(lines)), key=lambda at: len(lines[at]), default=0)
            cut = sum(map(len, lines[: shortest + 1]))
            yield data[: cut - _OVERLAP] if cut else data
            data = tail[cut:]
        data += piece
    yield data


def _best_findings(
    readings: list[bytes], is_wrapped: bool, rules: list[_Rule]
) -> Iterable[Finding]:
    """One for each cause, from the first reading that gives the most details."""
    best: dict[str, Finding] = {}
    excused: set[str] = set()
    for text in readings:
        seen: dict[str, Finding] = {}
        remaining = [(cause, pattern) for cause, pattern in rules if cause.id not in excused]
        for cause, match in _matches(text, remaining):
            if _is_evidence(cause, match):
                if cause.id not in seen:
                    seen[cause.id] = Finding(cause, _excerpt(match))
                for name, value in match.groupdict().items():
                    if value:
                        _add_details(seen[cause.id], name, [value.decode(errors="replace")])
            elif is_wrapped:  # In the next reading, a break may cut its `unless` off.
                excused.add(cause.id)
        for name, found in seen.items():
            if name not in best or len(found.details) > len(best[name].details):
                best[name] = found
    return best.values()


def _add_details(found: Finding, name: str, values: list[str]) -> None:
    known = found.details.get(name, [])
    found.details[name] = list(dict.fromkeys(known + values))[:_MAX_DETAILS]


def _new_clues(lowered: list[bytes], may_match: Callable[[str], bool], known: set[str]) -> set[str]:
    clues = set()
    for name, patterns in catalogue().clues.items():
        if name not in known:
            for pattern in filter(may_match, patterns):
                if any(re.search(pattern.encode(), text) for text in lowered):
                    clues.add(name)
    return clues


def scan(
    pieces: Iterable[bytes], is_sought: Callable[[Cause], bool], *, may_be_wrapped: bool = False
) -> tuple[list[Finding], frozenset[str]]:
    """Return the sought causes that the text shows, in the catalogue's order, and its clues."""
    sought = _rules(is_sought)
    found: dict[str, Finding] = {}
    clues: set[str] = set()
    for data in map(as_shown, _whole_lines(pieces)):
        texts, is_wrapped = readings_of(data) if may_be_wrapped else ([data], False)
        texts = [_PADDING.sub(b" ", text) for text in texts]
        lowered = [text.lower() for text in texts]
        may_match = sieve(lowered)
        # A cause that is known already is worth more searching only for further details.
        rules = [
            (cause, pattern)
            for cause, pattern in sought
            if (cause.id not in found or "(?P<" in pattern) and may_match(pattern)
        ]
        for seen in _best_findings(texts, is_wrapped, rules):
            first = found.setdefault(seen.cause.id, seen)
            for name, values in seen.details.items():
                _add_details(first, name, values)
        clues |= _new_clues(lowered, may_match, clues)
    last_line = one_line(data.rstrip().rpartition(b"\n")[2].decode(errors="ignore"))
    for seen in found.values():
        seen.is_last_line = bool(last_line) and seen.line.endswith(last_line)
    findings = [
        replace(found[cause.id], clues=frozenset(clues))
        for cause in catalogue().causes
        if cause.id in found and cause.only_with in (None, *clues)
    ]
    return findings, frozenset(clues)


def diagnose(text: str) -> list[Finding]:
    return scan([text.encode(errors="replace")], lambda cause: cause.explains_a_failure)[0]
