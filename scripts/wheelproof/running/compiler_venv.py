"""The source behind --compile-only: a fresh venv with just a set's compiler, and no GPU."""

import dataclasses
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from wheelproof.compiling import stand_ins
from wheelproof.compiling.subset import unneeded_packages, without
from wheelproof.compiling.targets import compile_target
from wheelproof.errors import CannotJudge, CannotJudgeSet
from wheelproof.host.admission import require_fit_system
from wheelproof.host.gpu_choice import Choice
from wheelproof.host.model import Host
from wheelproof.platforms import CPU, PLATFORMS, CompileRules
from wheelproof.records.model import Record
from wheelproof.running.fresh import FreshVenv, installer_for, modules_to_import
from wheelproof.running.observer import Observer
from wheelproof.running.request import Request
from wheelproof.running.subject import Subject
from wheelproof.sets.bytecode import compile_imports
from wheelproof.sets.model import WheelSet


class CompilerVenv(FreshVenv):
    """A set to install as far as compiling needs. The record still holds the whole set."""

    compiles_only = True

    @property
    def _rules(self) -> CompileRules:
        return PLATFORMS[self.wheel_set.platform].compile[self.wheel_set.framework.name]

    def _unneeded(self, request: Request) -> re.Pattern[str]:
        return unneeded_packages(self.wheel_set, [job.stage for job in request.jobs])

    def _admit(
        self, request: Request, host: Host, wheel_set: WheelSet, env: Mapping[str, str], cache: Path
    ) -> Choice:
        compile_target(wheel_set)
        require_fit_system(host, without(wheel_set, self._unneeded(request)), env, cache)
        missing = [tool for tool in stand_ins.TOOLS if not shutil.which(tool)]
        if missing and self._rules.stand_ins:
            raise CannotJudge(
                f"stand-ins for ROCm need a C compiler, and {missing[0]} is not on PATH",
                "Run `sudo apt install gcc libc6-dev`, or `sudo dnf install gcc`.",
            )
        return Choice()

    def _build(self, request: Request, record: Record, venv: Path, observer: Observer) -> None:
        record.compiled_for = compile_target(record.set).name
        unneeded = self._unneeded(request)
        part = without(record.set, unneeded)
        left_out = sorted(record.set.pins.keys() - part.pins.keys())
        with installer_for(part, observer) as installer:
            packages = self.packages
            if packages is None:
                part, packages = dataclasses.replace(installer, left_out=left_out).resolve(part)
                packages = [found for found in packages if not unneeded.fullmatch(found.name)]
            installer.build(part, packages, venv, compile=False)
            compile_imports(venv, modules_to_import(request, part), installer.on_tick)
        record.packages = packages

    def _subject(self, wheel_set: WheelSet, venv: Path, env: dict[str, str]) -> Subject:
        # JAX itself stays on the CPU, so that no real GPU is opened.
        env = env | self._rules.env | {"JAX_PLATFORMS": CPU.jax_platforms}
        for name in self._rules.unset:
            env.pop(name, None)
        subject = super()._subject(wheel_set, venv, env)
        if self._rules.stand_ins:
            folder = _build_stand_ins(venv)
            searched = [str(folder), *filter(None, [subject.env.get("LD_LIBRARY_PATH")])]
            subject.env["LD_LIBRARY_PATH"] = os.pathsep.join(searched)
        return dataclasses.replace(subject, compile_for=compile_target(wheel_set))


def _build_stand_ins(venv: Path) -> Path:
    """Build stand-ins for the libraries that the venv's plugin needs, and return their folder."""
    folder = venv / "stand-ins"
    site_packages = next(venv.glob("lib/python*/site-packages"))
    try:
        stand_ins.build(stand_ins.required_libraries(site_packages), {}, folder)
    except stand_ins.BuildError as error:
        raise CannotJudgeSet(
            f"stand-ins for ROCm's libraries could not be built: {error}",
            "Check that the set has a ROCm plugin for JAX, and that `cc` can build a library.",
        ) from None
    return folder
