"""The source behind jaxcheck: an environment that exists, into which nothing is installed."""

import dataclasses
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from wheelproof.errors import BadInput, CannotJudge
from wheelproof.host.gpu_choice import Choice, choose_gpu, require_free_memory
from wheelproof.host.model import Host
from wheelproof.host.probe import probe_host
from wheelproof.platforms import Platform
from wheelproof.records.model import CHANGED_VENV, Record
from wheelproof.records.redaction import Redactor
from wheelproof.running.observer import Observer
from wheelproof.running.recorder import new_record
from wheelproof.running.request import Prepared, Request, Subject, VenvSource
from wheelproof.running.sources.inspection import (
    DEFAULTS_SWITCH,
    STAGE_MODULES,
    with_checked_menagerie,
)
from wheelproof.running.sources.platform_choice import platform_to_test
from wheelproof.sets import environment
from wheelproof.sets.definition import digest_of
from wheelproof.sets.model import Package, WheelSet
from wheelproof.sets.variables import VENV_CHANGED, is_public
from wheelproof.sets.vendors import is_notable, vendors
from wheelproof.sets.venv import Venv, inspect_venv
from wheelproof.text import slug

_WITH_DEFAULTS = "with wheelproof's defaults"
_PERSONAL_VARIABLES = ("PYTHON", "JAX_PLATFORMS", *vendors().caches)
"""How those begin that differ between two machines which run the same thing."""


@dataclass(frozen=True)
class ExistingVenv(VenvSource):
    """An environment as it is now, with the caller's variables."""

    subject: Subject
    host: Host
    choice: Choice | None
    """The GPU that the runtime will take by itself, or None if the machine offers none."""
    given_label: str | None
    image: str | None
    guess: str | None = None
    """Why this platform is tested, if neither the user nor a plugin names it."""

    @classmethod
    def inspect(
        cls,
        python: Path,
        platform_name: str | None,
        label: str | None,
        image: str | None,
        variables: Mapping[str, str] | None = None,
        without_a_plugin: Platform | None = None,
    ) -> Self:
        """`variables` go on top of the caller's. `without_a_plugin` replaces a guess."""
        env = _callers_variables() | dict(variables or {})
        venv = _with_lost_modules(inspect_venv(python, env, STAGE_MODULES))
        env = with_checked_menagerie(env | (venv.defaults or {}))
        host = probe_host()
        platform, guess = platform_to_test(platform_name, env, venv, host)
        if guess and without_a_plugin:
            platform, guess = without_a_plugin, None
        env["JAX_PLATFORMS"] = platform.jax_platforms
        try:
            choice = choose_gpu(host, platform, None, env)
        except CannotJudge:
            choice = None  # A plugin that cannot load is a result all the same.
        target = choice.gpu.target if choice and choice.gpu else None
        subject = Subject(_as_set(venv, platform, target), venv, env)
        return cls(subject, host, choice, label, image, guess)

    @property
    def name(self) -> str:
        return self.subject.wheel_set.name

    @property
    def label(self) -> str | None:
        return self.given_label and Redactor(self._private_folders()).stated(self.given_label)

    def no_framework_error(self, what: str) -> BadInput:
        return BadInput(
            f"{self.subject.venv.python} has {what}",
            "Activate the venv that you want to test, or pass --python PATH.",
        )

    def prepare(self, request: Request, scratch: Path, observer: Observer) -> Prepared:
        kind, gpu = request.kind, None
        if self.choice is None:
            kind = "link-only"
        elif kind != "link-only":
            gpu = self.choice.gpu
            require_free_memory(gpu)
        venv = self.subject.venv
        record = new_record(
            kind=kind,
            set=self.subject.wheel_set,
            variant=None if venv.defaults is None else _WITH_DEFAULTS,
            existing_environment=True,
            label=self.given_label,
            image=self.image,
            host=self.host,
            gpu=gpu,
            python=venv.version,
            environment=environment.relevant(self.subject.env),
            packages=[Package(name, version, "unknown") for name, version in venv.packages.items()],
        )
        redactor = Redactor(self._private_folders() | {scratch: "<scratch>"})
        return Prepared(record, redactor, self.subject)

    def _private_folders(self) -> dict[Path, str]:
        places = {Path(sys.prefix): "<tools>"}
        if folder := self.subject.venv.folder:
            places[folder] = "<venv>"
        return places


def _callers_variables() -> dict[str, str]:
    env = environment.DEFAULTS | with_checked_menagerie(dict(os.environ))
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH"):  # Stages run in another folder than the caller.
        if env.get(name):
            folders = [str(Path(folder).absolute()) for folder in env[name].split(os.pathsep)]
            env[name] = os.pathsep.join(folders)
    return env


def _with_lost_modules(venv: Venv) -> Venv:
    """Count a module as there if a package says so. A stage then fails, and is not skipped."""
    lost = set()
    for module in STAGE_MODULES - venv.modules:
        for record in venv.glob(f"{module}-*.dist-info/RECORD"):
            if f"\n{module}/__init__.py," in "\n" + record.read_text("utf-8", "replace"):
                lost.add(module)
    return dataclasses.replace(venv, modules=venv.modules | lost)


def without_defaults(record: Record) -> Record:
    """Return a record as if its venv had been plain and untouched, to build it again from."""
    marks = {DEFAULTS_SWITCH, VENV_CHANGED}
    if not record.existing_environment or marks.isdisjoint(record.set.env):
        return record
    variables = {name: value for name, value in record.set.env.items() if name not in marks}
    variant = (record.variant or "").removesuffix(CHANGED_VENV).rstrip(", ")
    variant = "" if variant == _WITH_DEFAULTS else variant
    return replace(record, set=replace(record.set, env=variables), variant=variant or None)


def _as_set(venv: Venv, platform: Platform, target: str | None) -> WheelSet:
    """Describe an environment as a set, named after what it holds: equal ones share a row."""
    variables = {}
    given = {**os.environ, **(venv.defaults or {})}
    for name in environment.interfering(given):
        if not name.startswith(_PERSONAL_VARIABLES):
            variables[name] = given[name]
    if venv.defaults is not None:  # What passes with them says nothing of the plain packages.
        variables[DEFAULTS_SWITCH] = "on"
    wheel_set = WheelSet(
        name="existing",
        description="An environment that already existed",
        platform=platform.name,
        target=target,
        python=venv.version.rpartition(".")[0],
        packages=[f"{name}=={v}" for name, v in venv.packages.items() if is_notable(name)],
        env=variables,
    )
    framework = wheel_set.framework
    main = framework.name
    if framework.is_named_with_version:
        main += venv.packages.get(framework.name, "")
    # The name is published, and a plain hash would let anyone test guesses of a secret.
    safe = {k: v if is_public(k, v) else digest_of(v) for k, v in variables.items()}
    fingerprint = replace(wheel_set, env=safe).fingerprint
    name = slug(f"{target or platform.name}-{main}-env-{fingerprint[:6]}")
    return replace(wheel_set, name=name)
