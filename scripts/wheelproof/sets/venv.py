"""Find out what an environment holds and which requirements it breaks, importing none of it."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from wheelproof import guard
from wheelproof.errors import BadInput
from wheelproof.platforms import PLATFORMS, Platform
from wheelproof.sets.vendors import vendors
from wheelproof.stages import FRAMEWORKS
from wheelproof.text import one_line
from wheelproof.workspace import expand_home

_QUESTION = """
import importlib.util, json, os, sys
found = [name for name in sys.argv[1:] if importlib.util.find_spec(name)]
defaults = None
for finder in sys.meta_path:
    if type(finder).__name__ == "WheelproofDefaults":
        defaults = {**(defaults or {}), **{name: os.environ[name] for name in finder.variables}}
print("\\nanswer:", json.dumps([sys.version_info[:3], sys.path[1:], found, defaults]))
"""
_FRAME = re.compile(r'File "([^"\n]*)", line \d+, in (\S+)$', re.MULTILINE)
_INSTALLED_MODULE = re.compile(r"-packages/(\w+)(?:/|\.py)")
_MISSING_NAME = re.compile(r"\b(Import|ModuleNotFound|Attribute)Error\b")


@dataclass(frozen=True)
class Venv:
    python: Path
    version: str
    paths: list[Path]
    modules: frozenset[str]
    """Those of the top-level modules asked about that can be imported."""
    packages: dict[str, str]
    defaults: dict[str, str] | None = None
    """The variables of wheelproof's defaults as its programs get them; None if it has none on."""

    @property
    def folder(self) -> Path | None:
        """The venv's own folder. A system's or conda's Python has none."""
        folder = self.python.parent.parent
        return folder if (folder / "pyvenv.cfg").exists() else None

    @property
    def site_packages(self) -> Path:
        """Only for one that has a `folder`."""
        return site_packages_of(self.python.parent.parent)

    def plugin_platforms(self) -> list[Platform]:
        found = []
        for framework in FRAMEWORKS:
            for platform in PLATFORMS.values():
                rules = platform.link.get(framework.name)
                if rules and self.glob(*rules.plugin) and platform not in found:
                    found.append(platform)
        return found

    def glob(self, *patterns: str) -> list[Path]:
        return [hit for text in patterns for path in self.paths for hit in sorted(path.glob(text))]


def site_packages_of(venv: Path) -> Path:
    return next(venv.glob("lib/python*/site-packages"))


def chosen_python(given: str | None) -> Path:
    """Return the given Python or venv's, else the active venv's, else our own.

    The path is not resolved, because a venv's python is a link.
    """
    name = given or os.environ.get("VIRTUAL_ENV") or sys.executable
    path = expand_home(Path(name))
    found = shutil.which(path / "bin/python" if path.is_dir() else path)
    if not found:
        source = "--python" if given else "VIRTUAL_ENV"
        raise BadInput(f"{source}: there is no Python at {name}", "Give a venv, or its bin/python.")
    return Path(os.path.normpath(Path(found).absolute()))


def inspect_venv(python: Path, env: Mapping[str, str], modules: Iterable[str] = ()) -> Venv:
    outcome = guard.run([python, "-c", _QUESTION, *modules], 60, env=env)
    answer = re.search(r"^answer: (.*)$", outcome.log, re.MULTILINE)
    version, entries, found, defaults = json.loads(answer[1]) if answer else ([], [], [], None)
    if version < [3, 10]:
        said = one_line(outcome.log[-300:]) if not answer else ".".join(map(str, version))
        raise BadInput(
            f"{python}: not a working Python 3.10 or later ({said or 'it gave no answer'})",
            "Give the path of a venv, or of its bin/python.",
        )
    paths = [Path(entry) for entry in entries]
    packages = {name: version for name, (version, _) in _installed(paths).items()}
    return Venv(python, ".".join(map(str, version)), paths, frozenset(found), packages, defaults)


def distributions_on(paths: list[Path]) -> dict[str, Distribution]:
    """Return the packages that Python would find on these paths, by canonical name, sorted."""
    return {name: distribution for name, (_, distribution) in _installed(paths).items()}


def _installed(paths: list[Path]) -> dict[str, tuple[str, Distribution]]:
    """The version comes with each, since a Distribution parses its metadata at every use."""
    found: dict[str, tuple[str, Distribution]] = {}
    for distribution in distributions(path=[str(path) for path in paths]):
        try:
            metadata = distribution.metadata
        except UnicodeDecodeError:
            continue  # Not valid, and so none of the packages that decide a verdict.
        if metadata and "Name" in metadata and "Version" in metadata:  # Not half uninstalled.
            found.setdefault(
                canonicalize_name(metadata["Name"]), (metadata["Version"], distribution)
            )
    return dict(sorted(found.items()))


@dataclass(frozen=True)
class Unmet:
    """One package's need for another."""

    package: str
    """The name and the version of the package that has the need."""
    name: str
    specifier: SpecifierSet
    installed: str | None
    """The version of what it needs, if any is installed."""

    def __str__(self) -> str:
        found = f"{self.installed} is installed" if self.installed else "that is not installed"
        return f"{self.package} needs {self.name}{self.specifier}, but {found}"


def unmet_behind(error: str, log: str, venv: Venv) -> list[Unmet]:
    """Return the unmet requirements that can explain a Python error, whose traceback is in `log`.

    Venvs often break a requirement and work, so one counts only if the error arose in the package
    that has it, either while that was imported or for want of a name.
    """
    lacks_a_name = _MISSING_NAME.search(error) is not None
    modules = set()
    for file, function in _FRAME.findall(log.rpartition("Traceback (most recent call last)")[2]):
        if installed := _INSTALLED_MODULE.search(file):
            if lacks_a_name or function == "<module>":
                modules.add(installed[1])
        elif not file.startswith("<") and "/lib/python3" not in file:
            modules.clear()  # The packages so far only called the user's own code.
    if not modules:
        return []
    unmet = []
    for name, distribution in distributions_on(venv.paths).items():
        found = list(_unmet_of(name, distribution, venv))
        if found and modules & _top_modules(distribution):
            unmet += found
    return unmet


def _unmet_of(name: str, distribution: Distribution, venv: Venv) -> Iterator[Unmet]:
    texts = list(distribution.requires or [])
    if companion := vendors().same_version.get(name):
        texts.append(f"{companion}=={distribution.version}")
    python = {
        "python_full_version": venv.version,
        "python_version": venv.version.rpartition(".")[0],
        "extra": "",
    }
    for text in texts:
        try:
            requirement = Requirement(text)
            if requirement.marker and not requirement.marker.evaluate(python):
                continue
        except ValueError:
            continue  # Old packages have invalid ones, and installers pass over them too.
        needed = canonicalize_name(requirement.name)
        installed = venv.packages.get(needed)
        if installed is None or not requirement.specifier.contains(installed, prereleases=True):
            yield Unmet(f"{name} {distribution.version}", needed, requirement.specifier, installed)


def _top_modules(distribution: Distribution) -> set[str]:
    return {file.parts[0].removesuffix(".py") for file in distribution.files or []}
