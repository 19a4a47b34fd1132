"""What to run, on what, and how."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wheelproof.errors import BadInput
from wheelproof.sets.model import WheelSet
from wheelproof.sets.venv import Venv
from wheelproof.stages import STAGES, SUITES, Stage
from wheelproof.text import did_you_mean

SELECTABLE = {name: stage for name, stage in STAGES.items() if stage.suite}
MODULES = sorted({module.partition(".")[0] for s in STAGES.values() for module in s.imports})


@dataclass(frozen=True)
class Job:
    """A stage with its arguments."""

    name: str
    stage: Stage
    params: dict[str, Any] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    platform: str | None = None
    prelude: str = ""
    cwd: Path | None = None


@dataclass(frozen=True)
class Options:
    timeout: float = 600
    repeat: int = 1
    pause: float = 60
    """The longest wait for the GPU to recover."""
    sweep: bool = False
    retry_faults: bool = False
    workarounds: bool = True
    measuring: bool = False
    """A benchmark: nothing starts early, and running out of memory is a result."""
    confirm_recovery: bool = False
    """Probe the GPU after a fault even when no stage is left."""


@dataclass(frozen=True)
class Subject:
    """The environment under test."""

    wheel_set: WheelSet
    venv: Venv
    env: dict[str, str]


def job(name: str) -> Job:
    return Job(name, STAGES[name])


def probe_job(wheel_set: WheelSet) -> Job:
    """The least that shows whether the device answers."""
    return job("probe" if wheel_set.runtime == "jax" else "ort_provider")


def script_job(path: Path) -> Job:
    if not (path.is_file() and os.access(path, os.R_OK)):
        raise BadInput(
            f"{path}: no such script, or it cannot be read", "Give a Python file's path."
        )
    # It runs where the user is, or its relative paths would fail for no fault of the wheels.
    return Job("script", STAGES["script"], {"path": str(path.absolute())}, cwd=Path.cwd())


def named_jobs(names: Sequence[str]) -> list[Job]:
    """The named stages, once each, in the suite's order."""
    wanted = [word.lower() for name in names for word in name.replace(",", " ").split()]
    for name in wanted:
        if name not in SELECTABLE:
            remedy = did_you_mean(name, SELECTABLE, f"The stages are {', '.join(SELECTABLE)}.")
            raise BadInput(f"no stage is called '{name}'", remedy)
    return [job(name) for name in SELECTABLE if name in wanted]


def suite_jobs(suite: str, runtime: str) -> list[Job]:
    included = SUITES[: SUITES.index(suite) + 1]
    return [
        job(name)
        for name, stage in STAGES.items()
        if stage.suite in included and (runtime in stage.imports or not stage.imports)
    ]


def checked_menagerie(env: dict[str, str]) -> dict[str, str]:
    """Make the path absolute, as stages run elsewhere. A wrong one must not count as a failure."""
    if not (given := env.get("MENAGERIE_ROOT")):
        return env
    root = Path(given).expanduser().absolute()
    if not any(root.glob("robotis_op3/assets/*.stl")):
        raise BadInput(
            f"MENAGERIE_ROOT: {root} has no meshes in robotis_op3/assets",
            "Point it at a clone of mujoco_menagerie, or unset it to use stand-in meshes.",
        )
    return env | {"MENAGERIE_ROOT": str(root)}
