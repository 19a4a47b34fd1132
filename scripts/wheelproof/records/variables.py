"""Which variables' values may be published."""

import re

from wheelproof.sets.environment import is_known

_SECRET_NAME = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK|(TOKEN|KEY|_PWD?)\d*($|_)"
    r"|(^|_)(AUTH|PAT|PASS|COOKIE|LICENSE)($|_)",
    re.IGNORECASE,
)
_ADDRESS_NAME = re.compile(r"_(HOST|HOSTNAME|ADDR|ADDRESS|URL)$")
_SWITCH = re.compile(r"|\d\d?|true|false|on|off|yes|no", re.IGNORECASE)


def is_named_like_a_secret(name: str) -> bool:
    """Say whether a name alone shows that its value is a secret."""
    return _SECRET_NAME.search(name) is not None


def is_public(name: str, value: str) -> bool:
    """Say whether a value is known to be safe: that of a known variable, or a mere switch.

    No list of secrets' names is complete, so all others count as secret.
    """
    if is_named_like_a_secret(name) or _ADDRESS_NAME.search(name):
        return False
    return is_known(name) or _SWITCH.fullmatch(value) is not None
