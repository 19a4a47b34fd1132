"""The source behind sessions, replay, bench and bisect: a fresh venv, built from a wheel set."""

import contextlib
import dataclasses
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from wheelproof.compiling.subset import without
from wheelproof.emulator import seeds
from wheelproof.errors import CannotJudge
from wheelproof.guard import Outcome
from wheelproof.host.probe import probe_host
from wheelproof.platforms import PLATFORMS
from wheelproof.records import withheld
from wheelproof.records.attempts import Verdict
from wheelproof.records.model import Record
from wheelproof.records.redaction import Redactor
from wheelproof.records.store import Stored
from wheelproof.running.observer import Observer
from wheelproof.running.recorder import new_record
from wheelproof.running.request import Prepared, Request, Subject, VenvSource
from wheelproof.running.resume import cannot_resume
from wheelproof.running.sources.inspection import STAGE_MODULES, with_checked_menagerie
from wheelproof.sets import environment, moving
from wheelproof.sets.additions import add
from wheelproof.sets.failures import InstallFailed
from wheelproof.sets.install import Installer
from wheelproof.sets.model import Changes, Package, WheelSet
from wheelproof.sets.pythons import find_python
from wheelproof.sets.variables import STAND_IN
from wheelproof.sets.venv import inspect_venv
from wheelproof.stages import INSTALL


@dataclass(frozen=True)
class FreshVenv(VenvSource):
    wheel_set: WheelSet
    changes: Changes = field(default_factory=Changes)
    packages: list[Package] | None = None
    """Install exactly these, in place of resolving."""
    variant: str | None = None
    """How `wheel_set` already differs from its session file, in words."""

    @property
    def name(self) -> str:
        return self.wheel_set.name

    def continuing(self, stored: Stored) -> Self:
        """The record is redacted, so secret values come from the session file and the flags."""
        recorded = stored.record.set
        if self.changes.python not in (None, recorded.python):
            raise cannot_resume(stored, f"that run used Python {recorded.python}")
        asked = self.changes.applied_to(self.wheel_set)
        redacted = Redactor(env=asked.env).record(replace(stored.record, set=asked)).set
        kept = withheld.values_of(stored.record)
        for name, given in self.changes.env.items():
            if redacted.env[name] != recorded.env.get(name) or kept.get(name, given) != given:
                why = f"that run did not have this value of {name}"
                raise cannot_resume(stored, why, "Leave out that --env")
        env = dict(recorded.env)
        for name, value in recorded.env.items():
            if name in kept:
                env[name] = kept[name]
            elif redacted.env.get(name) == value:
                env[name] = asked.env[name]
            elif STAND_IN.search(value):
                raise cannot_resume(stored, f"{name} was redacted", f"Give --env {name}=... again")
        pairs = zip(redacted.index, asked.index, strict=True)
        urls = {public.url: private.url for public, private in pairs}
        indexes = [replace(index, url=urls.get(index.url, index.url)) for index in recorded.index]
        wheel_set = replace(recorded, env=env, index=indexes)
        return dataclasses.replace(
            self, wheel_set=wheel_set, changes=Changes(), packages=stored.record.packages
        )

    def prepare(self, request: Request, scratch: Path, observer: Observer) -> Prepared:
        wheel_set = self.changes.applied_to(self.wheel_set)
        env = with_checked_menagerie(environment.without_interference(os.environ) | wheel_set.env)
        host = probe_host()
        backend = request.backend
        seed = seeds.choose(request.seed) if backend.takes_seed else None
        choice = backend.admit(wheel_set, request.stages, host, env, scratch.parent)
        if dropped := environment.interfering(os.environ):
            ignoring = f"Ignoring {', '.join(dropped)} from your environment; --env K=V passes one."
            observer.note(ignoring, once=True)

        wheel_set, newest = moving.pin_newest(wheel_set)
        if newest:
            observer.note(f"The newest that has all its wheels: {newest}.")
        differences = [newest, self.variant, *self.changes.in_words(self.wheel_set)]
        record = new_record(
            kind=request.kind,
            set=wheel_set,
            variant=", ".join(filter(None, differences)) or None,
            host=host,
            gpu=choice.gpu,
            compiled_for=backend.compiled_for(wheel_set),
            emulator_seed=seed,
        )

        venv = self._location(scratch)
        redactor = Redactor({venv: "<venv>", scratch: "<scratch>"}, env)
        installation = self._install(request, record, venv, observer)
        if installation.status != "ok":
            return Prepared(record, redactor, None, installation)
        subject = self._activate(record.set, venv, env | choice.env)
        with observer.activity(INSTALL) as tick:
            env = backend.prepare(record.set, subject.venv, subject.env, tick)
        subject = dataclasses.replace(subject, env=env | seeds.variables(seed))
        record.python = subject.venv.version
        record.environment = environment.relevant(subject.env)
        return Prepared(record, redactor, subject, installation)

    def _location(self, scratch: Path) -> Path:
        return scratch / "venv"

    def _install(self, request: Request, record: Record, venv: Path, observer: Observer) -> Verdict:
        started = time.monotonic()
        try:
            self._build(request, record, venv, observer)
        except InstallFailed as failure:
            if self.packages is not None:
                raise CannotJudge(
                    f"the recorded packages no longer install: {failure}",
                    "The indexes have changed since. Start a new run of the set.",
                ) from None
            outcome = Outcome(failure.log, time.monotonic() - started, 1)
            return Verdict("fail", failure.finding, str(failure), outcome)
        return Verdict("ok", outcome=Outcome("", time.monotonic() - started, 0))

    def _build(self, request: Request, record: Record, venv: Path, observer: Observer) -> None:
        """Install what the back end needs of the record's set, and note that in the record."""
        unneeded = request.backend.unneeded_packages(record.set, request.stages)
        part = without(record.set, unneeded) if unneeded else record.set
        left_out = sorted(record.set.pins.keys() - part.pins.keys())
        with installer_for(part, observer) as installer:
            resolver = dataclasses.replace(installer, left_out=left_out)
            packages = self.packages
            if packages is None:
                part, packages = resolver.resolve(part)
                if unneeded:
                    packages = [kept for kept in packages if not unneeded.fullmatch(kept.name)]
            installer.build(part, packages, venv, compile=False)
            if request.requirements:
                record.added_packages = add(request.requirements, part, venv, resolver)
        record.packages = packages
        if not unneeded:
            record.set = part  # Resolving may have changed it.

    def _activate(self, wheel_set: WheelSet, venv: Path, env: dict[str, str]) -> Subject:
        usual = {"JAX_PLATFORMS": PLATFORMS[wheel_set.platform].jax_platforms}
        env = environment.DEFAULTS | usual | env | {"VIRTUAL_ENV": str(venv)}
        env["PATH"] = os.pathsep.join([str(venv / "bin"), env.get("PATH", os.defpath)])
        contents = inspect_venv(venv / "bin/python", env, STAGE_MODULES)
        env = environment.with_library_paths(env, contents, wheel_set.library_paths)
        return Subject(wheel_set, contents, env)


@contextlib.contextmanager
def installer_for(wheel_set: WheelSet, observer: Observer) -> Iterator[Installer]:
    with observer.activity(INSTALL) as tick:
        yield Installer(["--python", find_python(wheel_set.python)], tick)
