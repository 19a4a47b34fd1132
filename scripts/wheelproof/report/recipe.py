"""The shell commands that install a set without wheelproof."""

import re
import shlex
from collections.abc import Sequence

from wheelproof.records.model import Record
from wheelproof.sets.environment import has_old_plugin
from wheelproof.sets.model import WheelSet, package_name, pinned_version
from wheelproof.sets.project import pyproject
from wheelproof.sets.validation import VARIABLE
from wheelproof.sets.vendors import vendors

_WIDTH = 88


def install_commands(wheel_set: WheelSet, reported: Sequence[str] = ()) -> str:
    """`reported` holds the arguments of a `uv pip install` that someone has used on hardware."""
    python = shlex.quote(wheel_set.python)
    lines = [f"uv venv --python {python} jax-env", "source jax-env/bin/activate"]
    if reported:
        lines += ["# As reported:", _pip_install(reported)]
        if rest := [text for text in wheel_set.packages if text not in reported]:
            lines += ["# The rest of the set:", _pip_install(rest)]
    elif wheel_set.index:
        # No line of it can read EOF: each starts with a key, a bracket or a quoted string.
        lines += ["cat > jax-env/pyproject.toml <<'EOF'", pyproject(wheel_set) + "EOF"]
        lines.append("uv pip install -r jax-env/pyproject.toml")
    else:
        lines.append(_pip_install(wheel_set.packages))
    return "\n".join([*lines, *settings(wheel_set, linked=False)])


def _pip_install(arguments: Sequence[str]) -> str:
    """Wrapped, so that a page shows all of it without scrolling."""
    lines = ["uv pip install"]
    for word in map(shlex.quote, arguments):
        if len(lines[-1]) + len(word) > _WIDTH and not lines[-1].split()[-1].startswith("--"):
            lines.append("   ")
        lines[-1] += f" {word}"
    return " \\\n".join(lines)


def settings(wheel_set: WheelSet, *, linked: bool) -> list[str]:
    """What the set needs besides its packages, in a shell where its venv is active."""
    pins = {package_name(text): pinned_version(text) or "" for text, _ in wheel_set.requirements}
    old = vendors().old_plugin.paths if has_old_plugin(pins) and "rocm" in pins else {}
    paths = {name: list(patterns) for name, patterns in old.items()}
    if wheel_set.library_paths:
        own = [shlex.quote(path) for path in wheel_set.library_paths]
        paths["LD_LIBRARY_PATH"] = [*own, *paths.get("LD_LIBRARY_PATH", [])]
    lines = [
        f"export {name}=" + ":".join(f'"$(echo "$site"/{pattern})"' for pattern in patterns)
        for name, patterns in paths.items()
    ]
    for link, destination in () if linked else wheel_set.symlinks.items():
        lines.append(f'ln -s -- {shlex.quote(destination)} "$site"/{shlex.quote(link)}')
    if lines:
        lines.insert(0, 'site=$(echo "$VIRTUAL_ENV"/lib/python*/site-packages)')
    variables = {
        name: value for name, value in wheel_set.env.items() if re.fullmatch(VARIABLE, name)
    }
    lines += [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    modules = [module for module in wheel_set.imports if re.fullmatch(r"[\w.]+", module)]
    return [*lines, *(f"# Start your programs with: import {module}" for module in modules)]


def commands_for(record: Record) -> str | None:
    """None for an environment that already existed: nobody knows which indexes it came from."""
    if record.existing_environment or not record.set.requirements:
        return None
    return install_commands(record.set, record.source.install if record.source else ())
