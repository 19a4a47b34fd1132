"""Exact wheels as a file for the user's own project."""

import textwrap
import tomllib
from typing import Any

import tomlkit
from packaging.requirements import Requirement

from wheelproof.errors import BadInput, CannotJudge
from wheelproof.platforms import PLATFORMS
from wheelproof.sets.environment import has_old_plugin
from wheelproof.sets.install import Installer, exactly
from wheelproof.sets.installing.commands import settings
from wheelproof.sets.model import Package, WheelSet, package_name, public_url, without_credentials
from wheelproof.sets.project import project_table, python_release, toml_text
from wheelproof.sets.rocm import rocm_need
from wheelproof.sets.validation import credentials_in
from wheelproof.text import one_line


def with_whole_pins(wheel_set: WheelSet, packages: list[Package]) -> WheelSet:
    """Pin each of an index's packages, and each pin of the set, to the build that was resolved."""
    pinned = {name for name, version in wheel_set.pins.items() if version}
    chosen = pinned | wheel_set.index_by_package.keys()
    chosen -= {package_name(text) for text in wheel_set.packages if Requirement(text).url}
    return wheel_set.repinned({p.name: p.version for p in packages if p.name in chosen})


def as_pyproject(wheel_set: WheelSet, packages: list[Package], origin: str) -> str:
    """The set's own pins are the dependencies, and the other packages' versions are constraints."""
    pinned = without_credentials(with_whole_pins(wheel_set, packages))
    table = project_table(pinned)
    table["project"] |= {"name": "my-project", "requires-python": _requires_python(wheel_set)}
    uv = table.setdefault("tool", {}).setdefault("uv", {})
    if environments := _environments(wheel_set):
        # uv locks for every system at once, and these wheels are for one.
        uv["environments"] = environments
    others = [package for package in packages if not pinned.pins.get(package.name)]
    uv["constraint-dependencies"] = [f"{package.name}=={package.version}" for package in others]
    usage = "Save this as pyproject.toml in a new folder, and run `uv sync` there."
    if wheel_set.index:
        usage += " pip does not read the indexes in it: for pip, export requirements."
    return _header(wheel_set, packages, origin, [usage]) + toml_text(table)


def as_requirements(
    wheel_set: WheelSet, packages: list[Package], origin: str, installer: Installer
) -> str:
    """Return a requirements file for pip or uv, with each of an index's packages by its address.

    pip treats all indexes alike, so with a second one it could take PyPI's placeholder.
    """
    exact = exactly(wheel_set, packages)
    addresses = installer.addresses(exact)
    lines = without_credentials(exact).packages
    lines += [f"{name} @ {addresses[name]}" for name in exact.index_by_package]
    release = ".".join(wheel_set.python.split(".")[:2])
    usage = [
        "Save this as requirements.txt in a new folder, and run there:",
        f"python{release} -m venv jax-env && jax-env/bin/python -m pip install -r requirements.txt",
    ]
    return _header(wheel_set, packages, origin, usage) + "\n".join(lines) + "\n"


def as_pylock(
    wheel_set: WheelSet, packages: list[Package], origin: str, installer: Installer
) -> str:
    """Return a lock file by PEP 751, with the address and the hash of each file."""
    locked = tomllib.loads(installer.pylock(exactly(wheel_set, packages)))["packages"]
    for package in locked:
        single = [package[key] for key in ("sdist", "archive") if key in package]
        for file in [*package.get("wheels", []), *single]:
            _check_file(package["name"], file)
    lock: dict[str, Any] = {"lock-version": "1.0", "created-by": "wheelproof"}
    lock["requires-python"] = _requires_python(wheel_set)
    if environments := _environments(wheel_set):
        lock["environments"] = environments
    usage = [
        "Save this as pylock.toml in a new folder, and run there:",
        f"uv venv --python {wheel_set.python} && uv pip install -r pylock.toml",
    ]
    return _header(wheel_set, packages, origin, usage) + tomlkit.dumps(lock | {"packages": locked})


def _check_file(name: str, file: dict[str, Any]) -> None:
    if not file.get("hashes"):
        problem = f"pylock.toml needs a hash of each file, and uv found none for one of {name}"
        raise CannotJudge(problem, "Update uv, or use `--format requirements`.")
    if "url" in file:
        file["url"] = public_url(file["url"])
        require_no_token(file["url"])


def require_no_token(address: str) -> None:
    """A login can be left out of an address, but a token that is one of its folders cannot."""
    if "<secret>" in public_url(address):
        problem = f"{public_url(address)}: this address seems to hold a token, so it is not written"
        raise BadInput(problem, "Use an address without it. uv reads credentials from ~/.netrc.")


def _requires_python(wheel_set: WheelSet) -> str:
    return f"=={python_release(wheel_set)}.*"


def _environments(wheel_set: WheelSet) -> list[str]:
    system = PLATFORMS[wheel_set.platform].system
    return [f"sys_platform == '{system.lower()}'"] if system else []


def _header(wheel_set: WheelSet, packages: list[Package], origin: str, usage: list[str]) -> str:
    paragraphs = [f"{wheel_set.name}, on Python {wheel_set.python}. {origin}", *usage]
    if wheel_set.system_rocm:
        paragraphs.append(f"It needs a system {rocm_need(wheel_set)}, in /opt/rocm.")
    if credentials_in(wheel_set):
        paragraphs.append("Its addresses need credentials, which pip and uv read from ~/.netrc.")
    versions = {package.name: package.version for package in packages}
    if "playground" in versions or has_old_plugin(versions):
        paragraphs.append(
            "Start your programs with wheelproof's `rocm-run`, which applies what Brax, Playground "
            "and older ROCm plugins need. `export --into PROJECT` builds that in."
        )
    lines = []
    for paragraph in paragraphs:
        whole = one_line(paragraph, 2000)
        lines += textwrap.wrap(whole, width=98, break_long_words=False, break_on_hyphens=False)
    if commands := settings(wheel_set, linked=False):  # Unwrapped, so that they can be pasted.
        lines.append("Once its venv is active, it also needs:")
        lines += [one_line(command, 2000) for command in commands]
    return "".join(f"# {line}\n" for line in lines) + "\n"
