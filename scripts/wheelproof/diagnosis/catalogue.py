"""The types of catalogue.toml, whose header explains each key."""

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec
from packaging.requirements import Requirement
from packaging.version import Version

from wheelproof.diagnosis.ids import CauseId

BRAX_SHIM = "brax-shim"
"""The id of the workaround that every venv from `install` has."""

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
    def wording(self) -> str:
        """What a fix that advises it must say."""
        return self.xla_flag or next(iter(self.env), self.title)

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
            flag = f" {self.xla_flag}"
            lines.append(f"os.environ['XLA_FLAGS'] = os.environ.get('XLA_FLAGS', '') + {flag!r}")
        return "\n".join(["import os", *lines, "\n"]) if lines else ""


@dataclass(frozen=True)
class Setting:
    """Where a failure happened. A run knows that, and a bare log does not say."""

    packages: Mapping[str, str] = field(default_factory=dict)
    target: str | None = None

    def has(self, requirement: str) -> bool:
        wanted = _requirement(requirement)
        version = self.version_of(wanted.name)
        return version is not None and wanted.specifier.contains(version, prereleases=True)

    def version_of(self, package: str) -> Version | None:
        """None if the package is absent, or if what a record gives for it is no version."""
        try:
            return Version(self.packages.get(package, ""))
        except ValueError:
            return None

    def meets(self, target_pattern: str | None, installed: list[str]) -> bool:
        if target_pattern and not (self.target and re.fullmatch(target_pattern, self.target)):
            return False
        return all(map(self.has, installed))


_requirement = functools.cache(Requirement)


class Candidate(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One of several causes that print the same text."""

    reason: str
    tell: str
    """What sets it apart from the others."""
    fix: str
    installed: list[str] = []
    target: str | None = None
    shown_by: list[str] = []
    ruled_out_by: list[str] = []

    def is_possible(self, setting: Setting, clues: frozenset[str]) -> bool:
        if clues.isdisjoint(self.shown_by) and not clues.isdisjoint(self.ruled_out_by):
            return False
        # A bare log says nothing of the packages and the GPU.
        return not setting.packages or setting.meets(self.target, self.installed)


class Hint(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Better advice than a cause's own, for when more is known."""

    fix: str
    explanation: str = ""
    source: str = ""
    when: str = ""
    installed: list[str] = []
    target: str | None = None
    candidates: list[Candidate] = []

    def fits(self, details: str, setting: Setting, clues: frozenset[str]) -> bool:
        is_seen = self.when in clues or bool(re.search(self.when, details))
        return is_seen and setting.meets(self.target, self.installed)


class Cause(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    layer: Literal["host", "install", "load", "compile", "run", "result"]
    explanation: str
    fix: str
    source: str
    patterns: list[str] = []
    unless: str | None = None
    only_with: str | None = None
    fault: Literal["runtime", "kernel"] | None = None
    noisy: bool = False
    harmless: bool = False
    vague: bool = False
    symptom: bool = False
    hangs: bool = False
    deterministic: bool = False
    workarounds: list[str] = []
    gpu_flags: list[str] = []
    candidates: list[Candidate] = []
    hints: list[Hint] = []
    confirmed_by: list[MachineCheck] = []
    otherwise: str | None = None

    @property
    def explains_a_failure(self) -> bool:
        return not (self.harmless or self.vague)

    @property
    def is_the_machines(self) -> bool:
        """Whether it says nothing about the wheels, if it is true."""
        return self.layer == "host" and not self.fault


class Catalogue(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    details: dict[str, str]
    clues: dict[str, list[str]]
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
    return f"{code}+{flag}"


def base_workaround(name: str) -> str | None:
    """Return the workaround in Python that a combination builds on; None for a single one."""
    return name.rpartition("+")[0] or None


def workaround_named(name: str) -> Workaround | None:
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
    setting: Setting = field(default_factory=Setting)
    is_from_words: bool = False
    """The text was only a few words of the cause's message."""
    is_last_line: bool = False
    clues: frozenset[str] = frozenset()
    """The names of the catalogue's clues that the text holds."""

    @property
    def explanation(self) -> str:
        return self._filled(self._advice().explanation or self.cause.explanation)

    @property
    def source(self) -> str:
        return self._advice().source or self.cause.source

    @property
    def lacks_a_name(self) -> bool:
        """Whether the explanation has to say "a kernel", or the like, for want of a detail."""
        wanted = set(re.findall(r"{(\w+)}", self.cause.explanation))
        return bool(wanted - {"jax", "target", *self.details})

    @property
    def fix(self) -> str:
        if not self.candidates:
            return self.general_fix
        sentences = ["This text does not tell which cause it is."]
        for number, one in enumerate(self.candidates, start=1):
            sentences.append(f"({number}) {one.reason} How to tell: {one.tell} Fix: {one.fix}")
        sentences.append(f"If none fits: {self.general_fix}")
        return " ".join(sentences)

    @property
    def general_fix(self) -> str:
        """The fix without the candidates. If there are some, it is for when none of them fits."""
        fix = self._filled(self._advice().fix)
        match self._possible_candidates():
            case [only]:
                return f"Most likely: {only.reason} {only.fix} If that does not help: {fix}"
        return fix

    @property
    def candidates(self) -> list[Candidate]:
        """The causes that fit what is known. There are none if only one does."""
        possible = self._possible_candidates()
        return possible if len(possible) > 1 else []

    @property
    def workarounds(self) -> list[str]:
        """The cause's workarounds, less those that a hint or a clue has taken out of the fix."""
        if self._advice() is self.cause and not self.cause.candidates:
            return self.cause.workarounds
        known, fix = catalogue().workarounds, self.fix
        return [name for name in self.cause.workarounds if known[name].wording in fix]

    def _possible_candidates(self) -> list[Candidate]:
        listed = self._advice().candidates
        possible = [one for one in listed if one.is_possible(self.setting, self.clues)]
        shown = [one for one in possible if not self.clues.isdisjoint(one.shown_by)]
        is_decided = any(self.clues.isdisjoint(one.ruled_out_by) for one in shown)
        return [
            Candidate(self._filled(one.reason), self._filled(one.tell), self._filled(one.fix))
            for one in (shown if is_decided else possible)
        ]

    def _advice(self) -> Hint | Cause:
        named = " ".join(value for values in self.details.values() for value in values)
        fitting = (hint for hint in self.cause.hints if hint.fits(named, self.setting, self.clues))
        return next(fitting, self.cause)

    def _filled(self, template: str) -> str:
        named = {"target": self.setting.target} if self.setting.target else {}
        if jax := self.setting.version_of("jaxlib"):
            named["jax"] = f"JAX {jax.public}"
        named |= {name: ", ".join(values) for name, values in self.details.items()}
        return " ".join(template.split()).format_map(catalogue().details | named)


def hinted_findings(cause: Cause) -> Iterator[tuple[Hint, Finding]]:
    """Yield each hint of a cause, with the finding that it gives where its conditions hold."""
    for hint in cause.hints:
        unconditional = msgspec.structs.replace(hint, when="", installed=[], target=None)
        yield hint, Finding(msgspec.structs.replace(cause, hints=[unconditional]))


@functools.cache
def _causes_by_id() -> dict[str, Cause]:
    return {cause.id: cause for cause in catalogue().causes}


def finding(cause_id: str) -> Finding:
    """For a cause that was established by other means than text. An unlisted id is `unknown`."""
    causes = _causes_by_id()
    return Finding(causes.get(cause_id, causes[CauseId.UNKNOWN]))
