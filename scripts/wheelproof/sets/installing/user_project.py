"""Add a set to the user's own uv project: its pins, its tested versions and its defaults."""

import hashlib
import os
import re
import shutil
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from wheelproof.errors import BadInput
from wheelproof.files import read_text
from wheelproof.sets.index import default_index
from wheelproof.sets.installing.defaults import MODULE, Defaults
from wheelproof.sets.installing.editing import BOM, edited
from wheelproof.sets.installing.locking import Lock, lock_project
from wheelproof.sets.installing.merging import (
    DEFAULTS_PACKAGE,
    DEFAULTS_VERSION,
    Entries,
    Table,
    is_same_address,
    merge,
)
from wheelproof.sets.model import Package, WheelSet, public_url, without_credentials
from wheelproof.sets.project import python_release
from wheelproof.sets.pythons import find_python
from wheelproof.sets.vendors import is_placeholder
from wheelproof.workspace import shown

MAX_BYTES = 1_000_000
_RECEIPT = "receipt.json"
_OTHER_FORMAT = "Print the wheels with `--format requirements`, and add them yourself."
_HANDS_OFF = "# fmt: off\n# ruff: noqa\n"
_KEEP_IN_GIT = """\
# Many projects ignore these names, as those of PyTorch's checkpoints or of built docs.
!/site/
!/site/*.pth
!/receipt.json
"""
_PACKAGE = """\
# `wheelproof export --into` wrote this package. It puts the files in site/ into the project's venv.

[project]
name = "{name}"
version = "{version}"

[build-system]
requires = ["uv_build~={uv.major}.{uv.minor}.0"]
build-backend = "uv_build"

[tool.uv]
cache-keys = [{{ file = "site/*" }}]

[tool.uv.build-backend]
module-name = []
module-root = ""
data = {{ purelib = "site" }}
"""


class Receipt(msgspec.Struct, kw_only=True):
    """What the last export wrote, and the next one may therefore replace."""

    set: str = ""
    entries: Entries = msgspec.field(default_factory=Entries)
    files: dict[str, str] = {}
    """The digest of each file of the local package."""


class _ProjectShape(msgspec.Struct, rename="kebab"):
    dependencies: list[str] = []
    dynamic: list[str] = []
    requires_python: str = ""


class _IndexShape(msgspec.Struct):
    url: str
    name: str = ""


class _UvShape(msgspec.Struct):
    sources: dict[str, dict[str, Any] | list[dict[str, Any]]] = {}
    index: list[_IndexShape] = []


class _ToolShape(msgspec.Struct):
    uv: _UvShape | None = None


class _PyprojectShape(msgspec.Struct):
    """The types of the keys that a merge reads."""

    project: _ProjectShape | None = None
    tool: _ToolShape | None = None


@dataclass(frozen=True)
class Addition:
    """A set as it is to go into a project. Nothing is written yet."""

    files: dict[Path, str]
    entries: Entries
    lock: Lock
    text: str
    """That of the new pyproject.toml."""
    python: Path


@dataclass(frozen=True)
class UserProject:
    path: Path
    """Its pyproject.toml."""
    text: str
    table: Table
    receipt: Receipt

    @classmethod
    def read(cls, given: Path) -> "UserProject":
        """Read a folder's pyproject.toml, or that file. Raises BadInput if no set can go there."""
        path = given / "pyproject.toml" if given.is_dir() else given
        if path.name != "pyproject.toml" or not path.exists():
            remedy = "Give a folder that has one. `uv init` starts a project."
            raise BadInput(f"{given}: there is no pyproject.toml", remedy)
        path = path.parent.resolve() / path.name
        read_text(path, MAX_BYTES)  # For its errors. It would lose the BOM and the line ends.
        text = path.read_bytes().decode()
        try:
            table = tomllib.loads(text.removeprefix(BOM))
            project = msgspec.convert(table, _PyprojectShape).project
            if project:
                SpecifierSet(project.requires_python)
                list(map(Requirement, project.dependencies))
        except (ValueError, msgspec.ValidationError) as error:
            raise BadInput(f"{shown(path)}: {error}", "Correct the file.") from None
        _require_uv_project(path, table, project)
        return cls(path, text, table, _read_receipt(path.parent / DEFAULTS_PACKAGE / _RECEIPT))

    def prepare(self, wheel_set: WheelSet, tested: list[Package], defaults: Defaults) -> Addition:
        """Merge and lock. Raises BadInput, which names the conflict, if the set does not fit."""
        folder, public = self.path.parent, without_credentials(wheel_set)
        try:
            merged, entries = merge(self.table, self.receipt.entries, public)
            _require_same_python(folder / ".python-version", wheel_set)
            text = edited(self.text, merged)
            files = self._local_package(wheel_set.name, defaults, entries) | {self.path: text}
            env = wheel_set.env | _logins(wheel_set, merged["tool"]["uv"].get("index", []))
            python = find_python(wheel_set.python)
            lock = lock_project(folder, files, tested, python, env)
            _require_the_sets_wheels(lock, public, tested)
        except BadInput as error:
            problem = f"{shown(self.path)}: {error.problem}"
            raise BadInput(problem, f"{error.remedy} Nothing was written.") from None
        return Addition(files | {lock.path: lock.text}, entries, lock, text, python)

    def write(self, addition: Addition) -> list[Path]:
        """Write the files that differ, and return them. None is replaced until all are on disk."""
        if self.path.read_bytes() != self.text.encode():
            problem = f"{shown(self.path)}: it changed while uv was locking, so nothing was written"
            raise BadInput(problem, "Run the command again.")
        changed = {path: text for path, text in addition.files.items() if not _holds(path, text)}
        for path in changed:
            if path.exists() and not os.access(path, os.W_OK):
                problem = f"{shown(path)}: it is read-only, so nothing was written"
                raise BadInput(problem, "Make it writable.")
        _replace_together({path.resolve(): text for path, text in changed.items()})
        return list(changed)

    def _local_package(self, name: str, defaults: Defaults, entries: Entries) -> dict[Path, str]:
        folder, uv = self.path.with_name(DEFAULTS_PACKAGE), Version(version("uv"))
        texts = {
            "pyproject.toml": _PACKAGE.format(name=folder.name, version=DEFAULTS_VERSION, uv=uv),
            f"site/{MODULE}.py": _HANDS_OFF + defaults.text(f"wheelproof export {name} --into ."),
            f"site/{MODULE}.pth": f"import {MODULE}\n",
            ".gitignore": _KEEP_IN_GIT,
        }
        for file, text in texts.items():
            known = (_digest(text), self.receipt.files.get(file))
            path = folder / file
            if path.exists() and _digest(read_text(path, MAX_BYTES)) not in known:
                problem = f"{shown(path)} is not as wheelproof wrote it"
                raise BadInput(problem, "Move that file away.")
        digests = {file: _digest(text) for file, text in texts.items()}
        receipt = msgspec.json.encode(Receipt(set=name, entries=entries, files=digests))
        texts[_RECEIPT] = msgspec.json.format(receipt).decode() + "\n"
        return {folder / file: text for file, text in texts.items()}


