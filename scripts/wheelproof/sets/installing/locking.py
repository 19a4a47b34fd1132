"""Have uv lock a user's project as it would be with a set, before anything is written.

The tested versions go into uv.lock, and not into pyproject.toml. uv keeps a locked version for as
long as it fits, so they hold, and yet give way to whatever the user requires, now or later.
"""

import contextlib
import re
import tempfile
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from packaging.utils import canonicalize_version

from wheelproof.errors import BadInput, CannotJudge
from wheelproof.sets.index import default_index
from wheelproof.sets.installing.merging import Table
from wheelproof.sets.model import Package, public_url
from wheelproof.sets.uv import run_uv
from wheelproof.text import one_line

_LOCK = "uv.lock"
_UNREACHABLE = re.compile(r"Failed to fetch|error sending request|network was disabled|40[13] [UF]")


@dataclass(frozen=True)
class Lock:
    path: Path
    """Where it belongs: in the project, or at the root of its workspace."""
    text: str
    packages: list[Table]

    def versions(self, name: str) -> list[str]:
        return [p["version"] for p in self.packages if p["name"] == name and "version" in p]

    def has(self, package: Package) -> bool:
        return canonicalize_version(package.version) in map(
            canonicalize_version, self.versions(package.name)
        )

    def has_only(self, package: Package) -> bool:
        """A lock can have one version for each system or extra."""
        return self.has(package) and len(set(self.versions(package.name))) == 1


def lock_project(
    folder: Path,
    files: Mapping[Path, str],
    tested: Sequence[Package],
    python: Path,
    env: Mapping[str, str],
) -> Lock:
    """Lock the project in `folder` as if it had these files. Raises BadInput for a conflict."""
    with tempfile.TemporaryDirectory(prefix="wheelproof-") as name:
        scratch = Path(name).resolve()
        _mirror(folder, files, scratch)

        def run(*arguments: str | Path) -> str:
            here = ["--directory", str(_within(scratch, folder)), "--project", "."]
            unfrozen = {**env, "UV_FROZEN": "0", "UV_LOCKED": "0"}
            outcome = run_uv(*arguments, *here, env=unfrozen, as_configured=True)
            log = outcome.log.replace(str(scratch), "")
            if outcome.exit_code != 0:
                raise _failure(log)
            return log

        path = Path(run("workspace", "dir").splitlines()[-1]) / _LOCK
        draft = _within(scratch, path)

        def lock() -> Lock:
            run("lock", "--python", python)
            text = draft.read_text(encoding="utf-8")
            return Lock(path, text, tomllib.loads(text)["package"])

        first = lock()
        if all(map(first.has_only, tested)):
            return first
        draft.write_text(_preferring(tested, first), encoding="utf-8")
        return lock()


def _within(scratch: Path, path: Path) -> Path:
    return scratch / path.relative_to(path.anchor)


def _mirror(folder: Path, files: Mapping[Path, str], scratch: Path) -> None:
    """Write the files below `scratch`, and link to all that lies in `folder` or beside its parents.

    So uv finds the workspace, its settings and a dependency such as ../library where they are.
    """
    for path, text in files.items():
        _within(scratch, path).parent.mkdir(parents=True, exist_ok=True)
        _within(scratch, path).write_bytes(text.encode())
    for parent in [folder, *folder.parents]:
        with contextlib.suppress(PermissionError):
            for entry in parent.iterdir():
                twin = _within(scratch, entry)
                if entry.name == _LOCK:  # uv would write through a link.
                    with contextlib.suppress(OSError):
                        twin.write_bytes(entry.read_bytes())
                elif not twin.exists():
                    twin.symlink_to(entry)


def _preferring(tested: Sequence[Package], lock: Lock) -> str:
    """Return a lock with no dependencies, which uv resolves again, preferring its versions."""
    wanted = {package.name: package.version for package in tested if not lock.has_only(package)}
    kept = ("name", "version", "source", "resolution-markers", "sdist", "wheels")
    sources, packages = {}, []
    for package in lock.packages:
        if package["name"] in wanted and "registry" in package["source"]:
            sources[package["name"]] = package["source"]
        else:
            wanted.pop(package["name"], None)
            packages.append({key: package[key] for key in kept if key in package})
    pypi = {"registry": public_url(default_index().url)}
    for name, version in wanted.items():
        packages.append({"name": name, "version": version, "source": sources.get(name, pypi)})
    return tomlkit.dumps(tomllib.loads(lock.text) | {"package": packages})


def _failure(log: str) -> BadInput | CannotJudge:
    error = re.split(r"(?m)^(?:error:| *×) ", log, maxsplit=1)[-1]  # noqa: RUF001
    said = one_line(" ".join(public_url(word) for word in error.split()), 2000)
    if _UNREACHABLE.search(said):
        remedy = "Check the network, and the credentials of the project's indexes."
        return CannotJudge(f"uv cannot reach what the project needs: {said}", remedy)
    if "No solution found" in said:
        remedy = "Loosen or remove the requirement of yours that uv names, or choose another set."
        return BadInput(f"it conflicts with the set: {said}", remedy)
    return BadInput(f"uv cannot lock it: {said}", "Mend that, so that `uv lock` works there.")
