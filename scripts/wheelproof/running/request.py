"""What a command asks of the pipeline, and the environment that its source then prepares."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from wheelproof.backends import DEVICE, Backend
from wheelproof.errors import BadInput
from wheelproof.limits import BENCH_TIMEOUT, DEFAULT_PAUSE, DEFAULT_TIMEOUT
from wheelproof.records.attempts import Verdict
from wheelproof.records.model import Kind, Record
from wheelproof.records.redaction import Redactor
from wheelproof.records.store import Stored
from wheelproof.running.jobs import Job
from wheelproof.running.observer import Observer
from wheelproof.sets.environment import parameters_for
from wheelproof.sets.model import WheelSet
from wheelproof.sets.venv import Venv
from wheelproof.stages import Framework, Stage


@dataclass(frozen=True, kw_only=True)
class Options:
    timeout: float | None = None
    repeat: int = 1
    pause: float = DEFAULT_PAUSE
    """The longest wait for the GPU to recover."""
    sweep: bool = False
    retry_faults: bool = False
    budget: int | None = None
    """The most runs of a stage beyond its repeats, if the user has said."""
    until_failures: int | None = None
    """End the repeats once a stage has failed this often."""
    asked_for: Sequence[str] = ()
    """The stages that the user named. Unlike a suite's, each has to be judged and to pass."""


@dataclass(frozen=True)
class Subject:
    """A set, the venv that holds it, and the variables that its stages get."""

    wheel_set: WheelSet
    venv: Venv
    env: dict[str, str]

    def has(self, framework: Framework) -> bool:
        return framework.name in self.venv.modules or framework.is_among(self.venv.packages)

    def missing_module(self, stage: Stage) -> str | None:
        for module in stage.imports:
            if module.partition(".")[0] not in self.venv.modules:
                return module
        framework = self.wheel_set.framework
        return framework.name if stage.takes and not self.has(framework) else None

    def parameters(self, stage: Stage) -> dict[str, Any]:
        """Return the facts that the stage takes. One that the platform does not define is None."""
        return parameters_for(stage, self.wheel_set, self.venv.packages)


@dataclass(frozen=True)
class Prepared:
    record: Record
    """All that the record will say, except the stages."""
    redactor: Redactor
    subject: Subject | None
    """None if the set did not install."""
    installation: Verdict | None = None
    """None if nothing had to be installed."""


class VenvSource(ABC):
    """Where the environment under test comes from. The subclasses are in sources/."""

    @property
    @abstractmethod
    def name(self) -> str:
        """The name of the set under which its records are kept."""

    @property
    def label(self) -> str | None:
        """What the user calls this configuration, as a record would have it."""
        return None

    @abstractmethod
    def prepare(self, request: "Request", scratch: Path, observer: Observer) -> Prepared:
        """Make the environment ready. Raises CannotJudge if the machine is in the way."""

    def no_framework_error(self, what: str) -> BadInput:
        """`what` is such as "neither A nor B"."""
        return BadInput(f"{self.name} has {what}", "Add one to the packages in its session file.")

    def continuing(self, stored: Stored) -> Self:
        """Return a source of the environment that this record had. Raises BadInput if it cannot."""
        return self

    def mark_if_changed(self, record: Record, observer: Observer) -> None:  # noqa: B027
        """Mark the record if someone has changed the venv during the run."""


@dataclass(frozen=True, kw_only=True)
class Request:
    source: VenvSource
    backend: Backend = DEVICE
    jobs: Sequence[Job]
    results: Path
    """The folder below which the record goes."""
    options: Options = Options()
    tries_workarounds: bool = True
    is_benchmark: bool = False
    """Nothing starts early, and running out of memory is a result."""
    confirms_recovery: bool = False
    """Another run follows, so the GPU must answer after a fault even when no stage is left."""
    resume: bool = False
    """Finish the newest record of this source, in place of starting one."""
    machine_label: str | None = None
    """What its owner calls this machine."""
    seed: int | None = None
    """For a back end that takes one, unless the user gives another. None draws a new one."""

    def opens_device(self, job: Job) -> bool:
        return job.stage.uses_device and self.backend.uses_device

    @property
    def uses_device(self) -> bool:
        return any(map(self.opens_device, self.jobs))

    @property
    def stages(self) -> list[Stage]:
        return [job.stage for job in self.jobs if not self.backend.skip(job.stage)]

    @property
    def requirements(self) -> list[str]:
        """What the user's program needs besides the set."""
        return [text for job in self.jobs if job.program for text in job.program.requirements]

    @property
    def kind(self) -> Kind:
        return "bench" if self.is_benchmark else self.backend.kind_of_run(self.stages)

    @property
    def usual_timeout(self) -> float:
        return (BENCH_TIMEOUT if self.is_benchmark else DEFAULT_TIMEOUT) * self.backend.time_factor

    @property
    def timeout(self) -> float:
        return self.options.timeout or self.usual_timeout

    @property
    def short_timeout(self) -> float | None:
        """The time limit, if it is so far below the usual one that healthy stages may hit it."""
        return self.timeout if self.timeout < self.usual_timeout / 2 else None
