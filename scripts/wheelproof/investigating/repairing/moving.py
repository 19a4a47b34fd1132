"""The repair of last resort: give a venv the wheels of a good set."""

import shlex
from pathlib import Path

from packaging.version import Version

from wheelproof.investigating.repairing.commands import Repair, VenvCommands
from wheelproof.investigating.repairing.nearest import Nearest
from wheelproof.pages.recipe import settings
from wheelproof.platforms import PLATFORMS
from wheelproof.records.pasting import left_out
from wheelproof.sets.environment import has_old_plugin
from wheelproof.sets.model import package_name
from wheelproof.sets.vendors import is_simulator
from wheelproof.sets.venv import Venv


def move_to(nearest: Nearest, venv: Venv, reason: str) -> Repair:
    """Return the repair that gives the venv a set's wheels, or builds the set beside it."""
    wheel_set = nearest.wheel_set
    flags = [line for each in nearest.workarounds for line in each.recipe.splitlines()]
    if why_not := _why_not_in_place(nearest, venv):
        folder = _free_folder()
        command = shlex.join(["wheelproof", "install", wheel_set.name, "--venv", str(folder)])
        reason += f" Build {wheel_set.name} as a new venv, since {why_not}."
        return Repair(reason.strip(), [command, *flags], new_venv=folder)
    commands = VenvCommands(venv)
    steps, wanted = [], []
    for text in wheel_set.packages:
        if package_name(text) in venv.packages or not is_simulator(package_name(text)):
            wanted.append(text)
    if wheel_set.index:
        file = str(venv.python.parent.parent / "wheelproof-requirements.txt")
        export = ["wheelproof", "export", wheel_set.name, "--format", "requirements"]
        if (python := venv.version.rpartition(".")[0]) != wheel_set.python:
            export += ["--python", python]
        # Only the lines with an address: the other hundred would repin the user's own packages.
        steps.append(f"{shlex.join(export)} | grep ' @ ' > {shlex.quote(file)}")
        wanted += ["-r", file]
    if surplus := [found.package for found in nearest.differences if found.in_set is None]:
        steps.append(commands.uninstall(surplus))
    steps += [commands.install(wanted), *settings(wheel_set, linked=True), *flags]
    return Repair(f"{reason} Give it the wheels of {wheel_set.name}.".strip(), steps)


def _why_not_in_place(nearest: Nearest, venv: Venv) -> str | None:
    wheel_set = nearest.wheel_set
    if venv.folder is None:
        return "this Python is not a venv's"
    if Version(venv.version) < Version(wheel_set.python.removesuffix("t")):
        return f"it needs Python {wheel_set.python}"
    pins = {name: version or "" for name, version in wheel_set.pins.items()}
    if wheel_set.library_paths or wheel_set.symlinks or wheel_set.imports or has_old_plugin(pins):
        return "it needs more than its wheels"
    if left_out(wheel_set.env):
        return "it needs variables that are not known to be safe to paste"
    if venv.plugin_platforms() and not PLATFORMS[wheel_set.platform].vendor:
        return "this one's GPU plugin needs the JAX that it has"
    return None


def _free_folder() -> Path:
    """Return a name for a new venv that is not taken in the working directory."""
    folder, number = Path("jax-env"), 1
    while folder.exists():
        number += 1
        folder = Path(f"jax-env-{number}")
    return folder
