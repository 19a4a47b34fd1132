"""Keep the host's name, the user's name, their home and their credentials out of what is shared."""

import contextlib
import copy
import functools
import getpass
import os
import re
import socket
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from wheelproof.records import privacy
from wheelproof.records.model import Record
from wheelproof.sets.definition import digest_of
from wheelproof.sets.model import public_url
from wheelproof.sets.variables import is_named_like_a_secret, is_public
from wheelproof.workspace import home

SECRET = "<secret>"
_LONGEST_CACHED = 1000
_NAME = r"[^/\\\s:\"']+"
_NAME_WITH_BLANKS = rf"{_NAME}(?:(?: {_NAME}){{1,3}}(?=[/\\]))?"
_PATH_START = r"(?:(?<=file://)|(?<=-[LI])|(?<![\w.>~/-]))"
_FILE_ADDRESS = re.compile(r"file://\S+")
_WEB_ADDRESS = re.compile(r"https?://[\w.:/~%+-]{1,2000}")
_ANYWHERE = [
    (re.compile(r"(?<=://)[^/\s]{1,2000}@"), ""),
    (re.compile(r"(https?://[^\s?]{1,2000})\?[^\s\"'`)]+"), r"\1"),
    # Windows' folders, also as WSL shows them. Their names may hold blanks.
    (re.compile(r"(?i)(?:/mnt/[a-z]/|\b[a-z]:[/\\]+)Users[/\\]+" + _NAME_WITH_BLANKS), "~"),
    (re.compile(_PATH_START + r"(?:/[\w.-]+){0,3}/(?:homes?\d*|[Uu]sers)/" + _NAME), "~"),
    (re.compile(r"(?<=\[host: )[^,\n]{1,255}"), "<host>"),
    (re.compile(r"\bGPU-[0-9a-fA-F-]{16,}"), "GPU-<id>"),
]
# Names and secrets are replaced only under these keys, or a user called "cpu" would rename sets.
_STATED = frozenset(["description", "details", "image", "kernel", "label", "variant"])
_PRINTED = frozenset(["error", "explanation", "fix", "kernel_log", "stack"])
_PROGRAM = re.compile(r"'[^']*'|\S*")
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
        variables = {**os.environ, **(env or {})}
        self._secrets = privacy.known_secrets(variables)
        for name, value in (env or {}).items():
            is_given = os.environ.get(name) != value and not is_public(name, value)
            if is_given and len(value) >= privacy.LONG:
                self._secrets.add(value)
        self._possible_secrets = privacy.possible_secrets(variables)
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
        # A run saves the same short strings again and again. Copies may share this memory,
        # since they differ only in their secrets.
        self._hide_places_cached = functools.lru_cache(maxsize=4096)(self._hide_places)

    def for_command(self, argv: Sequence[str]) -> Self:
        wider = copy.copy(self)
        wider._possible_secrets = self._possible_secrets | privacy.private_arguments(argv)
        return wider

    def without_guesses(self) -> Self:
        """Return a redactor for old text, which today's variables match only by chance."""
        narrower = copy.copy(self)
        narrower._possible_secrets = set()
        return narrower

    def text(self, text: str, *, names: bool = True) -> str:
        """Without `names`, only paths and addresses change."""
        if names:
            text = _hide(self._secrets | self._possible_secrets, text)
        hide_places = self._hide_places if len(text) > _LONGEST_CACHED else self._hide_places_cached
        return hide_places(text, names)

    def stated(self, text: str) -> str:
        """For a label or a fact, which stays even if a variable holds it: `--image $IMAGE`."""
        return self._hide_places_cached(_hide(self._secrets, text), names=True)

    def _hide_places(self, text: str, names: bool) -> str:
        for pattern, stand_in in (*self._folders, *_ANYWHERE):
            text = pattern.sub(stand_in, text)
        text = _WEB_ADDRESS.sub(lambda address: public_url(address[0]), text)
        if names:
            text = self._hide_names(text)
        else:
            text = _FILE_ADDRESS.sub(lambda address: self._hide_names(address[0]), text)
        return text.encode(errors="replace").decode()  # Arguments can hold undecodable bytes.

    def _hide_names(self, text: str) -> str:
        for pattern, stand_in in self._names:
            text = pattern.sub(stand_in, text)
        return text

    def record(self, record: Record) -> Record:
        only_paths = functools.partial(self.text, names=False)
        fields = self._redact_value(msgspec.to_builtins(record), only_paths)
        shared = msgspec.convert(fields, Record)
        digests = {}  # So that runs with different withheld values are still told apart.
        for name, value in record.set.env.items():
            if SECRET in value and name in record.set.withheld:
                digests[name] = record.set.withheld[name]
            elif SECRET not in value and SECRET in shared.set.env[name]:
                digests[name] = digest_of(value)
        return replace(shared, set=replace(shared.set, withheld=digests))

    def _redact_value(self, value: Any, redact: Callable[[str], str], key: str = "") -> Any:
        if key in _PRINTED:
            redact = self.text
        elif key in _STATED:
            redact = self.stated
        if isinstance(value, dict) and key in ("env", "environment"):
            return {k: self.stated(v) if is_public(k, v) else SECRET for k, v in value.items()}
        if isinstance(value, dict):
            return {k: self._redact_value(v, redact, k) for k, v in value.items()}
        if isinstance(value, list):
            return [self._redact_value(item, redact) for item in value]
        if not isinstance(value, str):
            return value
        if key == "command":
            program = program_of(value)
            return redact(program) + ("" if program == value else f" {SECRET}")
        return SECRET if is_named_like_a_secret(key) else redact(value)


def program_of(command_line: str) -> str:
    """Return the first word, which is all that a record says of a command."""
    first = _PROGRAM.match(command_line)
    assert first
    return first[0]


def _hide(secrets: set[str], text: str) -> str:
    if present := [secret for secret in secrets if secret in text]:
        longest_first = sorted([SECRET, *present], key=len, reverse=True)
        return re.sub("|".join(map(privacy.pattern_for, longest_first)), SECRET, text)
    return text
