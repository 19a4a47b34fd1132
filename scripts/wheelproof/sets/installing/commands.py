"""Write the shell commands that install wheels and set their variables, for people to paste.

PyPI holds placeholders under AMD's names, and pip treats all indexes alike. So a package of an
index is always tied to it: by a pyproject.toml, by its address, or by installing it alone.
"""

import re
import shlex
from collections.abc import Mapping, Sequence

from msgspec.structs import replace
from packaging.requirements import Requirement

from wheelproof.sets.environment import has_old_plugin
from wheelproof.sets.model import Index, WheelSet, package_name, public_url, without_credentials
from wheelproof.sets.rocm import rocm_need
from wheelproof.sets.uv import uv_command
from wheelproof.sets.validation import credentials_in
from wheelproof.sets.variables import STAND_IN, VENV_CHANGED, can_paste
from wheelproof.sets.vendors import is_simulator, vendors
from wheelproof.sets.venv import Venv
from wheelproof.text import VARIABLE

_WIDTH = 88


def install_commands(wheel_set: WheelSet, uv: str = "uv") -> str:
    return "\n".join([*new_venv(wheel_set, uv), *settings(wheel_set, linked=False)])


def new_venv(wheel_set: WheelSet, uv: str = "uv") -> list[str]:
    python = shlex.quote(wheel_set.python)
    lines = [f"{uv} venv --python {python} jax-env", "source jax-env/bin/activate"]
    if wheel_set.system_rocm:
        lines.insert(0, f"# This needs a system {rocm_need(wheel_set)}, in /opt/rocm.")
    if credentials_in(wheel_set):
        lines.append("# The addresses need credentials, which uv reads from your .netrc file.")
        wheel_set = without_credentials(wheel_set)
    if wheel_set.index:
        from wheelproof.sets.project import pyproject  # tomlkit would slow the start of jaxcheck.

        indexes = [_with_parts_of_rocm(index, wheel_set) for index in wheel_set.index]
        # No line of it can read EOF: each starts with a key, a bracket or a quoted string.
        text = pyproject(replace(wheel_set, index=indexes))
        file = '"$wheels/pyproject.toml"'
        lines += ["wheels=$(mktemp -d)", f"cat > {file} <<'EOF'", text + "EOF"]
        lines.append(f"{uv} pip install -r {file}")
    elif wheel_set.packages:
        lines.append(_wrapped(f"{uv} pip install", wheel_set.packages))
    return lines


def _with_parts_of_rocm(index: Index, wheel_set: WheelSet) -> Index:
    """Name the packages that `rocm` draws in. uv would take unnamed ones from PyPI."""
    rocm = next((text for text in index.packages if package_name(text) == "rocm"), None)
    if rocm is None:
        return index
    extras = sorted(Requirement(rocm).extras)
    has_device_wheels = any(extra.startswith("device-") for extra in extras)
    parts = []
    for extra in ["core", *extras]:
        name = f"rocm-sdk-{extra}"
        if any(named.startswith(name) for named in wheel_set.pins):
            continue
        if extra == "libraries" and not has_device_wheels:  # Then each target has its own.
            name += f"-{wheel_set.runs_as or wheel_set.target}"
        parts.append(name)
    return replace(index, packages=[*index.packages, *parts])


def _wrapped(command: str, arguments: Sequence[str]) -> str:
    """Wrap between arguments, so that a page shows all of the command without scrolling."""
    lines = [command]
    for word in map(shlex.quote, arguments):
        if len(lines[-1]) + len(word) > _WIDTH:
            lines.append("   ")
        lines[-1] += f" {word}"
    return " \\\n".join(lines)


def pip(venv: Venv, action: str, *arguments: str) -> str:
    python, words = shlex.quote(str(venv.python)), shlex.join(arguments)
    if "pip" not in venv.packages:
        return f"{uv_command()} pip {action} --python {python} {words}"
    if action == "uninstall":
        words = f"--yes {words}"
    return f"{python} -m pip {action} {words}"


