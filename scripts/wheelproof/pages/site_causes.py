"""The catalogue as a script, from which the site names the cause of a pasted error."""

import json
import re
from typing import Any

import msgspec

from wheelproof.diagnosis import Cause, CauseId, catalogue, words, wrapping
from wheelproof.diagnosis.sieve import longest_literal

FILE_NAME = "causes.js"
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|\(\?P<|\(\?[^:=!<]|[*+?}]\+|\{,", re.DOTALL)
_BLANKS = r" \t-\r"  # JavaScript's \s also takes \xa0, which is a byte of many UTF-8 letters.
_IN_JAVASCRIPT = {
    "(?P<": "(?<",
    "{,": "{0,",
    r"\A": "^",
    r"\Z": "$",
    r"\s": f"[{_BLANKS}]",
    r"\S": f"[^{_BLANKS}]",
}


def javascript_pattern(pattern: str) -> str:

    def rewrite(match: re.Match[str]) -> str:
        token = match[0]
        if token in _IN_JAVASCRIPT:
            return _IN_JAVASCRIPT[token]
        if token.startswith("["):
            return re.sub(r"^(\[\^?)\](?=.)", r"\1\\]", token)  # JavaScript reads [] as a class.
        if token.startswith("\\"):
            return token
        raise ValueError(f"the site cannot match {pattern!r}: JavaScript has no {token}")

    return _TOKEN.sub(rewrite, pattern)


def causes_script() -> str:
    known = catalogue()
    data = {
        "details": known.details,
        "clues": {
            name: list(map(javascript_pattern, patterns)) for name, patterns in known.clues.items()
        },
        "causes": [_cause_data(cause) for cause in known.causes if cause.patterns],
        "workarounds": {
            name: {"title": one.title, "recipe": one.recipe, "wording": one.wording}
            for name, one in known.workarounds.items()
        },
        "words": {
            "filler": sorted(words.FILLER),
            "maxBytes": words.MAX_TYPED_BYTES,
            "maxCauses": words.MAX_CAUSES,
            "longWord": words.LONG_WORD,
        },
        "wrapping": {
            "leastWidth": wrapping.LEAST_WIDTH,
            "usualWidths": wrapping.USUAL_WIDTHS,
            "lineStart": javascript_pattern(wrapping.LINE_START),
            "alike": wrapping.ALIKE,
        },
        "startupHang": CauseId.STARTUP_HANG,
        "queueAborted": CauseId.QUEUE_ABORTED,
        "outOfMemory": CauseId.OUT_OF_MEMORY,
    }
    return f"const CATALOGUE = {json.dumps(data)};\n"


def _cause_data(cause: Cause) -> dict[str, Any]:
    data: dict[str, Any] = msgspec.to_builtins(cause)
    data["patterns"] = [
        {
            "source": _as_bytes(javascript_pattern(pattern)),
            "literal": _as_bytes(longest_literal(pattern).lower()),
        }
        for pattern in cause.patterns
    ]
    data["phrases"] = [] if cause.harmless or cause.vague else words.phrases_of(cause)
    data["unless"] = cause.unless and _as_bytes(javascript_pattern(cause.unless))
    data["hints"] = []
    for hint in cause.hints:
        if hint.installed or hint.target:
            continue  # Only a run knows the packages and the GPU.
        when = hint.when.removeprefix("(?i)")
        condition = {"when": javascript_pattern(when), "flags": "" if when == hint.when else "i"}
        data["hints"].append(msgspec.to_builtins(hint) | condition)
    return data


def _as_bytes(text: str) -> str:
    """Return one character for each byte of the text, since `explain` matches bytes."""
    return text.encode().decode("latin-1")
