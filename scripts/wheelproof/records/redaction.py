"""Keep the host's name, the user's name, their home and their credentials out of what is shared."""

import contextlib
import getpass
import os
import re
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from wheelproof.records.model import Record
from wheelproof.records.variables import is_named_like_a_secret, is_public
from wheelproof.workspace import home

SECRET = "<secret>"
_SHORTEST_SECRET = 8
STAND_IN = re.compile(r"<(secret|user|host|venv|scratch|tools|wheelproof)>|~/")
_NAME = r"[^/\\\s:\"']+"
_NAME_WITH_BLANKS = rf"{_NAME}(?:(?: {_NAME}){{1,3}}(?=[/\\]))?"
_PATH_START = r"(?:(?<=file://)|(?<=-[LI])|(?<![\w.>~/-]))"
_FILE_ADDRESS = re.compile(r"file://\S+")
_ANYWHERE = [
    (re.compile(r"(?<=://)[^/\s]{1,2000}@"), ""),
    (re.compile(r"(https?://[^\s?]{1,2000})\?[^\s\"'`)]+"), r"\1"),
    # Windows' folders, also as WSL shows them. Their names may hold blanks.
    (re.compile(r"(?i)(?:/mnt/[a-z]/|\b[a-z]:[/\\]+)Users[/\\]+" + _NAME_WITH_BLANKS), "~"),
    (re.compile(_PATH_START + r"(?:/[\w.-]+){0,3}/(?:homes?\d*|[Uu]sers)/" + _NAME), "~"),
    (re.compile(r"(?<=\[host: )[^,\n]{1,255}"), "<host>"),
    (re.compile(r"\bGPU-[0-9a-fA-F-]{16,}"), "GPU-<id>"),
]
# Names are replaced only in these, or a user called "cpu" would rename sets and packages.
_FREE_TEXT = frozenset(
    [
        "description",
        "details",
        "env",
        "error",
        "explanation",
        "fix",
        "image",
        "kernel",
        "kernel_log",
        "label",
        "stack",
        "variant",
    ]
)
# A machine or account with one of these names gives nothing away, and logs need the words.
_OUR_WORDS = re.compile(
    r"jax|rocm|cuda|cpu|gpu|amd|nvidia|python|localhost|gfx\w+|\d*|."
    r"|root|admin|user|guest|nobody|test|dev|runner|ubuntu|debian|fedora|docker|server|desktop"
)


class Redactor:
    def __init__(
        self, places: Mapping[Path, str] | None = None, env: Mapping[str, str] | None = None
    ) -> None:
        """`places` gives stand-ins for folders, besides the home folder and our own.

        `env` holds variables that the stages get, besides our own, and that may be secret.
        """
        secrets = [value for name, value in os.environ.items() if is_named_like_a_secret(name)]
        for name, value in (env or {}).items():
            if os.environ.get(name) != value and not is_public(name, value):
                secrets.append(value)
        long_ones = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]
        self._secrets = sorted(long_ones, key=len, reverse=True)
        folders = {Path(__file__).parents[1]: "<wheelproof>", **(places or {})}
        if own_home := home():
            folders.setdefault(own_home, "~")
        spellings = {str(p): name for f, name in folders.items() for p in (f, f.resolve())}
        self._folders = [
            (re.compile(rf"(?<![\w.>~]){re.escape(folder)}(?![\w.-])"), spellings[folder])
            for folder in sorted(spellings.keys() - {"/"}, key=len, reverse=True)
        ]
        host = socket.gethostname()
        names = {host: "<host>", host.partition(".")[0]: "<host>"}
        with contextlib.suppress(KeyError, OSError):  # A container's user may have no name.
            names[getpass.getuser()] = "<user>"
        self._names = [
            (re.compile(rf"(?<![A-Za-z0-9<]){re.escape(name)}(?![A-Za-z0-9>])"), stand_in)
            for name, stand_in in names.items()
            if not _OUR_WORDS.fullmatch(name.lower())
        ]

    def text(self, text: str, *, names: bool = True) -> str:
        """Return the text as it may be shared. Without `names`, only paths and addresses change."""
        for secret in self._secrets if names else ():
            text = text.replace(secret, SECRET)
        for pattern, stand_in in (*self._folders, *_ANYWHERE):
            text = pattern.sub(stand_in, text)
        if names:
            text = self._without_names(text)
        else:
            text = _FILE_ADDRESS.sub(lambda address: self._without_names(address[0]), text)
        return text.encode(errors="replace").decode()  # Arguments can hold undecodable bytes.

    def _without_names(self, text: str) -> str:
        for pattern, stand_in in self._names:
            text = pattern.sub(stand_in, text)
        return text

    def record(self, record: Record) -> Record:
        """Return the record as it may be shared."""
        return msgspec.convert(self._value(msgspec.to_builtins(record), names=False), Record)

    def _value(self, value: Any, names: bool, key: str = "") -> Any:
        if isinstance(value, dict) and key in ("env", "environment"):
            return {k: self.text(v) if is_public(k, v) else SECRET for k, v in value.items()}
        if isinstance(value, dict):
            return {k: self._value(v, names or k in _FREE_TEXT, k) for k, v in value.items()}
        if isinstance(value, list):
            return [self._value(item, names) for item in value]
        if isinstance(value, str):
            return SECRET if is_named_like_a_secret(key) else self.text(value, names=names)
        return value
