"""Diagnose a recorded failure again, so that its advice is that of today's catalogue.

A record keeps its cause, its error and the advice of its day, but not the details that the run
read in the log. Those are read back out of that advice, as far as its wording is still the
catalogue's. Records are untrusted, so only plain names are taken from them.
"""

import functools
import re
from dataclasses import replace
from typing import NamedTuple, TypeVar

import msgspec

from wheelproof.diagnosis.catalogue import (
    Cause,
    Finding,
    Hint,
    Setting,
    catalogue,
    finding,
    hinted_findings,
)
from wheelproof.diagnosis.ids import CauseId
from wheelproof.diagnosis.scan import scan

_NAME = re.compile(r"[\w.+-]{1,200}", re.ASCII)
_MAX_TEXT = 4000
_Advice = TypeVar("_Advice", Cause, Hint)


class _Wording(NamedTuple):
    """An explanation or a fix of the catalogue's, with a group in place of each detail."""

    pattern: re.Pattern[str]
    details: list[str]
    when: str
    """What some detail must have matched for a run to give this text."""


def recall(
    cause_id: str | None,
    setting: Setting,
    error: str | None,
    explanation: str | None = None,
    fix: str | None = None,
) -> Finding:
    cause = finding(cause_id or CauseId.UNKNOWN).cause
    if not _NAME.fullmatch(setting.target or ""):
        setting = replace(setting, target=None)
    error = (error or "")[:_MAX_TEXT]
    seen, clues = scan(
        [error.encode(errors="replace")], lambda other: other is cause and cause.explains_a_failure
    )
    # What the patterns capture is plain already. The scan's error lists its kernels in one piece.
    details = {
        detail: list(dict.fromkeys(", ".join(values).split(", ")))
        for found in seen
        for detail, values in found.details.items()
    }
    held = set()
    for text in filter(None, [explanation, fix]):
        for wording in _wordings(cause.id):
            if match := wording.pattern.fullmatch(text[:_MAX_TEXT]):
                held.add(wording.when)
                details |= _read_details(wording, match, setting)
    hints = []
    for hint in cause.hints:
        decided = _as_decided(hint, fix)
        has_held = hint.when in held or decided is not hint
        hints.append(msgspec.structs.replace(decided, when="") if has_held else hint)
    cause = msgspec.structs.replace(_as_decided(cause, fix), hints=hints)
    return Finding(cause, details=details, setting=setting, clues=clues)


def _as_decided(advice: _Advice, fix: str | None) -> _Advice:
    """Keep only the candidate that the run's fix settled on, since the log's clues are gone."""
    for one in advice.candidates:
        if (fix or "").startswith(f"Most likely: {one.reason}"):
            return msgspec.structs.replace(advice, candidates=[one])
    return advice


def _read_details(
    wording: _Wording, match: re.Match[str], setting: Setting
) -> dict[str, list[str]]:
    details = {}
    for detail, value in zip(wording.details, match.groups(), strict=True):
        names = list(dict.fromkeys(value.split(", ")))
        is_the_settings = detail == "jax" or value == setting.target
        if all(map(_NAME.fullmatch, names)) and not is_the_settings:
            details[detail] = names
    return details


@functools.cache
def _wordings(cause_id: str) -> list[_Wording]:
    general = finding(cause_id)
    marks = {detail: [f"\0{detail}\0"] for detail in catalogue().details}
    # Without its hints, since a mark could meet one's condition.
    unhinted = Finding(msgspec.structs.replace(general.cause, hints=[]), details=marks)
    texts = [(unhinted.explanation, ""), (unhinted.fix, "")]
    for hint, hinted in hinted_findings(general.cause):
        hinted.details = marks
        texts += [(hinted.explanation, hint.explanation and hint.when), (hinted.fix, hint.when)]
    wordings = []
    for text, when in dict.fromkeys(texts):
        parts = text.split("\0")
        pattern = re.compile("(.+?)".join(map(re.escape, parts[::2])))
        wordings.append(_Wording(pattern, parts[1::2], when))
    return wordings
