"""Resolve a set and build its venv."""

import functools
import os
import re
import tempfile
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename

from wheelproof.diagnosis import CauseId, diagnose
from wheelproof.errors import BadInput, CannotJudge
from wheelproof.platforms import PLATFORMS
from wheelproof.sets.failures import InstallFailed, error_in, judge_failure
from wheelproof.sets.index import is_offline
from wheelproof.sets.model import PYPI, Index, Package, WheelSet, package_name, public_url
from wheelproof.sets.project import pyproject
from wheelproof.sets.uv import run_uv
from wheelproof.sets.vendors import is_placeholder
from wheelproof.sets.venv import site_packages_of


class _UvResult(NamedTuple):
    succeeded: bool
    log: str
    """That of the try that succeeded, or else of the first."""
    last_log: str
    output: str = ""
    """The text of the file that uv was to write."""


@dataclass(frozen=True)
class Installer:
    """Its methods raise InstallFailed if the set is at fault, and otherwise CannotJudge."""

    python: Sequence[str | Path]
    """uv's options that say which Python to resolve for."""
    on_tick: Callable[[str | None], None] = lambda phase: None
    left_out: Sequence[str] = ()
    """Packages not to resolve, even if others depend on them."""

    @classmethod
    def for_own_system(cls, wheel_set: WheelSet) -> "Installer":
        system = PLATFORMS[wheel_set.platform].resolves_for
        return cls.for_version(wheel_set.python, "--python-platform", system)

    @classmethod
    def for_version(cls, python: str, *options: str) -> "Installer":
        """Return one that only resolves. uv would download that Python, which it does not need."""
        return cls(["--python-version", python, "--no-python-downloads", *options])

    def resolve(
        self, wheel_set: WheelSet, preferred: Sequence[Package] = ()
    ) -> tuple[WheelSet, list[Package]]:
        """Pin every package. The set comes back with each vendor package that it draws in named.

        A package keeps its `preferred` version wherever that still fits.
        """
        # uv keeps the versions that it finds in the file that it is to write.
        files = {"pins.txt": "".join(f"{p.name}=={p.version}\n" for p in preferred)}
        options = ["--no-header", "--no-annotate"]
        while True:
            result = self._compile(wheel_set, options, "pins.txt", files)
            drawn_in = re.findall(r"([\w-]+)(?:\[[\w,-]+\])?(?:==|>=)", result.log)
            strays = {name for name in drawn_in if is_placeholder(name)} - wheel_set.pins.keys()
            if not strays:
                break
            wheel_set = _with_index_for(wheel_set, min(strays))
        causes = [finding.cause.id for finding in diagnose(result.log)]
        if not result.succeeded or CauseId.UNKNOWN_EXTRA in causes:  # uv only warns of that.
            raise self._failure(wheel_set, result)
        pins = [line for line in result.output.splitlines() if line[:1].isalnum()]
        return wheel_set, [_parse_pin(wheel_set, Requirement(line)) for line in pins]

    def build(
        self,
        wheel_set: WheelSet,
        packages: list[Package],
        venv: Path,
        compile: bool,
        prompt: str | None = None,
    ) -> None:
        naming = [f"--prompt={prompt}"] if prompt else []
        created = run_uv("venv", "--no-project", *naming, *self.python, venv, timeout=120)
        if created.exit_code != 0:
            remedy = "Check that the folder can be written and that the disk has room."
            raise CannotJudge(f"the venv could not be made: {error_in(created.log)}", remedy)
        exact = exactly(wheel_set, packages)
        options = ["--no-deps", "--compile-bytecode"] if compile else ["--no-deps"]
        command = ["pip", "install", "--python", str(venv), *options, "-r", "pyproject.toml"]
        result = self._run(exact, "installing", command, {})
        if not result.succeeded:
            raise self._failure(exact, result)
        for link, destination in wheel_set.symlinks.items():
            path = site_packages_of(venv) / link
            if path.parent.is_dir() and not path.is_symlink() and not path.exists():
                path.symlink_to(destination)

    def add(self, wheel_set: WheelSet, requirements: Sequence[str], venv: Path) -> str | None:
        """Install more beside a set, which has to stay satisfied. Return uv's log if that fails."""
        command = ["pip", "install", "--python", str(venv), "-r", "pyproject.toml"]
        if not is_offline(os.environ | wheel_set.env):
            command.append("--refresh")  # Or a folder that a project depends on is not built again.
        result = self._run(wheel_set, "adding packages", [*command, *requirements], {})
        return None if result.succeeded else result.log

    def addresses(self, exact: WheelSet) -> dict[str, str]:
        """Return the file that each package of an index comes from, with its hash if known."""
        on_indexes = replace(exact, packages=[])
        if not on_indexes.requirements:
            return {}
        addresses = {}
        for package in tomllib.loads(self.pylock(on_indexes))["packages"]:
            file = package["wheels"][0] if package.get("wheels") else package["sdist"]
            address = public_url(file["url"]) if "url" in file else Path(file["path"]).as_uri()
            if digest := file.get("hashes", {}).get("sha256"):
                address += f"#sha256={digest}"
            addresses[package["name"]] = address
        return addresses

    def pylock(self, exact: WheelSet) -> str:
        """Return uv's pylock.toml. It downloads a file to hash it, if the index gives no hash."""
        result = self._compile(exact, ["--no-deps", "--no-header"], "pylock.toml", {})
        if not result.succeeded:
            raise self._failure(exact, result)
        return result.output

    def _compile(
        self, wheel_set: WheelSet, options: list[str], output: str, files: Mapping[str, str]
    ) -> _UvResult:
        command = ["pip", "compile", *self.python, *options, "-o", output, "pyproject.toml"]
        if not is_offline(os.environ | wheel_set.env):
            # Nightly indexes change under one address, and `rocm` is built for the GPU it finds.
            command += [f"--refresh-package={name}" for name in wheel_set.index_by_package]
        return self._run(wheel_set, "resolving", command, files, output)

    def _run(
        self,
        wheel_set: WheelSet,
        phase: str,
        command: Sequence[str | Path],
        files: Mapping[str, str],
        output: str | None = None,
    ) -> _UvResult:
        """Run uv in a new folder that holds these files and the set's pyproject.toml.

        It gets a second try, because one stray 403, or a page from uv's cache that is out of date,
        looks just like a missing wheel.
        """
        if self.left_out:
            files = {**files, "left-out.txt": "\n".join(self.left_out)}
            command = [*command, "--excludes", "left-out.txt"]
        with tempfile.TemporaryDirectory(prefix="wheelproof-") as name:
            folder = Path(name)
            for filename, text in {"pyproject.toml": pyproject(wheel_set), **files}.items():
                (folder / filename).write_text(text, encoding="utf-8")
            run = functools.partial(
                run_uv,
                cwd=folder,
                env={"MACOSX_DEPLOYMENT_TARGET": "14.0", **wheel_set.env},
                on_tick=lambda doing: self.on_tick(doing or phase),
            )
            first = last = run(*command)
            if first.exit_code != 0 and not is_offline(os.environ | wheel_set.env):
                last = run(*command, "--refresh")
            if last.exit_code != 0:
                return _UvResult(False, first.log, last.log)
            written = (folder / output).read_text(encoding="utf-8") if output else ""
            return _UvResult(True, last.log, last.log, written)

    def _failure(self, wheel_set: WheelSet, result: _UvResult) -> InstallFailed:
        is_native = "--python-platform" not in self.python
        return judge_failure(wheel_set, result.log, result.last_log, for_this_machine=is_native)


