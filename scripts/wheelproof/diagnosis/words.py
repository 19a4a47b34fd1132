"""Look a cause up by a few words of its message, as a person types them. No run does this."""

import re

from wheelproof.diagnosis.catalogue import Cause, catalogue

MAX_TYPED_BYTES = 400
MAX_CAUSES = 3
"""Words that more causes share, such as "not found", tell nothing."""
LONG_WORD = 8
"""The letters that a word needs to count alone."""
_FILLER = "an by directory error failed file is of or reason status such the to was with"
FILLER = frozenset(_FILLER.split())
_NOT_TEXT = re.compile(r"\\.|\[(?:\\.|[^\]])+\]|\{[\d,]+\}|\?P<\w+>")
_INNERMOST_GROUP = re.compile(r"\(([^()]*)\)")


def causes_with_words(typed: str) -> list[Cause]:
    """Return the cause that these words name, or else those whose message holds them in a row.

    All of the text must fit, so "no GPU hang" finds nothing, and nor does a log that mentions one.
    """
    words = _telling_words(typed)
    sought = "".join(words)
    if len(words) < 2 and len(sought) < LONG_WORD:
        return []
    causes = [
        cause
        for cause in catalogue().causes
        if cause.patterns
        and cause.explains_a_failure
        and any(sought in phrase for phrase in phrases_of(cause))
    ]
    if named := [cause for cause in causes if phrases_of(cause)[0] == sought]:
        return named
    if len(causes) > MAX_CAUSES:
        return []
    # "succeeded" and "GPU memory" are in the messages of faults, and in healthy logs too.
    is_enough_for_a_fault = len([word for word in words if word != "gpu"]) > 1
    return [cause for cause in causes if is_enough_for_a_fault or not cause.fault]


def phrases_of(cause: Cause) -> list[str]:
    """Return its id, then each text that its patterns spell out, as telling words run together."""
    texts = [cause.id]
    for pattern in cause.patterns:
        texts += _expand_choices(_NOT_TEXT.sub(" ", pattern))
    return list(dict.fromkeys("".join(_telling_words(text)) for text in texts))


def _telling_words(text: str) -> list[str]:
    words = re.findall(r"[A-Za-z0-9]{2,}", text)
    return [word for word in map(str.lower, words) if word not in FILLER]


def _expand_choices(pattern: str) -> list[str]:
    group = _INNERMOST_GROUP.search(pattern)
    if group is None:
        return [pattern]
    before, after = pattern[: group.start()], pattern[group.end() :]
    choices = [""] if group[1].startswith("?!") else group[1].split("|")
    return [text for choice in choices for text in _expand_choices(f"{before} {choice} {after}")]
