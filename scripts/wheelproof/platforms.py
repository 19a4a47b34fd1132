"""The platforms, read from platforms.toml, whose header explains each key; and their targets.

The noxfile and tasks.py import this, so it uses the standard library alone.
"""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
"""The variable that makes ROCm take a GPU for another target."""


@dataclass(frozen=True, kw_only=True)
class LinkRules:
    """What the link stage checks, for one framework on one platform."""

    plugin: list[str] = field(default_factory=list)
    absent: str = "plugin-missing"
    imports: list[str] = field(default_factory=list)
    binaries: list[str] = field(default_factory=list)
    has_kernels: bool = False
    opens: dict[str, list[str]] = field(default_factory=dict)
    search: list[str] = field(default_factory=list)
    libraries: str = ""
    own: list[str] = field(default_factory=list)
    foreign: str = "missing-library"


@dataclass(frozen=True, kw_only=True)
class CompileRules:
    """How one framework compiles for one platform with no device."""

    unneeded: str
    stand_ins: bool = False
    scanned: bool = False
    env: dict[str, str] = field(default_factory=dict)
    unset: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Platform:
    """One way to compute: the CPU, or one vendor's GPUs through one runtime."""

    name: str
    title: str
    default_target: str
    jax_platforms: str
    vendor: str | None = None
    system: str | None = None
    resolves_for: str = "x86_64-manylinux_2_39"
    target: str | None = None
    selectors: list[list[str]] = field(default_factory=list)
    device_files: str = "the GPU"
    access_fix: str = "Join the group that owns its device file."
    driver_file: str | None = None
    driver_test: str | None = None
    hidden_under_wsl: bool = False
    takes_gpu_flags: bool = False
    runs_warp: bool = False
    container_flags: str | None = None
    least_driver: dict[str, int] = field(default_factory=dict)
    onnx_provider: str | None = None
    link: dict[str, LinkRules] = field(default_factory=dict)
    compile: dict[str, CompileRules] = field(default_factory=dict)

    def runs_on(self, vendor: str) -> bool:
        return self.vendor is not None and self.vendor.lower() == vendor.lower()

    def has_target(self, target: str) -> bool:
        return self.target is not None and re.fullmatch(self.target, target) is not None


def _platform(name: str, table: dict[str, Any]) -> Platform:
    link = {framework: LinkRules(**rules) for framework, rules in table.pop("link", {}).items()}
    compile = {name: CompileRules(**rules) for name, rules in table.pop("compile", {}).items()}
    table.setdefault("default_target", name)
    return Platform(name=name, link=link, compile=compile, **table)


_TABLES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
PLATFORMS = {name: _platform(name, table) for name, table in _TABLES.items()}
CPU = PLATFORMS["cpu"]


def platform_for_vendor(vendor: str) -> Platform:
    return next(platform for platform in PLATFORMS.values() if platform.runs_on(vendor))


def platform_for_target(target: str) -> Platform | None:
    for platform in PLATFORMS.values():
        if target == platform.default_target or platform.has_target(target):
            return platform
    return None


def override_for(target: str) -> str | None:
    """Return the value that makes ROCm report `target`: 11.0.0 for gfx1100, 9.0.10 for gfx90a."""
    match = re.fullmatch(r"gfx(\d{1,2})([0-9a-f])([0-9a-f])", target)
    if match is None:
        return None
    return f"{int(match[1])}.{int(match[2], 16)}.{int(match[3], 16)}"


def target_under(env: Mapping[str, str], target: str | None) -> str | None:
    """Return what ROCm takes a GPU for under these variables, or None if that is not known."""
    if any(name.startswith(f"{OVERRIDE}_") for name in env):  # Each is for one node of a machine.
        return None
    if not env.get(OVERRIDE):
        return target
    match = re.fullmatch(r"(\d{1,2})\.(\d{1,2})\.(\d{1,2})", env[OVERRIDE])
    return match and f"gfx{int(match[1])}{int(match[2]):x}{int(match[3]):x}"
