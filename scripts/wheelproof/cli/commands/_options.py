"""From the flags that several tasks share to the parts of a request."""

import argparse
import math
import os
import shutil
from dataclasses import replace

from wheelproof.backends import BACKENDS, DEVICE, Backend
from wheelproof.cli.commands._status import COMMAND_REMEDY
from wheelproof.errors import BadInput
from wheelproof.limits import DEFAULT_TIMEOUT
from wheelproof.running.jobs import SELECTABLE, Job, command_job, named_jobs, script_job, suite_jobs
from wheelproof.running.request import Options
from wheelproof.sets.model import Changes
from wheelproof.stages import Framework


def backend_from(args: argparse.Namespace) -> Backend:
    """Return where the flags say to run the stages."""
    return BACKENDS[args.backend] if args.backend else DEVICE


def options_from(args: argparse.Namespace) -> Options:
    """Return how the flags say to run the stages."""
    return Options(
        timeout=args.timeout,
        repeat=args.repeat,
        pause=args.pause,
        sweep=args.sweep,
        retry_faults=args.retry_faults,
        budget=args.budget,
        asked_for=_asked_for(args),
    )


def _asked_for(args: argparse.Namespace) -> list[str]:
    """The other suites mean those of their stages that apply, but `defects` asks about each."""
    if args.suite == "defects":
        return [name for name, stage in SELECTABLE.items() if stage.role.is_defect]
    return [job.name for job in named_jobs(args.stages or [])]


def names_stages(args: argparse.Namespace) -> bool:
    """Say whether the flags choose what to run."""
    return bool(args.stages or args.suite or args.script or args.command is not None)


def jobs_from(args: argparse.Namespace, framework: Framework, backend: Backend) -> list[Job]:
    """Return the jobs that the flags choose. A script runs alone unless stages are named too."""
    program = program_from(args, backend)
    jobs = []
    if args.stages:
        jobs = named_jobs(args.stages)
    elif args.suite or not program:
        jobs = suite_jobs(args.suite or "default", framework)
    return [*jobs, program] if program else jobs


def program_from(args: argparse.Namespace, backend: Backend) -> Job | None:
    """Return the job for the user's script or command, with its limits, if there is one."""
    if args.script:
        job = script_job(args.script, backend)
    elif args.command is not None:
        job = command_job(args.command)
    elif args.stall or args.pass_after:
        problem = "--stall and --for apply only to your own program"
        raise BadInput(problem, "Add --command or --script. For the stages, use --timeout.")
    else:
        return None
    if skip := backend.skip(job.stage):
        problem = f"{backend.flag} cannot judge your {job.name}: {skip.reason}"
        raise BadInput(problem, f"Leave out {backend.flag} or --{job.name}.")
    if args.timeout and args.pass_after and args.timeout <= args.pass_after:
        problem = "--timeout would end the program before --for lets it pass"
        raise BadInput(problem, "Raise --timeout, or leave it out.")
    if job.program is None:
        return job
    # A bare name may yet come with the venv, but a path is there now or never.
    if os.sep in (first := job.program.argv[0]) and not shutil.which(first):
        raise BadInput(f"--command: {first} is no executable file", COMMAND_REMEDY)
    timeout = args.timeout or (math.inf if args.stall or args.pass_after else DEFAULT_TIMEOUT)
    program = replace(job.program, timeout=timeout, stall=args.stall, pass_after=args.pass_after)
    return replace(job, program=program)


def changes_from(args: argparse.Namespace) -> Changes:
    """Return what the flags change in a set."""
    env = {}
    for setting in args.variables:
        name, _, value = setting.partition("=")
        env[name] = value
    return Changes(args.python, env)
