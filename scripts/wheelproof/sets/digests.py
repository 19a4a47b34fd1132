"""Digests that tell private values apart, and against which nobody else can test a guess."""

import contextlib
import functools
import hmac
import os
import secrets
import tempfile

from wheelproof.errors import CannotJudge
from wheelproof.workspace import state_path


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
                draft.write(secrets.token_bytes(32))
                os.fsync(draft.fileno())
                with contextlib.suppress(FileExistsError):  # Another run was first.
                    os.link(draft.name, path)
        return path.read_bytes()
    except (OSError, CannotJudge):
        return _key_of_this_process()


@functools.cache
def _key_of_this_process() -> bytes:
    return secrets.token_bytes(32)
