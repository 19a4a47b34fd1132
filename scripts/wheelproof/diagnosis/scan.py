"""Match the catalogue against text of any size, in constant memory."""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from wheelproof.diagnosis.catalogue import Cause, Finding, catalogue
from wheelproof.diagnosis.ids import CauseId
from wheelproof.diagnosis.ranking import noise_last
from wheelproof.diagnosis.words import MAX_TYPED_BYTES, causes_with_words
from wheelproof.text import one_line

_REACH = 500
"""No pattern looks further than this from its literal part."""
_OVERLAP = 4 * _REACH
_MAX_DETAILS = 40
_ESCAPES = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\(B)")
_BLANKS = bytes.maketrans(b"\t\r", b" \n")
_GROUP = re.compile(r"\([^()]*\)")


class _Rule(NamedTuple):
    cause: Cause
    pattern: str
    literal: bytes


def longest_literal(pattern: str) -> str:
    """The longest text that every match contains. Finding it is far faster than a regex search."""
    text = re.sub(r"\\.|\[(?:\\.|[^\]])+\]", "\0", pattern)
    while _GROUP.search(text):
        text = _GROUP.sub("\0", text)
    if "|" in text:
        raise ValueError(f"put the alternatives of {pattern!r} in a group, or in two patterns")
    return max(re.split(r".(?:[?*]|\{[^}]*\})|[\0.+^$?]", text), key=len)


@functools.cache
def _rules() -> list[_Rule]:
    return [
        _Rule(cause, pattern, longest_literal(pattern).lower().encode())
        for cause in catalogue().causes
        for pattern in cause.patterns
    ]


def _normalised(data: bytes) -> bytes:
    """Undo colours, padding and CRLF. Dropping NULs also reads the ASCII in UTF-16."""
    data = data.translate(_BLANKS, b"\0")
    if b"\x1b" in data:
        data = _ESCAPES.sub(b"", data)
    data = data.replace(b"\xc2\xa0", b" ")
    while b"  " in data:
        data = data.replace(b"  ", b" ")
    return data


def _matches(data: bytes, rules: Iterable[_Rule]) -> Iterator[tuple[Cause, re.Match[bytes], bytes]]:
    text = _normalised(data)
    lower = text.lower()
    for rule in rules:
        end = 0
        while (at := lower.find(rule.literal, end)) >= 0:
            earliest = max(at - _REACH, 0)
            start = max(text.rfind(b"\n", earliest, at) + 1, earliest)
            end = text.find(b"\n", at, at + _REACH)
            # Within one huge line, step on by less than we look, or a match could be cut in two.
            stop, end = (end, end) if end >= 0 else (at + 2 * _REACH, at + _REACH)
            line = text[start:stop]
            if rule.cause.unless and _compiled(rule.cause.unless).search(line):
                continue
            for match in _compiled(rule.pattern).finditer(line):
                yield rule.cause, match, line


@functools.cache
def _compiled(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode(), re.IGNORECASE)


def _excerpt(match: re.Match[bytes], line: bytes) -> str:
    return one_line(line[max(match.start() - 200, 0) :].decode("utf-8-sig", errors="ignore"))


def fault_finder() -> Callable[[bytes], str | None]:
    """Make a function that takes a live stream in pieces, and returns the line of a fault."""
    rules = [rule for rule in _rules() if rule.cause.fault == "runtime"]
    recent = b""

    def find(piece: bytes) -> str | None:
        nonlocal recent
        recent = recent[-_OVERLAP:] + piece
        return next((_excerpt(match, line) for _, match, line in _matches(recent, rules)), None)

    return find


def _whole_lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for piece in pieces:
        data = rest + piece
        cut = data.rfind(b"\n", -_OVERLAP) + 1
        yield data[:cut] if cut else data
        rest = data[cut:] if cut else data[-_OVERLAP:]
    yield rest


def diagnose_stream(pieces: Iterable[bytes], only: Cause | None = None) -> list[Finding]:
    """Return every cause that the text shows, in the catalogue's order."""
    sought = [rule for rule in _rules() if only is None or rule.cause is only]
    found: dict[str, Finding] = {}
    for data in _whole_lines(pieces):
        # A cause that is known already is worth more searching only for further details.
        rules = (r for r in sought if r.cause.id not in found or "(?P<" in r.pattern)
        for cause, match, line in _matches(data, rules):
            if cause.id not in found:
                found[cause.id] = Finding(cause, _excerpt(match, line))
            for name, value in match.groupdict(b"").items():
                values = found[cause.id].details.setdefault(name, [])
                text = value.decode(errors="replace")
                if text and text not in values and len(values) < _MAX_DETAILS:
                    values.append(text)
    for one in found.values():
        one.details = {name: values for name, values in one.details.items() if values}
    return [found[cause.id] for cause in catalogue().causes if cause.id in found]


def diagnose(text: str) -> list[Finding]:
    """Return every cause that the text shows, in the catalogue's order."""
    return diagnose_stream([text.encode(errors="replace")])


def explain_log(pieces: Iterable[bytes]) -> list[Finding]:
    """Return the causes that a log shows, the root cause first and possible noise last.

    A person gives this text, so it may also be just a few words of an error.
    """
    pieces, start = iter(pieces), b""
    for piece in pieces:
        start += piece
        if len(start) > MAX_TYPED_BYTES:
            break
    findings = diagnose_stream(itertools.chain([start], pieces))
    if not findings and len(start) <= MAX_TYPED_BYTES:
        typed = _normalised(start).decode("utf-8-sig", errors="replace")
        for cause in causes_with_words(typed):
            findings.append(Finding(cause, one_line(typed), is_from_words=True))
    return noise_last([found for found in findings if not _is_full_memory(found)])


def _is_full_memory(found: Finding) -> bool:
    """Say whether ROCm shut a queue down only because device memory was full, which is no fault."""
    if found.cause.id != CauseId.QUEUE_ABORTED:
        return False
    return any(other.cause.id == CauseId.OUT_OF_MEMORY for other in diagnose(found.line))


def root_cause(error: str, log: str, *, machine_is_sound: bool = False) -> Finding | None:
    """Why a process failed with `error`. The log counts when the error is only a symptom.

    With `machine_is_sound`, complaints about the machine are passed over.
    """

    def causes_in(text: str) -> list[Finding]:
        return [f for f in diagnose(text) if not (machine_is_sound and f.cause.is_the_machines)]

    direct = causes_in(error)
    if direct and not direct[0].cause.symptom:
        return _with_details_from(log, direct[0])
    found = causes_in(f"{log}\n{error}")
    if any(f.cause.layer == "load" and not f.cause.noisy for f in found):
        return noise_last(found)[0]
    # Nothing failed to load, so what healthy runs also print explains nothing; and a complaint
    # about the machine may come from any library that looked for another vendor's GPU.
    named = {f.cause.id for f in direct}
    stray = (f for f in found if f.cause.noisy or (f.cause.layer == "host" and f.cause.symptom))
    doubtful = {f.cause.id for f in stray} - named
    return next((f for f in found if f.cause.id not in doubtful), None)


def _with_details_from(log: str, found: Finding) -> Finding:
    """Fill in a finding that names nothing. A plugin says only in its log which GPU it refuses."""
    if not found.details:
        for logged in diagnose(log):
            if logged.cause.id == found.cause.id:
                found.details = logged.details
    return found
