"""The types of catalogue.toml, whose header explains each key."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from wheelproof.diagnosis.ids import CauseId

MachineCheck = Literal[
    "gpu", "hidden-gpu", "gpu-memory", "memory", "disk", "noexec", "system-library"
]
"""The fresh looks at the machine that can confirm what a failure's text says."""


class Workaround(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    xla_flag: str = ""
    env: dict[str, str] = {}
    python: str = ""

    def applied_to(self, env: Mapping[str, str]) -> dict[str, str]:
        changed = {**env, **self.env}
        flags = env.get("XLA_FLAGS", "")
        if self.xla_flag and self.xla_flag not in flags.split():
            changed["XLA_FLAGS"] = f"{flags} {self.xla_flag}".strip()
        return changed

    @property
    def recipe(self) -> str:
        """What a user pastes: Python for the top of their program, or shell commands."""
        if self.python:
            return self.setting_variables + self.python.strip()
        exports = [f"export {name}={value}" for name, value in self.env.items()]
        if self.xla_flag:
            exports.append(f'export XLA_FLAGS="$XLA_FLAGS {self.xla_flag}"')
        return "\n".join(exports)

    @property
    def setting_variables(self) -> str:
        """Python that sets its variables. It goes first, as libraries read them as they load."""
        lines = [f"os.environ[{name!r}] = {value!r}" for name, value in self.env.items()]
        if self.xla_flag:
            addition = f" {self.xla_flag}"
            lines.append(
                f"os.environ['XLA_FLAGS'] = os.environ.get('XLA_FLAGS', '') + {addition!r}"
            )
        return "\n".join(["import os", *lines, "\n"]) if lines else ""


class Hint(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    when: str
    fix: str


class Cause(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    layer: Literal["host", "install", "load", "compile", "run", "result"]
    explanation: str
    fix: str
    source: str
    patterns: list[str] = []
    fault: Literal["runtime", "kernel"] | None = None
    noisy: bool = False
    symptom: bool = False
    hangs: bool = False
    workarounds: list[str] = []
    gpu_flags: list[str] = []
    hints: list[Hint] = []
    confirmed_by: list[MachineCheck] = []
    otherwise: str | None = None

    @property
    def is_the_machines(self) -> bool:
        """Whether it says nothing about the wheels, if it is true."""
        return self.layer == "host" and not self.fault


class Catalogue(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    details: dict[str, str]
    workarounds: dict[str, Workaround]
    causes: list[Cause]

    def __post_init__(self) -> None:
        used = {*CauseId, *(cause.otherwise for cause in self.causes if cause.otherwise)}
        if missing := used - {cause.id for cause in self.causes}:
            raise ValueError(f"these causes are used, and not listed: {sorted(missing)}")


@functools.cache
def catalogue() -> Catalogue:
    data = Path(__file__).with_name("catalogue.toml").read_bytes()
    return msgspec.toml.decode(data, type=Catalogue)


def combined(code: str, flag: str) -> str:
    """Return the name of a workaround in Python with a flag on top of it."""
    return f"{code}+{flag}"


def underneath(name: str) -> str | None:
    """Return the workaround in Python that a combination builds on; None for a single one."""
    return name.rpartition("+")[0] or None


def workaround_named(name: str) -> Workaround | None:
    """Return a workaround of the catalogue's or a combination of two; None if it lacks either."""
    known = catalogue().workarounds
    if name in known:
        return known[name]
    code, _, flag = name.partition("+")
    if code not in known or flag not in known:
        return None
    title = f"{known[code].title} and {known[flag].title}"
    return msgspec.structs.replace(known[flag], title=title, python=known[code].python)


@dataclass
class Finding:
    """A cause, with the line that showed it and the details that it named."""

    cause: Cause
    line: str = ""
    details: dict[str, list[str]] = field(default_factory=dict)

    @property
    def explanation(self) -> str:
        return self._filled(self.cause.explanation)

    @property
    def fix(self) -> str:
        named = " ".join(value for values in self.details.values() for value in values)
        hints = (hint.fix for hint in self.cause.hints if re.search(hint.when, named))
        return self._filled(next(hints, self.cause.fix))

    def _filled(self, template: str) -> str:
        named = {name: ", ".join(values) for name, values in self.details.items()}
        return " ".join(template.split()).format_map(catalogue().details | named)


def finding(cause_id: str) -> Finding:
    """A cause that was established by other means than matching text."""
    causes = {cause.id: cause for cause in catalogue().causes}
    return Finding(causes.get(cause_id, causes[CauseId.UNKNOWN]))
