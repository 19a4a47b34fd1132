"""What each source finds out about a venv and its variables before any stage runs."""

from collections.abc import Mapping
from pathlib import Path

from wheelproof.errors import BadInput
from wheelproof.sets.venv import Venv, inspect_venv
from wheelproof.stages import STAGES
from wheelproof.workspace import expand_home

DEFAULTS_SWITCH = "WHEELPROOF_DEFAULTS"


def modules_of_stages() -> set[str]:
    return {module.partition(".")[0] for stage in STAGES.values() for module in stage.imports}


def inspect_for_stages(python: Path, env: Mapping[str, str]) -> Venv:
    """Find out what a venv holds, and which of the stages' imports are among it."""
    return inspect_venv(python, env, sorted(modules_of_stages()))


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