def _require_uv_project(path: Path, table: Table, project: _ProjectShape | None) -> None:
    tool, name = table.get("tool", {}), shown(path)
    for other in ("poetry", "pdm"):
        is_used = path.with_name(f"{other}.lock").exists() or (other == "poetry" and other in tool)
        if is_used and not path.with_name("uv.lock").exists():
            problem = (
                f"{name}: the project uses {other}, which reads none of uv's indexes or sources"
            )
            raise BadInput(problem, f"{_OTHER_FORMAT} To move to uv, run `uv lock` there first.")
    if project is None:
        remedy = "Add one with a name and a version. In a workspace, give a member's folder."
        raise BadInput(f"{name}: it has no [project] table", remedy)
    if dynamic := sorted({"dependencies", "requires-python"}.intersection(project.dynamic)):
        remedy = f"Write it out under [project]. Or: {_OTHER_FORMAT}"
        raise BadInput(f"{name}: the key {dynamic[0]} is dynamic, so it cannot be edited", remedy)


def _read_receipt(path: Path) -> Receipt:
    if not path.exists():
        return Receipt()
    try:
        receipt = msgspec.json.decode(read_text(path, MAX_BYTES), type=Receipt)
        list(map(Requirement, receipt.entries.dependencies))
        SpecifierSet(receipt.entries.users_requires_python or "")
        if not receipt.set:
            raise ValueError("it names no set")
    except (ValueError, msgspec.DecodeError) as error:
        problem = f"{shown(path)}: it is not as wheelproof wrote it: {error}"
        raise BadInput(problem, "Restore it, or move it away.") from None
    return receipt


def _require_same_python(pin: Path, wheel_set: WheelSet) -> None:
    release = python_release(wheel_set)
    asked = re.search(r"(?m)^[^#\n]*?(3\.\d+)", read_text(pin, MAX_BYTES)) if pin.exists() else None
    if asked and asked[1] != release:
        raise BadInput(
            f"its {pin.name} asks for {asked[1]}, and {wheel_set.name} is for Python {release}",
            f"Put {release} there, or give --python {asked[1]}, for which the set may be untested.",
        )


def _logins(wheel_set: WheelSet, indexes: list[Table]) -> dict[str, str]:
    """Return the variables that give uv the credentials which the written addresses lack."""
    env = {}
    for index in wheel_set.index:
        address = urlsplit(index.url)
        for table in indexes:
            if address.username and "name" in table and is_same_address(table["url"], index.url):
                prefix = "UV_INDEX_" + re.sub(r"\W", "_", table["name"]).upper()
                env[f"{prefix}_USERNAME"] = unquote(address.username)
                env[f"{prefix}_PASSWORD"] = unquote(address.password or "")
    return env


def _require_the_sets_wheels(lock: Lock, wheel_set: WheelSet, tested: list[Package]) -> None:
    """An override or a workspace's source replaces a pin, and uv sees no conflict in that."""
    remedy = (
        "Look for it in the overrides, exclusions and sources of the project and its workspace."
    )
    for package in tested:
        if wheel_set.pins.get(package.name) and not lock.has(package):
            instead = " or ".join(lock.versions(package.name)) or "none"
            problem = f"the set has {package.name} {package.version}, but uv would take {instead}"
            raise BadInput(problem, remedy)
    for name in dict.fromkeys(locked["name"] for locked in lock.packages):
        origins = [p["source"].get("registry", "") for p in lock.packages if p["name"] == name]
        home = wheel_set.index_by_package.get(name)
        if home and not any(is_same_address(origin, home.url) for origin in origins):
            raise BadInput(f"uv would not take {name} from {public_url(home.url)}", remedy)
        if is_placeholder(name) and any(is_same_address(o, default_index().url) for o in origins):
            raise BadInput(
                f"it needs {name}, which on PyPI is only a placeholder",
                "Make it a dependency, with AMD's index in [tool.uv.sources], or do without it.",
            )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _holds(path: Path, text: str) -> bool:
    """Git may have changed the line ends."""
    return path.exists() and path.read_bytes().splitlines() == text.encode().splitlines()


def _replace_together(files: Mapping[Path, str]) -> None:
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}.tmp") for path in files}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                if path.exists():
                    shutil.copymode(path, draft)
                file.write(files[path].encode())
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()
