"""The values that a record withholds, kept on this machine so that its owner can run it again.

Values of variables that are named like secrets are kept nowhere.
"""

import contextlib
from pathlib import Path

import msgspec
from msgspec.structs import replace

from wheelproof.errors import CannotJudge
from wheelproof.records.model import Record
from wheelproof.records.redaction import SECRET
from wheelproof.records.store import Stored
from wheelproof.records.variables import is_named_like_a_secret, is_public
from wheelproof.text import slug
from wheelproof.workspace import state_path


def _path(record: Record) -> Path:
    return state_path() / "variables" / f"{slug(record.run_id)}.json"


def keep(record: Record) -> None:
    """Keep them from a record that is not yet redacted. If that fails, `replay` asks for them."""
    values = {}
    for name, value in record.set.env.items():
        if not (is_public(name, value) or is_named_like_a_secret(name)):
            values[name] = value
    if values:
        with contextlib.suppress(OSError, CannotJudge, UnicodeError):
            _path(record).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _path(record).write_bytes(msgspec.json.encode(values))


def values_of(record: Record) -> dict[str, str]:
    """Return those that this machine has for a record."""
    try:
        kept = msgspec.json.decode(_path(record).read_bytes(), type=dict[str, str])
    except (OSError, CannotJudge, msgspec.DecodeError):
        return {}
    return {name: value for name, value in kept.items() if record.set.env.get(name) == SECRET}


def restored(stored: Stored) -> Stored:
    """Return a record with them put back."""
    record = stored.record
    wheel_set = replace(record.set, env=record.set.env | values_of(record))
    return Stored(stored.path, replace(record, set=wheel_set))
