"""Test a wheel set: check the machine, build a fresh venv, run the jobs, keep the record."""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from wheelproof.errors import CannotJudge
from wheelproof.guard import Outcome
from wheelproof.host.fitness import VENDORS, Choice, choose_gpu
from wheelproof.host.model import Host, gibibytes
from wheelproof.host.probe import probe_host
from wheelproof.platforms import PLATFORMS
from wheelproof.records.model import Kind, Record, skipped
from wheelproof.records.redaction import Redactor
from wheelproof.records.store import Stored, record_path
from wheelproof.running.journal import Journal, new_record
from wheelproof.running.plan import MODULES, Job, Options, Subject, checked_menagerie
from wheelproof.running.progress import Progress
from wheelproof.running.suite import Suite
from wheelproof.running.verdict import Verdict
from wheelproof.sets import environment, nightly
from wheelproof.sets.install import Installer, InstallFailed
from wheelproof.sets.model import Package, WheelSet
from wheelproof.sets.pythons import find_python
from wheelproof.sets.venv import inspect_venv
from wheelproof.workspace import cache_folder

LEAST_DISK = 1 << 30


@dataclass(frozen=True)
class Session:
    wheel_set: WheelSet
    jobs: Sequence[Job]
    results: Path
    options: Options = field(default_factory=Options)
    variant: str | None = None
    """How this differs from the session file, in words."""
    packages: list[Package] | None = None
    """Install exactly these, in place of resolving."""
    resumed: Stored | None = None

    @property
    def kind(self) -> Kind:
        if self.options.measuring:
            return "bench"
        return "run" if any(job.stage.uses_device for job in self.jobs) else "link-only"


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder for one run. Those of runs that were killed go first, as a venv is gigabytes."""
    parent = cache_folder("runs")
    for old in parent.glob("[0-9]*-*"):
        # The age allows for a run in another container, whose process we cannot see.
        with contextlib.suppress(OSError, ValueError):
            orphaned = not psutil.pid_exists(int(old.name.partition("-")[0]))
            if orphaned and time.time() - old.stat().st_mtime > 24 * 3600:
                shutil.rmtree(old)
    prefix = f"{os.getpid()}-"
    with tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True) as name:
        yield Path(name)


def run_session(session: Session, progress: Progress) -> Stored:
    host = probe_host()
    inherited = environment.without_interference(os.environ)
    env = checked_menagerie(inherited | session.wheel_set.env)
    choice = _admit(session, host, env)
    if dropped := environment.interfering(os.environ):
        progress.say_once(
            f"Ignoring {', '.join(dropped)} from your environment; --env K=V passes one."
        )
    with scratch_folder() as scratch:
        venv = scratch / "venv"
        record = session.resumed.record if session.resumed else _new_record(session, host, choice)
        path = session.resumed.path if session.resumed else record_path(session.results, record)
        journal = Journal(path, record, Redactor({venv: "<venv>", scratch: "<scratch>"}, env))
        wheel_set = _install(session, journal, venv, progress)
        if wheel_set is None:
            return journal.save()
        subject = _subject(wheel_set, venv, env | choice.env)
        record.python, record.environment = subject.venv.version, environment.relevant(subject.env)
        return Suite(subject, session.options, journal, progress, scratch).run(session.jobs)


def _admit(session: Session, host: Host, env: dict[str, str]) -> Choice:
    """All that can be checked before downloading gigabytes."""
    wheel_set = session.wheel_set
    choice = Choice()
    if session.kind != "link-only":
        try:
            choice = choose_gpu(host, wheel_set.platform, wheel_set.target, env)
        except CannotJudge as error:
            offer = " --no-gpu checks that the set installs and links." * (
                wheel_set.platform in ("rocm", "cuda")
            )
            raise CannotJudge(error.problem, error.remedy + offer) from None
    system = "Darwin" if VENDORS.get(wheel_set.platform) == "apple" else "Linux"
    if wheel_set.platform != "cpu" and host.system != system:
        raise CannotJudge(
            f"the wheels of {wheel_set.name} are for {system.replace('Darwin', 'macOS')}",
            f"`wheelproof sets --resolve {wheel_set.name}` checks them from any system.",
        )
    if wheel_set.system_rocm and host.system_rocm is None:
        raise CannotJudge(
            f"{wheel_set.name} uses the system's ROCm, and there is none in /opt/rocm",
            "Install ROCm, or test a set that brings its own: `wheelproof sets` lists them.",
        )
    if (free := shutil.disk_usage(cache_folder("runs")).free) < LEAST_DISK:
        raise CannotJudge(
            f"only {gibibytes(free)} is free in {cache_folder('runs')}",
            "Free some space, or point XDG_CACHE_HOME at a larger disk.",
        )
    return choice


def _new_record(session: Session, host: Host, choice: Choice) -> Record:
    stages = ["install", *(job.name for job in session.jobs)]
    return new_record(
        stages,
        kind=session.kind,
        set=session.wheel_set,
        variant=session.variant,
        host=host,
        gpu=choice.gpu,
    )


def build_venv(
    wheel_set: WheelSet,
    venv: Path,
    progress: Progress,
    packages: list[Package] | None = None,
    *,
    compile: bool = True,
) -> tuple[WheelSet, list[Package]]:
    """Return the set as it was resolved, and its packages. Raises InstallFailed or CannotJudge."""
    with progress.running("install") as tick:
        installer = Installer(["--python", find_python(wheel_set.python)], tick)
        if packages is None:
            wheel_set, packages = installer.resolve(wheel_set)
        installer.build(wheel_set, packages, venv, compile)
    return wheel_set, packages


def _install(session: Session, journal: Journal, venv: Path, progress: Progress) -> WheelSet | None:
    """Nothing is on disk until this ends: a download that breaks off is no evidence."""
    record, wheel_set = journal.record, session.wheel_set
    started = time.monotonic()
    if wheel_set.nightly and not session.resumed:
        day, wheel_set = nightly.newest(wheel_set)
        record.variant = ", ".join(filter(None, [f"nightly of {day}", record.variant]))
        progress.say(f"The newest nightly with all its wheels is that of {day}.")
    verdict, log = Verdict("ok"), ""
    try:
        compile = session.kind != "link-only"
        wheel_set, packages = build_venv(
            wheel_set, venv, progress, session.packages, compile=compile
        )
        record.packages = packages
    except InstallFailed as failure:
        if session.packages is not None:
            remedy = "The indexes have changed since. Start a new run of the set."
            raise CannotJudge(
                f"the recorded packages no longer install: {failure}", remedy
            ) from None
        verdict, log = Verdict("fail", failure.finding, str(failure)), failure.log
        for job in session.jobs:
            journal.put(skipped(job.name, "prerequisite", "needs install"))
    if not session.resumed:
        record.set = wheel_set
        journal.begin("install")
        outcome = Outcome(log, time.monotonic() - started, int(verdict.status != "ok"))
        journal.end("install", verdict, outcome)
        progress.finished(journal.stage("install"))
    return wheel_set if verdict.status == "ok" else None


def _subject(wheel_set: WheelSet, folder: Path, given: dict[str, str]) -> Subject:
    env = environment.DEFAULTS | {"JAX_PLATFORMS": PLATFORMS[wheel_set.platform].jax_platforms}
    env |= given | {"VIRTUAL_ENV": str(folder)}
    env["PATH"] = os.pathsep.join([str(folder / "bin"), env.get("PATH", os.defpath)])
    venv = inspect_venv(folder / "bin/python", env, MODULES)
    return Subject(
        wheel_set, venv, environment.with_library_paths(env, venv, wheel_set.library_paths)
    )