def pip_reinstall(venv: Venv, requirement: str, index: Index | None = None) -> str:
    has_pip = "pip" in venv.packages
    options = ["--force-reinstall", "--no-deps"]
    if not has_pip:
        options.append("--no-cache")  # A venv's files are hard links into uv's cache.
    if index and index.find_links:
        options += ["--no-index", "--find-links", public_url(index.url)]
    elif index:
        options += ["--index-url" if has_pip else "--default-index", public_url(index.url)]
    return pip(venv, "install", *options, requirement)


def switch_venv(venv: Venv, wheel_set: WheelSet, surplus: Sequence[str]) -> list[str]:
    commands, wanted = [], []
    for text in wheel_set.packages:
        if package_name(text) in venv.packages or not is_simulator(package_name(text)):
            wanted.append(text)
    if wheel_set.index:
        file = str(venv.python.parent.parent / "wheelproof-requirements.txt")
        export = ["wheelproof", "export", wheel_set.name, "--format", "requirements"]
        if (python := venv.version.rpartition(".")[0]) != wheel_set.python:
            export += ["--python", python]
        # Only the lines with an address: the other hundred would repin the user's own packages.
        commands.append(f"{shlex.join(export)} | grep ' @ ' > {shlex.quote(file)}")
        wanted += ["-r", file]
    if surplus:
        commands.append(pip(venv, "uninstall", *surplus))
    return [*commands, pip(venv, "install", *wanted), *settings(wheel_set, linked=True)]


def settings(wheel_set: WheelSet, *, linked: bool) -> list[str]:
    """Return the commands for what a set needs besides its packages, once its venv is active.

    `linked` says that its symbolic links exist already.
    """
    lines = []
    for variable, patterns in _search_paths(wheel_set).items():
        folders = [f'"$(echo "$site"/{pattern})"' for pattern in patterns]
        lines.append(f"export {variable}={':'.join(folders)}")
    if not linked:
        for link, destination in wheel_set.symlinks.items():
            lines.append(f'ln -s -- {shlex.quote(destination)} "$site"/{shlex.quote(link)}')
    if lines:
        lines.insert(0, 'site=$(echo "$VIRTUAL_ENV"/lib/python*/site-packages)')
    lines += exports(wheel_set.env)
    return lines + [f"# Start your programs with: import {name}" for name in wheel_set.imports]


def _search_paths(wheel_set: WheelSet) -> dict[str, list[str]]:
    """Return, by variable, the shell patterns of the folders below site-packages that it needs."""
    pins = {name: version or "" for name, version in wheel_set.pins.items()}
    paths = dict(vendors().old_plugin.paths) if has_old_plugin(pins) and "rocm" in pins else {}
    if wheel_set.library_paths:
        quoted = [shlex.quote(path) for path in wheel_set.library_paths]
        paths["LD_LIBRARY_PATH"] = quoted + paths.get("LD_LIBRARY_PATH", [])
    return paths


def exports(env: Mapping[str, str]) -> list[str]:
    lines = [f"export {word}" for word in assignments(env).values()]
    return lines + [f"# {sentence}" for sentence in left_out(env)]


def assignments(env: Mapping[str, str]) -> dict[str, str]:
    words = {}
    for name, value in env.items():
        parts = value.split("<venv>")
        if can_paste(name, value) and not any(map(STAND_IN.search, parts)):
            quoted = [shlex.quote(part) if part else "" for part in parts]
            words[name] = f"{name}=" + '"$VIRTUAL_ENV"'.join(quoted)
    return words


def left_out(env: Mapping[str, str]) -> list[str]:
    """Return a sentence that names the variables which `assignments` omits, if there are any.

    It holds nothing that a shell would act on, since zsh takes a pasted comment for a command.
    """
    others = env.keys() - assignments(env).keys() - {VENV_CHANGED}
    names = sorted({name if re.fullmatch(VARIABLE, name) else "others" for name in others})
    if not names:
        return []
    return [f"Also needed, but not known to be safe to share or paste: {', '.join(names)}."]
