"""The variables and the parameters that a set's programs get, in a session or outside one."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from wheelproof.platforms import PLATFORMS
from wheelproof.sets.model import WheelSet
from wheelproof.sets.variables import interferes, is_harmless, is_recorded
from wheelproof.sets.vendors import is_up_to, vendors
from wheelproof.sets.venv import Venv
from wheelproof.stages import Stage

# The GPU is often shared with a resident model.
DEFAULTS = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


def interfering(env: Mapping[str, str]) -> list[str]:
    return sorted(filter(interferes, env))


def without_interference(env: Mapping[str, str]) -> dict[str, str]:
    return {name: env[name] for name in env if not (interferes(name) or is_harmless(name))}


def relevant(env: Mapping[str, str]) -> dict[str, str]:
    return {name: env[name] for name in sorted(env) if is_recorded(name)}


def compile_caches(folder: Path) -> dict[str, str]:
    caches = {name: folder / name.lower() for name in vendors().caches}
    for path in caches.values():
        path.mkdir(parents=True, exist_ok=True)
    return {name: str(path) for name, path in caches.items()}


def has_old_plugin(packages: Mapping[str, str]) -> bool:
    old = vendors().old_plugin
    return any(
        re.fullmatch(old.name, name) and is_up_to(version, old.up_to)
        for name, version in packages.items()
    )


def with_library_paths(
    env: Mapping[str, str], venv: Venv, library_paths: Iterable[str] = ()
) -> dict[str, str]:
    """Add the paths that an old plugin needs to find ROCm's wheels, and those that a set names."""
    patterns = dict(vendors().old_plugin.paths) if has_old_plugin(venv.packages) else {}
    loader = [*library_paths, *patterns.pop("LD_LIBRARY_PATH", [])]
    found = {name: str(hits[0]) for name, paths in patterns.items() if (hits := venv.glob(*paths))}
    return with_loader_folders({**found, **env}, venv.glob(*loader))


def with_loader_folders(env: Mapping[str, str], folders: Sequence[Path]) -> dict[str, str]:
    if not folders:
        return dict(env)
    inherited = filter(None, [env.get("LD_LIBRARY_PATH")])
    return {**env, "LD_LIBRARY_PATH": os.pathsep.join([*map(str, folders), *inherited])}


def parameters_for(
    stage: Stage, wheel_set: WheelSet, packages: Mapping[str, str]
) -> dict[str, Any]:
    platform = PLATFORMS[wheel_set.platform]
    rules = platform.link.get(wheel_set.framework.name)
    if rules:
        rules = dataclasses.replace(rules, imports=[*wheel_set.imports, *rules.imports])
    known = {
        "packages": dict(packages),
        "rules": dataclasses.asdict(rules) if rules else None,
        "provider": platform.onnx_provider,
    }
    return {name: known[name] for name in stage.takes}
