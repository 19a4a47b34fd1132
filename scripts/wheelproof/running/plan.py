"""Which stages to run: from names, a suite or a script to jobs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wheelproof.errors import BadInput
from wheelproof.stages import GENERATED, SCRIPT, STAGES, SUITES, Framework, Stage
from wheelproof.stages.generated import REPRODUCER_MARK
from wheelproof.text import did_you_mean

SELECTABLE = {name: stage for name, stage in STAGES.items() if stage.suite}
"""The stages that users can name, in the order in which they run."""


@dataclass(frozen=True)
class Job:
    """A stage with its arguments. A benchmark makes several jobs of one stage."""

    name: str
    stage: Stage
    params: dict[str, Any] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    platform: str | None = None
    """Where to run, if not on the set's platform."""
    prelude: str = ""
    """Python to run just before the stage."""
    cwd: Path | None = None
    """Where to start, if not in a scratch folder."""
    script: Path | None = None
    """The user's program, of which an attempt that is not ok keeps a copy."""


def job_for(stage: Stage) -> Job:
    """Return the job that runs a stage as it is."""
    return Job(stage.name, stage)


def probe_job(framework: Framework) -> Job:
    """Return the smallest job that shows whether the device answers."""
    return job_for(STAGES[framework.probe])


def script_job(path: Path, *, compile_only: bool = False) -> Job:
    """Return the job that runs the user's program.

    A reproducer from `hunt` names its function and arguments, so it can also be just compiled.
    """
    if not (path.is_file() and os.access(path, os.R_OK)):
        raise BadInput(
            f"{path}: no such script, or it cannot be read", "Give a Python file's path."
        )
    path = path.absolute()
    if compile_only:
        source = path.read_text(encoding="utf-8", errors="replace")
        if source.startswith(REPRODUCER_MARK):
            return Job(SCRIPT.name, GENERATED, {"source": source, "calls": 0}, script=path)
    # It runs where the user is, or its relative paths would fail for no fault of the wheels.
    return Job(SCRIPT.name, SCRIPT, {"path": str(path)}, cwd=Path.cwd(), script=path)


def named_jobs(names: Sequence[str]) -> list[Job]:
    """Return jobs for the named stages, once each, in the suite's order."""
    wanted = " ".join(names).replace(",", " ").lower().split()
    for name in wanted:
        if name not in SELECTABLE:
            usual = [known for known, stage in SELECTABLE.items() if not stage.role.is_defect]
            otherwise = f"The stages are {', '.join(usual)}, and those of --suite defects."
            remedy = did_you_mean(name, SELECTABLE, otherwise)
            raise BadInput(f"no stage is called '{name}'", remedy)
    return [job_for(stage) for name, stage in SELECTABLE.items() if name in wanted]


def suite_jobs(suite: str, framework: Framework) -> list[Job]:
    """Return jobs for a suite's stages that test this framework, or that need none."""
    names = set()
    for stage in SELECTABLE.values():
        if stage.suite in SUITES[suite] and (stage in framework.stages or not stage.imports):
            names.update([stage.name, *stage.needs])
    if not names:
        problem = f"the suite {suite} has no stage for {framework.title}"
        raise BadInput(problem, "Choose another --suite.")
    return [job_for(stage) for name, stage in SELECTABLE.items() if name in names]
