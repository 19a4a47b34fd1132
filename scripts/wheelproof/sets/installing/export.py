"""Exact wheels as a file for the user's own project."""

import textwrap

from wheelproof.platforms import PLATFORMS
from wheelproof.sets.environment import has_old_plugin
from wheelproof.sets.install import Installer, exactly
from wheelproof.sets.installing.commands import settings
from wheelproof.sets.model import Package, WheelSet
from wheelproof.sets.project import project_table, toml_text
from wheelproof.sets.rocm import rocm_need
from wheelproof.text import one_line


def as_pyproject(wheel_set: WheelSet, packages: list[Package], origin: str) -> str:
    table = project_table(exactly(wheel_set, packages))
    release = ".".join(wheel_set.python.removesuffix("t").split(".")[:2])
    table["project"] |= {"name": "my-project", "requires-python": f"=={release}.*"}
    if system := PLATFORMS[wheel_set.platform].system:
        # uv locks for every system at once, and these wheels are for one.
        uv = table.setdefault("tool", {}).setdefault("uv", {})
        uv["environments"] = [f"sys_platform == '{system.lower()}'"]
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
    lines = exact.packages + [f"{name} @ {addresses[name]}" for name in exact.index_by_package]
    release = ".".join(wheel_set.python.split(".")[:2])
    usage = [
        "Save this as requirements.txt in a new folder, and run there:",
        f"python{release} -m venv jax-env && jax-env/bin/python -m pip install -r requirements.txt",
    ]
    return _header(wheel_set, packages, origin, usage) + "\n".join(lines) + "\n"


def _header(wheel_set: WheelSet, packages: list[Package], origin: str, usage: list[str]) -> str:
    paragraphs = [f"{wheel_set.name}, on Python {wheel_set.python}. {origin}", *usage]
    if wheel_set.system_rocm:
        paragraphs.append(f"It needs a system {rocm_need(wheel_set)}, in /opt/rocm.")
    versions = {package.name: package.version for package in packages}
    if "playground" in versions or has_old_plugin(versions):
        paragraphs.append(
            "Start your programs with wheelproof's `rocm-run`, which applies what Brax, Playground "
            "and older ROCm plugins need."
        )
    lines = []
    for paragraph in paragraphs:
        whole = one_line(paragraph, 2000)
        lines += textwrap.wrap(whole, width=98, break_long_words=False, break_on_hyphens=False)
    if commands := settings(wheel_set, linked=False):  # Unwrapped, so that they can be pasted.
        lines.append("Once its venv is active, it also needs:")
        lines += [one_line(command, 2000) for command in commands]
    return "".join(f"# {line}\n" for line in lines) + "\n"
