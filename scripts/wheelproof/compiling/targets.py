"""The descriptions of GPUs in targets.toml, whose header explains them."""

import functools
import string
from pathlib import Path

import msgspec

from wheelproof.errors import BadInput
from wheelproof.platforms import PLATFORMS
from wheelproof.sets.model import WheelSet
from wheelproof.stages.protocol import CompileTarget

_Figures = dict[str, str | int | float]


class _Family(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    description: str
    targets: dict[str, _Figures]
    usual: _Figures = {}
    default: str | None = None


@functools.cache
def _families() -> dict[str, _Family]:
    data = Path(__file__).with_suffix(".toml").read_bytes()
    return msgspec.toml.decode(data, type=dict[str, _Family])


def figures_of(platform: str, target: str) -> _Figures:
    family = _families()[platform]
    return family.usual | family.targets[target]


def compile_target(wheel_set: WheelSet) -> CompileTarget:
    """Raises BadInput if the set cannot compile without its GPU."""
    rules = PLATFORMS[wheel_set.platform].compile.get(wheel_set.framework.name)
    if rules is None:
        raise BadInput(
            f"{wheel_set.name}: {wheel_set.framework.title} on {wheel_set.platform} cannot "
            "compile without its device",
            "Leave out --compile-only.",
        )
    family = _families()[wheel_set.platform]
    name = wheel_set.runs_as or wheel_set.target or family.default
    if name not in family.targets:
        raise BadInput(
            f"{wheel_set.name}: wheelproof has no description of {name} to compile for",
            f"Add one to compiling/targets.toml, which has {', '.join(family.targets)}.",
        )
    figures = figures_of(wheel_set.platform, name)
    description = string.Template(family.description).substitute(figures, target=name)
    return CompileTarget(name, description, rules.scanned)
