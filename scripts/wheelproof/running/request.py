"""What a command asks of the pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

from wheelproof.backends import DEVICE, Backend
from wheelproof.errors import BadInput
from wheelproof.guard import Outcome
from wheelproof.limits import BENCH_TIMEOUT, DEFAULT_PAUSE, DEFAULT_TIMEOUT
from wheelproof.records.model import Kind, Record
from wheelproof.records.redaction import Redactor
from wheelproof.records.store import Stored
from wheelproof.running.observer import Observer
from wheelproof.running.plan import Job
from wheelproof.running.subject import Subject
from wheelproof.stages import Stage
from wheelproof.verdict import Verdict


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the user's flags say about how to run the stages."""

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
class Installation:
    """How building a venv went."""

    verdict: Verdict
    outcome: Outcome


@dataclass(frozen=True)
class Prepared:
    """An environment that is ready for its stages, or that failed to install."""

    record: Record
    """All that the record will say, except the stages."""
    redactor: Redactor
    subject: Subject | None
    """None if the set did not install."""
    installation: Installation | None = None


class VenvSource(Protocol):
    """Where the environment under test comes from."""

    @property
    def name(self) -> str:
        """The name of the set under which its records are kept."""

    @property
    def label(self) -> str | None:
        """What the user calls this configuration, as a record would have it."""

    def lacks(self, what: str) -> BadInput:
        """Return the error for an environment that has `what`, such as "neither A nor B"."""

    def continuing(self, stored: Stored) -> Self:
        """Return a source of the environment that this record had. Raises BadInput if it cannot."""

    def prepare(self, request: "Request", scratch: Path, observer: Observer) -> Prepared:
        """Make the environment ready. Raises CannotJudge if the machine is in the way."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """One run."""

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

    def opens_device(self, job: Job) -> bool:
        """Say whether this job opens the device."""
        return job.stage.uses_device and self.backend.uses_device

    @property
    def uses_device(self) -> bool:
        """Whether any job opens the device."""
        return any(map(self.opens_device, self.jobs))

    @property
    def stages(self) -> list[Stage]:
        """Those of the jobs that the back end can judge."""
        return [job.stage for job in self.jobs if not self.backend.skip(job.stage)]

    @property
    def kind(self) -> Kind:
        """The kind of evidence that it asks for."""
        return "bench" if self.is_benchmark else self.backend.kind_of_run(self.stages)

    @property
    def usual_timeout(self) -> float:
        """The time limit for a stage, unless the user gives one."""
        return (BENCH_TIMEOUT if self.is_benchmark else DEFAULT_TIMEOUT) * self.backend.time_factor

    @property
    def timeout(self) -> float:
        """The time limit for a stage."""
        return self.options.timeout or self.usual_timeout

    @property
    def short_timeout(self) -> float | None:
        """The time limit, if it is so far below the usual one that healthy stages may hit it."""
        return self.timeout if self.timeout < self.usual_timeout / 2 else None
