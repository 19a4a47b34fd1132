"""Which stages to run: from names, a suite or a script to jobs."""

import hashlib
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wheelproof.backends import Backend
from wheelproof.errors import BadInput
from wheelproof.limits import DEFAULT_TIMEOUT
from wheelproof.sets.definition import digest_of
from wheelproof.stages import COMMAND, GENERATED, SCRIPT, STAGES, SUITES, Framework, Stage
from wheelproof.stages.generated import REPRODUCER_MARK
from wheelproof.text import did_you_mean

SELECTABLE = {name: stage for name, stage in STAGES.items() if stage.suite}
"""The stages that users can name, in the order in which they run."""
PROGRAM_FACTS = ("command", "digest", "stall", "for")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)


@dataclass(frozen=True)
class UserProgram:
    argv: Sequence[str]
    text: str = ""
    """The command line of a command. Only a command's output is shown."""
    timeout: float = DEFAULT_TIMEOUT
    stall: float | None = None
    pass_after: float | None = None
    digest: str = ""
    """The start of a script's SHA-256 hash, or the keyed digest of a command line."""

    requirements: Sequence[str] = ()
    """Its own packages, for a fresh venv."""

    @property
    def facts(self) -> dict[str, object]:
        """What a record says of it. Runs can be counted together only if these are equal."""
        facts = (self.text, self.digest, self.stall, self.pass_after)
        return {name: fact for name, fact in zip(PROGRAM_FACTS, facts, strict=True) if fact}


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
    """The user's script, of which an attempt that is not ok keeps a copy."""
    program: UserProgram | None = None


def job_for(stage: Stage) -> Job:
    return Job(stage.name, stage)


def probe_job(framework: Framework) -> Job:
    return job_for(STAGES[framework.probe])


def script_job(path: Path, backend: Backend) -> Job:
    """A reproducer from `hunt` names its function and arguments, so it can be just compiled."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        raise BadInput(f"{path}: no such script, or it cannot be read", "Give a Python file.")
    path = path.absolute()
    if not backend.executes:
        source = path.read_text(encoding="utf-8-sig", errors="replace")
        if source.startswith(REPRODUCER_MARK):
            return Job(SCRIPT.name, GENERATED, {"source": source, "calls": 0}, script=path)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()[:12]
    # It runs where the user is, or its relative paths would fail for no fault of the wheels.
    program = UserProgram(["python", str(path)], digest=digest)
    return Job(SCRIPT.name, SCRIPT, cwd=Path.cwd(), script=path, program=program)


def command_job(line: str) -> Job:
    try:
        argv = shlex.split(line)
    except ValueError as error:
        raise BadInput(f"--command: {str(error).lower()}", "Quote it as for a shell.") from None
    if not argv:
        raise BadInput("--command: it is empty", 'Give one, such as "python train.py --seed 1".')
    if re.match(r"\w+=", argv[0]):
        problem = f"--command: only a shell would take {argv[0].partition('=')[0]}= as a variable"
        raise BadInput(problem, "Put `env` in front of it.")
    if operator := re.search("[|&;<>]+", _QUOTED.sub("", line)):
        problem = f"--command: it runs without a shell, which {operator[0]} needs"
        raise BadInput(problem, "If you need a shell, give \"sh -c '...'\".")
    text = shlex.join(argv)
    program = UserProgram(argv, text, digest=digest_of(text))
    return Job(COMMAND.name, COMMAND, cwd=Path.cwd(), program=program)


def named_jobs(names: Sequence[str]) -> list[Job]:
    wanted = " ".join(names).replace(",", " ").lower().split()
    for name in wanted:
        if name not in SELECTABLE:
            usual = [known for known, stage in SELECTABLE.items() if not stage.role.is_defect]
            otherwise = f"The stages are {', '.join(usual)}, and those of --suite defects."
            remedy = did_you_mean(name, SELECTABLE, otherwise)
            raise BadInput(f"no stage is called '{name}'", remedy)
    return [job_for(stage) for name, stage in SELECTABLE.items() if name in wanted]


def suite_jobs(suite: str, framework: Framework) -> list[Job]:
    names = set()
    for stage in SELECTABLE.values():
        if stage.suite in SUITES[suite] and (stage in framework.stages or not stage.imports):
            names.update([stage.name, *stage.needs])
    if not names:
        problem = f"the suite {suite} has no stage for {framework.title}"
        raise BadInput(problem, "Choose another --suite.")
    return [job_for(stage) for name, stage in SELECTABLE.items() if name in names]
