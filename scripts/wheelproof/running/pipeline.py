"""The one way in which a run happens, for run, jaxcheck, replay, bench and bisect alike."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from wheelproof.backends import Backend
from wheelproof.errors import Interrupted
from wheelproof.host.obstacles import Obstacle
from wheelproof.records import live, store, withheld
from wheelproof.records.attempts import Skip, Verdict
from wheelproof.records.model import NOT_STARTED, PREREQUISITE, skipped
from wheelproof.records.store import Stored
from wheelproof.running import resume
from wheelproof.running.harness import Harness
from wheelproof.running.launcher import Launcher
from wheelproof.running.machine import Machine
from wheelproof.running.observer import Observer
from wheelproof.running.recorder import Recorder
from wheelproof.running.request import Prepared, Request, Subject
from wheelproof.running.runner import Runner
from wheelproof.running.scratch import scratch_folder
from wheelproof.stages import FRAMEWORKS, INSTALL, Framework


@dataclass(frozen=True)
class RunResult:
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
    make_launcher: Callable[[Subject, Backend, Path], Launcher] = Launcher,
    make_machine: Callable[[Subject, Backend, Path], Machine] = Machine,
) -> RunResult:
    """Raises CannotJudge if the machine let no stage finish."""
    live.settle_dead_runs(request.results)
    earlier = marker = None
    with contextlib.ExitStack() as stack:
        if request.resume:
            earlier, request = resume.continuation(request)
            # Claimed before the long install, so that nobody else takes it.
            marker = stack.enter_context(live.Marker(*earlier))
            resume.require_unchanged(earlier)

        scratch = stack.enter_context(scratch_folder())
        prepared = prepare_environment(request, scratch, observer, FRAMEWORKS)

        path, record = _starting_record(request, prepared, earlier)
        marker = marker or stack.enter_context(live.Marker(path, record))
        recorder = Recorder(path, record, prepared.redactor, request, marker)
        if prepared.installation and not earlier:
            _record_installation(prepared.installation, recorder, observer)
        if prepared.subject is None:
            return RunResult(recorder.save(), recorder.obstacle, recorder.is_saved)

        launcher = make_launcher(prepared.subject, request.backend, scratch)
        machine = make_machine(prepared.subject, request.backend, scratch)
        harness = Harness(request, prepared.subject, record, launcher, machine, observer)
        return _run_stages(harness, recorder, observer)


def prepare_environment(
    request: Request, scratch: Path, observer: Observer, frameworks: Sequence[Framework]
) -> Prepared:
    """Raises BadInput if the stages need a framework, and the environment has none of these."""
    prepared = request.source.prepare(request, scratch, observer)
    needs_one = any(job.stage.imports for job in request.jobs)
    if needs_one and prepared.subject and not any(map(prepared.subject.has, frameworks)):
        titles = " nor ".join(framework.title for framework in frameworks)
        none = "neither" if len(frameworks) > 1 else "no"
        raise request.source.no_framework_error(f"{none} {titles}")
    return prepared


def _starting_record(request: Request, prepared: Prepared, earlier: Stored | None) -> Stored:
    if earlier:
        resume.require_same_conditions(earlier, prepared.redactor.record(prepared.record))
        path, record = earlier
    else:
        names = [INSTALL] if prepared.installation else []
        names += [job.name for job in request.jobs]
        stages = [skipped(name, NOT_STARTED, "the run ended before it") for name in names]
        record = replace(prepared.record, stages=stages)
        withheld.keep(record)
        path = store.record_path(request.results, record)
    record = replace(
        record,
        emulator_seed=prepared.record.emulator_seed,  # One that is resumed may have had none.
        short_timeout=request.short_timeout,
        asked_for=list(dict.fromkeys([*record.asked_for, *request.options.asked_for])),
        machine_label=request.machine_label or record.machine_label,
    )
    return Stored(path, record)


def _record_installation(verdict: Verdict, recorder: Recorder, observer: Observer) -> None:
    log = None
    if verdict.status != "ok":
        log = recorder.save_log(recorder.result(INSTALL), verdict.outcome.log)
        names = [stage.name for stage in recorder.record.stages]
        recorder.skip(names, Skip(PREREQUISITE, f"needs {INSTALL}"))
    recorder.add_attempt(INSTALL, verdict, log)
    record = recorder.save().record
    observer.stage_finished(record.stages[0], record)


def _run_stages(harness: Harness, recorder: Recorder, observer: Observer) -> RunResult:
    runner = Runner(harness, recorder)
    try:
        obstacle = runner.run()
    except Interrupted:
        if recorder.save().record.tested_nothing:
            observer.note("Interrupted before any result, so there is no record.")
            recorder.discard(observer)
        else:
            observer.note(f"Interrupted. The record so far: {recorder.path}")
        raise
    stored = recorder.save()
    if stored.record.tested_nothing:
        recorder.discard(observer)
        if obstacle:
            raise obstacle.error()
    runner.report_stages(stored.record)
    if not recorder.is_saved:
        obstacle = recorder.obstacle
    return RunResult(stored, obstacle, recorder.is_saved)
