"""What every source needs to know of a venv and its variables before any stage runs."""

from pathlib import Path

from wheelproof.errors import BadInput
from wheelproof.stages import STAGES
from wheelproof.workspace import expand_home

DEFAULTS_SWITCH = "WHEELPROOF_DEFAULTS"
STAGE_MODULES = {module.partition(".")[0] for stage in STAGES.values() for module in stage.imports}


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
