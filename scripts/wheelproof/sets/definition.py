"""Tell whether a record is of the set that a session file defines, whatever each is called.

A record hides private values, and keeps a digest of each. The digests are keyed, so that they tell
two values apart while nobody else can test a guess against them.
"""

import contextlib
import glob
import hmac
import os
import re
import tempfile
from fnmatch import fnmatchcase

import msgspec
from msgspec.structs import replace

from wheelproof.errors import CannotJudge
from wheelproof.sets.model import WheelSet, package_name, public_url
from wheelproof.sets.vendors import is_placeholder
from wheelproof.workspace import state_path

_REDACTED = re.compile(r"<[a-z]+>|~(?!=)")
"""What redaction leaves in place of a value, a name or a folder."""
_KEY_OF_THIS_PROCESS = os.urandom(32)


def definition_of(wheel_set: WheelSet) -> str:
    """Return a fingerprint that is the same for a set in its file and in a record."""
    return _comparable(wheel_set).fingerprint


def is_same_definition(session: WheelSet, recorded: WheelSet) -> bool:
    """Say whether a record's set installs and runs as the session's does.

    A value that another user withheld cannot be compared, nor can a folder or a name that was
    redacted. It is taken to be the session's if the names of the sets agree.
    """
    if definition_of(session) == definition_of(recorded):
        return True
    if session.name != recorded.name:
        return False
    for name, digest in _comparable(recorded).withheld.items():
        if differ(digest, digest_of(session.env.get(name, ""))):
            return False
    return _matches_redacted(_as_table(session), _as_table(recorded))


def _comparable(wheel_set: WheelSet) -> WheelSet:
    """Return the set less what a run changes in it.

    A record has no credentials, and it names each vendor package that was only drawn in.
    """
    indexes = []
    for index in wheel_set.index:
        named = [t for t in index.packages if t != package_name(t) or not is_placeholder(t)]
        indexes.append(replace(index, url=public_url(index.url), packages=named))
    env = wheel_set.env
    withheld = {k: v for k, v in wheel_set.withheld.items() if _REDACTED.search(env.get(k, ""))}
    return replace(wheel_set, index=indexes, withheld=withheld)


def _as_table(wheel_set: WheelSet) -> object:
    compared = _comparable(wheel_set).unmarked()
    return msgspec.to_builtins(replace(compared, description="", withheld={}))


def _matches_redacted(written: object, recorded: object) -> bool:
    if isinstance(written, dict) and isinstance(recorded, dict):
        if written.keys() != recorded.keys():
            return False
        return all(_matches_redacted(written[key], recorded[key]) for key in written)
    if isinstance(written, list) and isinstance(recorded, list):
        return len(written) == len(recorded) and all(map(_matches_redacted, written, recorded))
    if isinstance(written, str) and isinstance(recorded, str) and _REDACTED.search(recorded):
        return fnmatchcase(written, _REDACTED.sub("*", glob.escape(recorded)))
    return written == recorded


def digest_of(value: str) -> str:
    """Return the id of this user's key, a dash, and the value's digest under that key."""
    key = _key()
    parts = [hmac.digest(key, text, "sha256") for text in (b"", b"=" + os.fsencode(value))]
    return "-".join(part.hex()[:12] for part in parts)


def differ(first: str, second: str) -> bool:
    """Say whether two digests show that their values differ. Those of two keys show nothing."""
    return first != second and first.partition("-")[0] == second.partition("-")[0]


def _key() -> bytes:
    try:
        path = state_path() / "digest-key"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft:
                draft.write(os.urandom(32))
                os.fsync(draft.fileno())
                with contextlib.suppress(FileExistsError):  # Another run was first.
                    os.link(draft.name, path)
        return path.read_bytes()
    except (OSError, CannotJudge):
        return _KEY_OF_THIS_PROCESS
