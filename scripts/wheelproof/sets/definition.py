"""Tell whether a record is of the set that a session file defines, whatever each is called."""

from msgspec.structs import replace

from wheelproof.sets.index import public_url
from wheelproof.sets.model import WheelSet, package_name
from wheelproof.sets.vendors import is_placeholder


def is_same_definition(session: WheelSet, recorded: WheelSet) -> bool:
    """Say whether a record's set installs and runs as the session's does."""
    return _as_compared(session).fingerprint == _as_compared(recorded).fingerprint


def _as_compared(wheel_set: WheelSet) -> WheelSet:
    """Return the set less what a run changes in it.

    A record has no credentials, and it names each vendor package that was only drawn in.
    """
    indexes = []
    for index in wheel_set.index:
        drawn_in = [text for text in index.packages if text == package_name(text)]
        named = [text for text in index.packages if text not in filter(is_placeholder, drawn_in)]
        indexes.append(replace(index, url=public_url(index.url), packages=named))
    return replace(wheel_set, index=indexes)
