"""Pick up a run that was interrupted or killed, that the machine stopped, or that took it down.

The functions here raise BadInput if the rest would run under other conditions than the record's.
"""

import dataclasses
from collections.abc import Mapping

from wheelproof.backends import backend_of
from wheelproof.emulator import seeds
from wheelproof.errors import BadInput
from wheelproof.host.model import Gpu, Host, facts
from wheelproof.host.probe import machine_id, probe_host
from wheelproof.records import live, store
from wheelproof.records.model import FINAL_SKIPS, Record, StageResult
from wheelproof.records.redaction import Redactor
from wheelproof.records.store import Stored
from wheelproof.running.jobs import PROGRAM_FACTS, SELECTABLE, Job, job_for
from wheelproof.running.request import Request
from wheelproof.running.schedule import next_attempt
from wheelproof.sets.definition import differ
from wheelproof.sets.variables import is_harmless
from wheelproof.stages import SCRIPT, STAGES

_START_AFRESH = "Leave out --resume to start a new run."


def cannot_resume(stored: Stored, why: str, fix: str | None = None) -> BadInput:
    remedy = f"{fix}, or leave out --resume to start a new run." if fix else _START_AFRESH
    return BadInput(f"{stored.path}: {why}", remedy)


def continuation(request: Request) -> tuple[Stored, Request]:
    """Return the record to finish, and the request for what it lacks."""
    stored = _newest_run(request)
    live.refuse_if_live(stored.path)
    jobs = _unfinished_jobs(stored.record, request)
    if not jobs:
        problem = f"nothing to resume: every stage of {stored.path} has finished"
        raise BadInput(problem, _START_AFRESH)
    if not request.uses_device and any(map(request.opens_device, jobs)):
        fix = "Leave out --no-gpu and --stages"
        raise cannot_resume(stored, "what is left of that run needs the device", fix)
    _require_same_time_limit(stored, request)
    _require_same_host(stored, probe_host())
    seed = stored.record.emulator_seed
    if seed is not None and seeds.given() not in (None, seed):
        raise cannot_resume(stored, f"that run had the seed {seed}", f"Unset {seeds.VARIABLE}")
    source = request.source.continuing(stored)
    programs = [job.name for job in request.jobs if job.stage.is_program]
    for name in [*request.options.asked_for, *programs]:
        if not stored.record.stage(name):
            raise cannot_resume(stored, f"that run does not include {name}")
    return stored, dataclasses.replace(request, source=source, jobs=jobs, seed=seed)


def _newest_run(request: Request) -> Stored:
    machine, source, node = machine_id(), request.source, request.machine_label
    runs = []
    for stored in store.read_all([request.results], [], source.name):
        record = stored.record
        if record.is_benchmark or backend_of(record) is not request.backend:
            continue
        if record.machine == machine and source.label in (None, record.label):
            runs.append(stored)
    if node:
        runs = [run for run in runs if run.record.machine_label in (None, node)]
    elif len({run.record.machine_label for run in runs} - {None}) > 1:
        problem = f"several nodes with this machine's id have run {source.name}"
        raise BadInput(problem, "Give this node's --label.")
    newest = store.newest(runs)
    if newest is None:
        raise BadInput(f"nothing to resume: {source.name} has not run here", _START_AFRESH)
    return live.as_it_stands(newest)


def _unfinished_jobs(record: Record, request: Request) -> list[Job]:
    jobs = []
    attempts = sum(len(stage.attempts) for stage in record.stages)
    for stage in record.stages:
        if stage.cause in FINAL_SKIPS or stage.name not in [*SELECTABLE, *record.programs]:
            continue
        job = job_for(STAGES[stage.name])
        if next_attempt(job, stage, request, record.set.platform, record.environment, attempts):
            jobs.append(_given_program(stage, request) if job.stage.is_program else job)
    return jobs


def _given_program(stage: StageResult, request: Request) -> Job:
    """A script or a command is never taken from a record."""
    job = next((job for job in request.jobs if job.name == stage.name), None)
    if job is None:
        flag = "--script FILE" if stage.name == SCRIPT.name else "--command"
        raise BadInput(f"the run to resume includes a {stage.name}", f"Give {flag} again.")
    # Runs of two programs, counted as one, could credit a flag with the edit between them.
    if job.program and stage.details.keys() & PROGRAM_FACTS:
        compared = set(PROGRAM_FACTS) - {"command"}  # The digest stands for the whole line.
        if any(stage.details.get(name) != job.program.facts.get(name) for name in compared):
            problem = f"the {stage.name}, --stall or --for has changed since the run to resume"
            raise BadInput(problem, _START_AFRESH)
    return job


def _require_same_time_limit(stored: Stored, request: Request) -> None:
    """A record says of all its timeouts together whether they were under a short limit."""
    limit = stored.record.short_timeout
    if request.short_timeout != limit and any(stage.timed_out for stage in stored.record.stages):
        fix = f"Give --timeout {limit:g}" if limit else "Raise --timeout"
        raise cannot_resume(stored, "a stage of that run timed out under another time limit", fix)


def _require_same_host(stored: Stored, now: Host) -> None:
    """A record has one host, so later stages must not be credited to another kernel or firmware."""
    before = stored.record.host
    redact = Redactor().stated
    for old_gpu, new_gpu in [(None, None), *zip(before.gpus, now.gpus, strict=False)]:
        old = {name: redact(value) for name, value in facts(before, old_gpu).items()}
        new = {name: redact(value) for name, value in facts(now, new_gpu).items()}
        if name := _first_difference(old, new):
            raise cannot_resume(stored, f"this machine's {name} has changed since that run")


def require_same_conditions(stored: Stored, now: Record) -> None:
    before = stored.record
    name = _first_difference(_verdict_variables(before), _verdict_variables(now))
    for variable, digest in before.set.withheld.items():
        if differ(digest, now.set.withheld.get(variable, digest)):
            name = variable
    if name:
        raise cannot_resume(stored, f"{name} has changed since that run", "Set it as it was")
    if name := _first_difference(before.versions, now.versions):
        raise cannot_resume(stored, f"that run had another version of {name}")
    # The machine's GPUs are as they were, so only a variable can have chosen another.
    if before.environment != now.environment and _model(before.gpu) != _model(now.gpu):
        raise cannot_resume(stored, "that run used another GPU")


def require_unchanged(stored: Stored) -> None:
    """The run may have written its record again between our reading it and claiming it."""
    if store.read(stored.path) != stored:
        raise cannot_resume(stored, "that run has only just ended", "Run this again")


def _model(gpu: Gpu | None) -> tuple[str | None, str] | None:
    return (gpu.target, gpu.name) if gpu else None


def _verdict_variables(record: Record) -> dict[str, str]:
    """Leave out the harmless ones, and those that choose a GPU: that can unblock a stopped run."""
    return {
        name: value
        for name, value in record.environment.items()
        if not name.endswith("_VISIBLE_DEVICES") and not is_harmless(name)
    }


def _first_difference(old: Mapping[str, str], new: Mapping[str, str]) -> str | None:
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) != new.get(name):
            return name
    return None
