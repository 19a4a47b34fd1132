"""The environment under test."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wheelproof.errors import BadInput
from wheelproof.sets.environment import parameters_for
from wheelproof.sets.model import WheelSet
from wheelproof.sets.venv import Venv, inspect_venv
from wheelproof.stages import STAGES, Framework, Stage
from wheelproof.workspace import expand_home


@dataclass(frozen=True)
class Subject:
    """A set, the venv that holds it, and the variables that its stages get."""

    wheel_set: WheelSet
    venv: Venv
    env: dict[str, str]

    def has(self, framework: Framework) -> bool:
        """Say whether this framework is installed."""
        return framework.name in self.venv.modules or framework.is_among(self.venv.packages)

    def missing_import(self, stage: Stage) -> str | None:
        """Return the first module that the stage imports and that is not installed."""
        for module in stage.imports:
            if module.partition(".")[0] not in self.venv.modules:
                return module
        return None

    def parameters(self, stage: Stage) -> dict[str, Any]:
        """Return the facts that the stage takes. One that the platform does not define is None."""
        return parameters_for(stage, self.wheel_set, self.venv.packages)


def inspect_for_stages(python: Path, env: Mapping[str, str]) -> Venv:
    """Find out what a venv holds, and which of the stages' imports are among it."""
    modules: set[str] = set()
    for stage in STAGES.values():
        modules.update(module.partition(".")[0] for module in stage.imports)
    return inspect_venv(python, env, sorted(modules))


def with_checked_menagerie(env: dict[str, str]) -> dict[str, str]:
    """Check MENAGERIE_ROOT and make it absolute: a wrong path must not count as a failure."""
    given = env.get("MENAGERIE_ROOT")
    if not given:
        return env
    root = expand_home(Path(given)).absolute()
    if not any(root.glob("robotis_op3/assets/*.stl")):
        raise BadInput(
            f"MENAGERIE_ROOT: {root} has no meshes in robotis_op3/assets",
            "Point it at a clone of mujoco_menagerie, or unset it to use stand-in meshes.",
        )
    return env | {"MENAGERIE_ROOT": str(root)}
