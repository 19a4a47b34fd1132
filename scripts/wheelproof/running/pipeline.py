"""The one way in which a run happens, for run, jaxcheck, replay, bench and bisect alike."""

import contextlib
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from wheelproof.backends import Backend
from wheelproof.diagnosis import CauseId, finding
from wheelproof.errors import CannotJudge, Interrupted
from wheelproof.host.gpu_lock import gpu_lock, gpus_opened
from wheelproof.host.obstacles import Obstacle
from wheelproof.platforms import PLATFORMS
from wheelproof.records import live, store, withheld
from wheelproof.records.model import PREREQUISITE, Record
from wheelproof.records.store import Stored
from wheelproof.running import resume
from wheelproof.running.history import History, ended_attempt
from wheelproof.running.launcher import GuardedLauncher, Launcher
from wheelproof.running.machine import Machine, ThisMachine
from wheelproof.running.observer import Observer
from wheelproof.running.recorder import Recorder
from wheelproof.running.request import Installation, Prepared, Request
from wheelproof.running.runner import Runner
from wheelproof.running.scratch import scratch_folder
from wheelproof.running.subject import Subject
from wheelproof.running.venv_watch import VenvWatch
from wheelproof.stages import FRAMEWORKS, INSTALL
from wheelproof.verdict import Skip
from wheelproof.workspace import state_path


@dataclass(frozen=True)
class RunResult:
    """How a run ended."""

    stored: Stored
    """If it tested nothing, it is not on disk."""
    obstacle: Obstacle | None = None
    """What on the machine stopped it. The stages that had finished by then are in the record."""
    is_saved: bool = True
    """False if the disk would not take the record's last state."""


def run(
    request: Request,
    observer: Observer,
    *,
    make_launcher: Callable[[Subject, Backend, Path], Launcher] = GuardedLauncher,
    make_machine: Callable[[Subject, Backend, Path], Machine] = ThisMachine,
) -> RunResult:
    """Carry out a request. Raises CannotJudge if the machine let no stage finish."""
    live.settle_dead_runs(request.results)
    earlier = None
    if request.resume:
        earlier, request = resume.continuation(request)
    with contextlib.ExitStack() as stack:
        # A record that exists is claimed before the long install, so that nobody else takes it.
        marker = None
        if earlier:
            marker = stack.enter_context(live.Marker(*earlier))
            resume.require_unchanged(earlier)
        scratch = stack.enter_context(scratch_folder())
        prepared = request.source.prepare(request, scratch, observer)
        if prepared.subject:
            _require_a_framework(prepared.subject, request)
        path, blank, history = _starting_point(request, prepared, earlier)
        if request.machine_label:
            blank = replace(blank, machine_label=request.machine_label)
        marker = marker or stack.enter_context(live.Marker(path, blank))
        recorder = Recorder(path, blank, prepared.redactor, request, marker)
        if prepared.installation and not earlier:
            history = _record_installation(prepared.installation, history, recorder, observer)
        if prepared.subject is None:
            return RunResult(recorder.save(history), recorder.obstacle, recorder.is_saved)
        runner = Runner(
            request,
            prepared.subject,
            history,
            blank=blank,
            launcher=make_launcher(prepared.subject, request.backend, scratch),
            machine=make_machine(prepared.subject, request.backend, scratch),
            recorder=recorder,
            observer=observer,
            after_process=VenvWatch(request.source, blank, earlier, observer).look,
        )
        return _run_stages(runner, request, prepared.subject, recorder, observer)


def _require_a_framework(subject: Subject, request: Request) -> None:
    """Raise BadInput if the stages need a framework, and the environment has none."""
    needs_one = any(job.stage.imports for job in request.jobs)
    if needs_one and not any(subject.has(framework) for framework in FRAMEWORKS):
        titles = " nor ".join(framework.title for framework in FRAMEWORKS)
        raise request.source.lacks(f"neither {titles}")


def _starting_point(
    request: Request, prepared: Prepared, earlier: Stored | None
) -> tuple[Path, Record, History]:
    """Return the record's path, all that it says but the stages, and the history so far."""
    asked_for = list(request.options.asked_for)
    if earlier:
        resume.require_same_conditions(earlier, prepared.redactor.record(prepared.record))
        asked_for = list(dict.fromkeys([*earlier.record.asked_for, *asked_for]))
        blank = replace(earlier.record, short_timeout=request.short_timeout, asked_for=asked_for)
        return earlier.path, blank, History.of(earlier.record.stages)
    names = [job.name for job in request.jobs]
    if prepared.installation:
        names.insert(0, INSTALL)
    blank = replace(prepared.record, short_timeout=request.short_timeout, asked_for=asked_for)
    withheld.keep(blank)
    return store.record_path(request.results, blank), blank, History(tuple(names))


def _record_installation(
    installation: Installation, history: History, recorder: Recorder, observer: Observer
) -> History:
    verdict, outcome = installation.verdict, installation.outcome
    log = None
    if verdict.status != "ok":
        log = recorder.save_log(INSTALL, 1, outcome)
        history = history.with_skip(history.names, Skip(PREREQUISITE, f"needs {INSTALL}"))
    history = history.with_attempt(INSTALL, ended_attempt(verdict, outcome, log=log))
    record = recorder.save(history).record
    observer.stage_finished(record.stages[0], record)
    return history


def _run_stages(
    runner: Runner, request: Request, subject: Subject, recorder: Recorder, observer: Observer
) -> RunResult:
    """Run the stages, and leave the record whole however that ends."""
    try:
        with lock_gpus(request, subject, observer):
            obstacle = runner.run()
    except Interrupted:
        if recorder.save(runner.history).record.tested_nothing:
            observer.note("Interrupted before any result, so there is no record.")
            _keep_only_the_logs(recorder, observer)
        else:
            observer.note(f"Interrupted. The record so far: {recorder.path}")
        raise
    except CannotJudge as error:
        obstacle = Obstacle(CauseId.MACHINE_ERROR, error.problem, error.remedy)
    except OSError as error:
        obstacle = Obstacle(CauseId.MACHINE_ERROR, str(error), finding(CauseId.MACHINE_ERROR).fix)
    history = runner.history
    if obstacle:
        left = [job.name for job in runner.jobs_left]
        history = history.with_skip(left, Skip(obstacle.cause, obstacle.problem))
    stored = recorder.save(history)
    if stored.record.tested_nothing:
        _keep_only_the_logs(recorder, observer)
        if obstacle:
            raise obstacle.error()
    runner.report_the_rest(stored.record)
    if not recorder.is_saved:
        obstacle = recorder.obstacle
    return RunResult(stored, obstacle, recorder.is_saved)


def _keep_only_the_logs(recorder: Recorder, observer: Observer) -> None:
    """Take a run that tested nothing out of the results. Its logs may say why it did."""
    logs = recorder.path.with_suffix("")
    if logs.is_dir():
        with contextlib.suppress(OSError, CannotJudge):
            kept = shutil.copytree(logs, state_path() / "logs" / logs.name, dirs_exist_ok=True)
            observer.note(f"Logs: {kept}")
    recorder.discard()


@contextlib.contextmanager
def lock_gpus(request: Request, subject: Subject, observer: Observer) -> Iterator[None]:
    """Hold the lock of each GPU that the request opens. A run on the CPU takes none."""
    platform = PLATFORMS[subject.wheel_set.platform]
    if not request.uses_device or platform.vendor is None:
        yield
        return
    gpus = gpus_opened(platform, subject.env)
    with gpu_lock(gpus, lambda: observer.note("Waiting for another run to finish with the GPU.")):
        yield
