"""Find the requirements of installed packages that a venv does not meet."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import Distribution

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from wheelproof.sets.vendors import vendors
from wheelproof.sets.venv import Venv, distributions_on

_FRAME = re.compile(r'File "([^"\n]*)", line \d+, in (\S+)$', re.MULTILINE)
_INSTALLED_MODULE = re.compile(r"-packages/(\w+)(?:/|\.py)")
_MISSING_NAME = re.compile(r"\b(Import|ModuleNotFound|Attribute)Error\b")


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


def _top_modules(distribution: Distribution) -> set[str]:
    return {file.parts[0].removesuffix(".py") for file in distribution.files or []}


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
