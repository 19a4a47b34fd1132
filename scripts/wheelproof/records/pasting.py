"""Variables as text for people to paste. Every recipe gets its variables from here."""

import re
import shlex
from collections.abc import Mapping

from wheelproof.records.model import VENV_CHANGED
from wheelproof.records.privacy import can_paste
from wheelproof.records.redaction import STAND_IN
from wheelproof.text import VARIABLE

_VENV = "<venv>"


def assignments(env: Mapping[str, str]) -> dict[str, str]:
    """Return NAME=VALUE for a shell, by name, for each variable that is safe and not redacted."""
    words = {}
    for name, value in env.items():
        parts = value.split(_VENV)
        if can_paste(name, value) and not any(map(STAND_IN.search, parts)):
            quoted = [shlex.quote(part) if part else "" for part in parts]
            words[name] = f"{name}=" + '"$VIRTUAL_ENV"'.join(quoted)
    return words


def left_out(env: Mapping[str, str]) -> list[str]:
    """Return a sentence that names the other variables, if there are any.

    It holds nothing that a shell would act on, since zsh takes a pasted comment for a command.
    """
    others = env.keys() - assignments(env).keys() - {VENV_CHANGED}
    names = sorted({name if re.fullmatch(VARIABLE, name) else "others" for name in others})
    if not names:
        return []
    return [f"Also needed, but not known to be safe to share or paste: {', '.join(names)}."]


def exports(env: Mapping[str, str]) -> list[str]:
    """Return the lines that set the variables in a shell, and a comment on any left out."""
    lines = [f"export {word}" for word in assignments(env).values()]
    return lines + [f"# {sentence}" for sentence in left_out(env)]
