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
from wheelproof.workspace import home

_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|(^|_)(KEY|AUTH)($|_)", re.IGNORECASE)
_SHORTEST_SECRET = 8
STAND_IN = re.compile(r"<(secret|user|host|venv|scratch|tools|wheelproof)>|~/")
_ANYWHERE = [
    (re.compile(r"(?<=://)[^/\s]{1,2000}@"), ""),
    (re.compile(r"(https?://[^\s?]{1,2000})\?[^\s\"'`)]+"), r"\1"),
    (re.compile(r"(?<![\w.>~])/(?:home|Users)/[^/\s:\"']+"), "~"),
    (re.compile(r"(?<=\[host: )[^,\n]{1,255}"), "<host>"),
    (re.compile(r"\bGPU-[0-9a-fA-F-]{16,}"), "GPU-<id>"),
]
# Names are replaced only in these, or a user called "cpu" would rename sets and packages.
_FREE_TEXT = frozenset(
    [
        "description",
        "details",
        "env",
        "environment",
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
_OUR_WORDS = re.compile(r"jax|rocm|cuda|cpu|gpu|amd|nvidia|python|localhost|gfx\w+|\d*|.")


class Redactor:
    def __init__(
        self, places: Mapping[Path, str] | None = None, env: Mapping[str, str] | None = None
    ) -> None:
        """`places` gives stand-ins for folders, besides the home folder and our own.

        `env` holds variables that the stages get, besides our own, and that may be secret.
        """
        variables = {**os.environ, **(env or {})}
        self._secrets = [
            v for k, v in variables.items() if _SECRET_NAME.search(k) and len(v) >= _SHORTEST_SECRET
        ]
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
        for secret in self._secrets if names else ():
            text = text.replace(secret, "<secret>")
        for pattern, stand_in in (*self._folders, *_ANYWHERE, *(self._names if names else ())):
            text = pattern.sub(stand_in, text)
        return text.encode(errors="replace").decode()  # Arguments can hold undecodable bytes.

    def record(self, record: Record) -> Record:
        return msgspec.convert(self._value(msgspec.to_builtins(record), names=False), Record)

    def _value(self, value: Any, names: bool, key: str = "") -> Any:
        if isinstance(value, dict):
            return {k: self._value(v, names or k in _FREE_TEXT, k) for k, v in value.items()}
        if isinstance(value, list):
            return [self._value(item, names) for item in value]
        if isinstance(value, str):
            return "<secret>" if _SECRET_NAME.search(key) else self.text(value, names=names)
        return value
