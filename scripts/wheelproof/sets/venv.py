"""Find out what an environment holds, without importing any of it."""

import importlib.metadata
import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelproof import guard
from wheelproof.errors import BadInput
from wheelproof.platforms import PLATFORMS, Platform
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

    def plugin_platforms(self) -> list[Platform]:
        """Return the platforms whose plugins are installed."""
        found = []
        for framework in FRAMEWORKS:
            for platform in PLATFORMS.values():
                rules = platform.link.get(framework.name)
                if rules and self.glob(*rules.plugin) and platform not in found:
                    found.append(platform)
        return found

    def glob(self, *patterns: str) -> list[Path]:
        return [hit for text in patterns for path in self.paths for hit in sorted(path.glob(text))]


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
    packages = {name: each.version for name, each in distributions_on(paths).items()}
    return Venv(python, ".".join(map(str, version)), paths, frozenset(found), packages, defaults)


def distributions_on(paths: list[Path]) -> dict[str, importlib.metadata.Distribution]:
    """Return the packages that Python would find on these paths, by canonical name, sorted."""
    found: dict[str, importlib.metadata.Distribution] = {}
    for distribution in importlib.metadata.distributions(path=[str(path) for path in paths]):
        try:
            metadata = distribution.metadata
        except UnicodeDecodeError:
            continue  # Not valid, and so none of the packages that decide a verdict.
        if metadata and "Name" in metadata and "Version" in metadata:  # Not half uninstalled.
            found.setdefault(canonicalize_name(metadata["Name"]), distribution)
    return dict(sorted(found.items()))
