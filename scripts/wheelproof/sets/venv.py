"""Find out what an environment holds, without importing any of it."""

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
from wheelproof.text import one_line
from wheelproof.workspace import expand_home

_QUESTION = """
import importlib.util, json, sys
found = [name for name in sys.argv[1:] if importlib.util.find_spec(name)]
print("\\nanswer:", json.dumps([sys.version_info[:3], sys.path[1:], found]))
"""


@dataclass(frozen=True)
class Venv:
    python: Path
    version: str
    paths: list[Path]
    modules: frozenset[str]
    """Those of the top-level modules asked about that can be imported."""
    packages: dict[str, str]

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
    version, entries, found = json.loads(answer[1]) if answer else ([], [], [])
    if version < [3, 10]:
        said = one_line(outcome.log[-300:]) if not answer else ".".join(map(str, version))
        raise BadInput(
            f"{python}: not a working Python 3.10 or later ({said or 'it gave no answer'})",
            "Give the path of a venv, or of its bin/python.",
        )
    paths = [Path(entry) for entry in entries]
    packages: dict[str, str] = {}
    for path in reversed(paths):  # What comes first on the path wins.
        for folder in path.glob("*-*.*-info"):
            name, release, *_ = folder.stem.split("-")
            packages[canonicalize_name(name)] = release
    dotted = ".".join(map(str, version))
    return Venv(python, dotted, paths, frozenset(found), dict(sorted(packages.items())))
