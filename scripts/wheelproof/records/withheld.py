"""What a record withholds, kept on this machine for its owner.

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
from wheelproof.sets.variables import is_named_like_a_secret, is_public
from wheelproof.text import slug
from wheelproof.workspace import state_path


def _path(record: Record, suffix: str) -> Path:
    return state_path() / "variables" / f"{slug(record.run_id)}{suffix}"


def _write(record: Record, suffix: str, content: object) -> None:
    with contextlib.suppress(OSError, CannotJudge, UnicodeError):
        path = _path(record, suffix)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_bytes(msgspec.json.encode(content))


def keep(record: Record) -> None:
    """Save the private values of a record before it is redacted. Without them, `replay` asks."""
    values = {}
    for name, value in record.set.env.items():
        if not (is_public(name, value) or is_named_like_a_secret(name)):
            values[name] = value
    if values:
        _write(record, ".json", values)


def keep_command(record: Record, line: str) -> None:
    _write(record, "-command.json", line)


def values_of(record: Record) -> dict[str, str]:
    try:
        kept = msgspec.json.decode(_path(record, ".json").read_bytes(), type=dict[str, str])
    except (OSError, CannotJudge, msgspec.DecodeError):
        return {}
    return {name: value for name, value in kept.items() if record.set.env.get(name) == SECRET}


def command_of(record: Record) -> str | None:
    """Return the line that --command gave, if the record is this machine's."""
    try:
        return msgspec.json.decode(_path(record, "-command.json").read_bytes(), type=str)
    except (OSError, CannotJudge, msgspec.DecodeError):
        return None


def restored(stored: Stored) -> Stored:
    record = stored.record
    wheel_set = replace(record.set, env=record.set.env | values_of(record), withheld={})
    return Stored(stored.path, replace(record, set=wheel_set))
