"""Tell whether a record is of the set that a session file defines, whatever each is called."""

import glob
import re
from fnmatch import fnmatchcase

import msgspec
from msgspec.structs import replace

from wheelproof.sets.digests import differ, digest_of
from wheelproof.sets.index import public_url
from wheelproof.sets.model import WheelSet, package_name
from wheelproof.sets.vendors import is_placeholder

_REDACTED = re.compile(r"<[a-z]+>|~(?!=)")
"""What redaction leaves in place of a value, a name or a folder."""


def definition_of(wheel_set: WheelSet) -> str:
    """Return a key that is equal for sets that install and run alike, in a file or in a record."""
    return _as_compared(wheel_set).fingerprint


def is_same_definition(session: WheelSet, recorded: WheelSet) -> bool:
    """Say whether a record's set installs and runs as the session's does.

    A value that another user withheld cannot be compared, nor can a folder or a name that was
    redacted. It is taken to be the session's if the names of the sets agree.
    """
    if definition_of(session) == definition_of(recorded):
        return True
    if session.name != recorded.name:
        return False
    for name, digest in _as_compared(recorded).withheld.items():
        if differ(digest, digest_of(session.env.get(name, ""))):
            return False
    return _matches(_as_table(session), _as_table(recorded))


def _as_compared(wheel_set: WheelSet) -> WheelSet:
    """Return the set less what a run changes in it.

    A record has no credentials, and it names each vendor package that was only drawn in.
    """
    indexes = []
    for index in wheel_set.index:
        drawn_in = [text for text in index.packages if text == package_name(text)]
        named = [text for text in index.packages if text not in filter(is_placeholder, drawn_in)]
        indexes.append(replace(index, url=public_url(index.url), packages=named))
    env = wheel_set.env
    withheld = {k: v for k, v in wheel_set.withheld.items() if _REDACTED.search(env.get(k, ""))}
    return replace(wheel_set, index=indexes, withheld=withheld)


def _as_table(wheel_set: WheelSet) -> object:
    compared = _as_compared(wheel_set).unmarked()
    return msgspec.to_builtins(replace(compared, description="", withheld={}))


def _matches(written: object, recorded: object) -> bool:
    """Say whether two values are equal, but for the parts of `recorded` that were redacted."""
    if isinstance(written, dict) and isinstance(recorded, dict):
        if written.keys() != recorded.keys():
            return False
        return all(_matches(written[key], recorded[key]) for key in written)
    if isinstance(written, list) and isinstance(recorded, list):
        return len(written) == len(recorded) and all(map(_matches, written, recorded))
    if isinstance(written, str) and isinstance(recorded, str) and _REDACTED.search(recorded):
        return fnmatchcase(written, _REDACTED.sub("*", glob.escape(recorded)))
    return written == recorded
