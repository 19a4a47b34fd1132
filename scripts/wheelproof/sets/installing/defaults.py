"""The file that makes a venv work as it is. Its text is in defaults.py.jinja."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from wheelproof.diagnosis import BRAX_SHIM, catalogue
from wheelproof.files import write_atomically
from wheelproof.platforms import PLATFORMS
from wheelproof.sets import environment
from wheelproof.sets.installing.commands import assignments
from wheelproof.sets.model import WheelSet
from wheelproof.sets.vendors import vendors
from wheelproof.sets.venv import Venv, site_packages_of

MODULE = "wheelproof_defaults"

# Python runs only the first sitecustomize on its path, so this one hands over to any other.
_SITECUSTOMIZE = """\
import os, sys
import {module}
sys.path.remove(os.path.dirname(__file__))
del sys.modules["sitecustomize"]
import sitecustomize
"""


@dataclass(frozen=True, kw_only=True)
class Defaults:
    """What the file applies, besides the mends for Brax and Playground."""

    variables: dict[str, str] = field(default_factory=dict)
    library_paths: list[str] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)
    """Modules to import just before the framework."""
    framework: str = ""
    gpu_runs_warp: bool = False
    site_paths: dict[str, list[str]] = field(default_factory=dict)
    """By variable, patterns of folders below site-packages, which the file looks up as it runs."""
    symlinks: dict[str, str] = field(default_factory=dict)
    """Links below site-packages, which the file makes, since a wheel can hold none."""

    @property
    def has_library_paths(self) -> bool:
        return bool(self.library_paths) or "LD_LIBRARY_PATH" in self.site_paths

    @property
    def needs_restart(self) -> bool:
        """The loader and Python read their variables only when a process starts."""
        is_read_at_start = any(name.startswith(("LD_", "PYTHON")) for name in self.variables)
        return is_read_at_start or self.has_library_paths

    def text(self, written_by: str) -> str:
        templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parent),
            trim_blocks=True,
            keep_trailing_newline=True,
            undefined=jinja2.StrictUndefined,
        )
        templates.filters["literal"] = _literal
        shim = catalogue().workarounds[BRAX_SHIM].python.strip()
        template = templates.get_template("defaults.py.jinja")
        return template.render(defaults=self, written_by=written_by, brax_shim=shim)

    def in_words(self, packages: Mapping[str, str]) -> list[str]:
        changes = [f"{name}={value}" for name, value in self.variables.items()]
        changes += [f"LD_LIBRARY_PATH gains {folder}" for folder in self.library_paths]
        for name, patterns in self.site_paths.items():
            changes.append(f"{name} gets {', '.join(patterns)}, below site-packages")
        changes += [f"{link} is made a link to {file}" for link, file in self.symlinks.items()]
        changes += [f"{module} is imported before {self.framework}" for module in self.imports]
        if "brax" in packages:
            changes.append("Brax gets jax.device_put_replicated back, if JAX lacks it (the shim)")
        if "playground" in packages:
            when = "unless MJX can load Warp" if self.gpu_runs_warp else "since Warp needs CUDA"
            changes.append(f'Playground defaults to impl="jax", {when}')
            changes.append("Playground takes its robots from MENAGERIE_ROOT, if that is set")
        return changes


def _literal(text: str) -> str:
    """Return a Python expression. `<venv>` stands for the venv that the file finds itself in."""
    if "<venv>" not in text:
        return ascii(text)
    return f'{text!a}.replace("<venv>", os.path.normpath(__file__ + "/../../../.."))'


def defaults_for(wheel_set: WheelSet, venv: Venv, menagerie: str | None, is_apu: bool) -> Defaults:
    variables = dict(wheel_set.env)
    if is_apu:  # Its memory is the system's, which JAX would take.
        variables = environment.DEFAULTS | variables
    if menagerie:
        variables["MENAGERIE_ROOT"] = menagerie
    variables = environment.with_library_paths(variables, venv, wheel_set.library_paths)
    folders = variables.pop("LD_LIBRARY_PATH", "").split(":")
    return Defaults(
        variables=variables,
        library_paths=[folder for folder in folders if folder],
        imports=wheel_set.imports,
        framework=wheel_set.framework.name,
        gpu_runs_warp=PLATFORMS[wheel_set.platform].runs_warp,
    )


def portable_defaults(wheel_set: WheelSet, versions: Mapping[str, str], is_apu: bool) -> Defaults:
    """Return the defaults for a venv on any machine, with only the variables fit to be shared."""
    variables = {name: wheel_set.env[name] for name in assignments(wheel_set.env)}
    folders = variables.pop("LD_LIBRARY_PATH", "").split(":")
    needs_paths = environment.has_old_plugin(versions) and "rocm-sdk-core" in versions
    paths = dict(vendors().old_plugin.paths) if needs_paths else {}
    if wheel_set.library_paths:
        paths["LD_LIBRARY_PATH"] = wheel_set.library_paths + paths.get("LD_LIBRARY_PATH", [])
    return Defaults(
        variables=environment.DEFAULTS | variables if is_apu else variables,
        library_paths=[folder for folder in folders if folder],
        imports=wheel_set.imports,
        framework=wheel_set.framework.name,
        gpu_runs_warp=PLATFORMS[wheel_set.platform].runs_warp,
        site_paths=paths,
        symlinks=wheel_set.symlinks,
    )


def file_in(venv: Path) -> Path:
    return site_packages_of(venv) / f"{MODULE}.py"


def write_into_venv(defaults: Defaults, venv: Path, set_name: str) -> Path:
    path = file_in(venv)
    write_atomically(path, defaults.text(f"wheelproof install {set_name}"))
    write_atomically(path.with_suffix(".pth"), f"import {MODULE}\n")
    return path


def write_for_python_path(defaults: Defaults, cache: Path) -> Path:
    text = defaults.text("rocm-run")
    module = f"{MODULE}_of_rocm_run"  # It must not hide the file of another venv.
    folder = cache / hashlib.sha256(f"{text}{_SITECUSTOMIZE}".encode()).hexdigest()[:12]
    if not (folder / "sitecustomize.py").exists():
        write_atomically(folder / f"{module}.py", text)
        write_atomically(folder / "sitecustomize.py", _SITECUSTOMIZE.format(module=module))
    return folder
