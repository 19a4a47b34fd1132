"""From the flags that several tasks share to the parts of a request."""

import argparse
import math
import os
import shutil
from dataclasses import replace

from wheelproof.backends import BACKENDS, DEVICE, Backend
from wheelproof.errors import BadInput
from wheelproof.limits import DEFAULT_TIMEOUT
from wheelproof.running import jobs
from wheelproof.running.jobs import SELECTABLE, Job
from wheelproof.running.request import Options
from wheelproof.sets.additions import parse_requirements
from wheelproof.sets.model import Changes
from wheelproof.stages import Framework

COMMAND_REMEDY = "Name one in the venv's bin folder or on PATH, or give an executable's path."


def backend_from(args: argparse.Namespace) -> Backend:
    return BACKENDS[args.backend] if args.backend else DEVICE


def options_from(args: argparse.Namespace) -> Options:
    asked_for = [job.name for job in jobs.named_jobs(args.stages or [])]
    # The other suites mean only those of their stages that apply.
    if args.suite in ("defects", "primitives"):
        asked_for = [name for name, stage in SELECTABLE.items() if stage.suite == args.suite]
    return Options(
        timeout=args.timeout,
        repeat=args.repeat,
        pause=args.pause,
        sweep=args.sweep,
        retry_faults=args.retry_faults,
        budget=args.budget,
        asked_for=asked_for,
    )


def names_stages(args: argparse.Namespace) -> bool:
    has_program = args.script or args.command is not None or args.requirements
    return bool(args.stages or args.suite or has_program)


def jobs_from(args: argparse.Namespace, framework: Framework, backend: Backend) -> list[Job]:
    """The user's program runs alone, unless stages are named too."""
    program = program_from(args, backend)
    if args.requirements and (args.stages or args.suite):
        raise _with_needs_a_program()
    chosen = []
    if args.stages:
        chosen = jobs.named_jobs(args.stages)
    elif args.suite or not program:
        chosen = jobs.suite_jobs(args.suite or "default", framework)
    return [*chosen, program] if program else chosen


def program_from(args: argparse.Namespace, backend: Backend) -> Job | None:
    if args.script:
        job = jobs.script_job(args.script, backend)
    elif args.command is not None:
        job = jobs.command_job(args.command)
    elif args.requirements:
        raise _with_needs_a_program()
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
    usual = DEFAULT_TIMEOUT * backend.time_factor
    timeout = args.timeout or (math.inf if args.stall or args.pass_after else usual)
    program = replace(job.program, timeout=timeout, stall=args.stall, pass_after=args.pass_after)
    requirements = parse_requirements(args.requirements or [])
    return replace(job, program=replace(program, requirements=requirements))


def _with_needs_a_program() -> BadInput:
    return BadInput(
        "--with is for your own program, alone",
        "Give it with --script or --command, and no stages. To run the stages with other "
        "packages, make a set of them with `wheelproof new-session`.",
    )


def changes_from(args: argparse.Namespace) -> Changes:
    return Changes(args.python, dict(setting.split("=", 1) for setting in args.variables))