def _with_index_for(wheel_set: WheelSet, stray: str) -> WheelSet:
    """List a vendor's package under an index: uv would take one that is not listed from PyPI."""
    if not wheel_set.index:
        problem = f"{wheel_set.name}: it needs {stray}, which on PyPI is only a placeholder"
        raise BadInput(problem, "List it in an [[index]] that has the real one.")
    # rocm-sdk-core goes where rocm is.
    related = (i for name, i in wheel_set.index_by_package.items() if stray.startswith(name))
    home = next(related, wheel_set.index[0])
    wider = replace(home, packages=[*home.packages, stray])
    return replace(wheel_set, index=[wider if i is home else i for i in wheel_set.index])


def _parse_pin(wheel_set: WheelSet, pin: Requirement) -> Package:
    name = package_name(pin.name)
    if pin.url:
        filename = unquote(pin.url.partition("#")[0].rpartition("/")[2])
        return Package(name, str(parse_wheel_filename(filename)[1]), public_url(pin.url))
    (specifier,) = pin.specifier
    index = wheel_set.index_by_package.get(name)
    return Package(name, specifier.version, public_url(index.url) if index else PYPI)


def exactly(wheel_set: WheelSet, packages: list[Package]) -> WheelSet:
    direct = {package_name(text): text for text in wheel_set.packages if Requirement(text).url}
    homes = wheel_set.index_by_package

    def pins(index: Index | None) -> list[str]:
        chosen = [package for package in packages if homes.get(package.name) is index]
        return [direct.get(p.name, f"{p.name}=={p.version}") for p in chosen]

    indexes = [replace(index, packages=pins(index)) for index in wheel_set.index]
    return replace(wheel_set, packages=pins(None), index=indexes)
