"""Which variables can change a verdict, which may be published, and which are safe to paste."""

import re

from wheelproof.sets.vendors import vendors

VENV_CHANGED = "WHEELPROOF_VENV_CHANGED"
"""Marks the set of a record whose venv was damaged, or changed while its stages ran."""
STAND_IN = re.compile(r"<(secret|user|host|venv|scratch|tools|wheelproof)>|~/")
"""What redaction leaves in place of a private part of a value."""
_SECRET_NAME = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK|(TOKEN|KEY|_PWD?)S?\d*($|_)"
    r"|(^|_)(AUTH|AUTHORIZATION|PAT|PASS|COOKIE|LICENSE)($|_)",
    re.IGNORECASE,
)
_SWITCH = re.compile(r"-?\d\d?|true|false|on|off|yes|no", re.IGNORECASE)
_INSTALLED_FOLDER = re.compile(r"(/opt|/usr|/lib|/lib64|<venv>)(/\w[\w .+-]*)*/?")


def _is_among(name: str, *patterns: str) -> bool:
    return re.fullmatch("|".join(patterns), name, re.ASCII) is not None


def is_harmless(name: str) -> bool:
    """Say whether a variable changes no verdict, although it is named like those that do."""
    return _is_among(name, vendors().harmless)


def is_of_a_framework(name: str) -> bool:
    return _is_among(name, vendors().interfering, vendors().passed_through)


def is_recorded(name: str) -> bool:
    return (is_of_a_framework(name) or _is_among(name, vendors().loading)) and not is_harmless(name)


def interferes(name: str) -> bool:
    """Say whether a variable can change a verdict, and a session therefore drops it."""
    return is_recorded(name) and not _is_among(name, vendors().passed_through)


def is_named_like_a_secret(name: str) -> bool:
    """Many secrets have other names, so False proves nothing."""
    return _SECRET_NAME.search(name) is not None


def is_public(name: str, value: str) -> bool:
    if not value or name in vendors().public:
        return True
    return _SWITCH.fullmatch(value) is not None and not is_named_like_a_secret(name)


def can_paste(name: str, value: str) -> bool:
    """Say whether a recipe may set this variable, which a stranger may have chosen.

    Quoting is not enough. A shell evaluates some variables, such as OPTIND, and others, such as
    LD_PRELOAD, run code in the next command. A terminal acts on control characters within quotes.
    """
    if name == "LD_LIBRARY_PATH":
        return all(map(_INSTALLED_FOLDER.fullmatch, value.split(":")))
    return is_of_a_framework(name) and is_public(name, value) and value.isprintable()
