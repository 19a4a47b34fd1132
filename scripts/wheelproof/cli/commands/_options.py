"""From the flags that several tasks share to a request, or to its parts."""

import argparse
import math
import os
import shutil
from dataclasses import replace

from wheelproof.backends import BACKENDS, DEVICE, Backend
from wheelproof.cli.terminal import Terminal
from wheelproof.errors import BadInput
from wheelproof.host.gpu_choice import own_target
from wheelproof.host.model import Host
from wheelproof.limits import DEFAULT_TIMEOUT
from wheelproof.platforms import CPU
from wheelproof.running.jobs import (
    SELECTABLE,
    Job,
    command_job,
    job_for,
    named_jobs,
    script_job,
    suite_jobs,
)
from wheelproof.running.request import Options, Request, VenvSource
from wheelproof.running.sources.fresh import FreshVenv
from wheelproof.running.sources.prebuilt import PrebuiltVenv
from wheelproof.sets.model import Changes, WheelSet
from wheelproof.stages import LINK, Framework
from wheelproof.text import one_line
from wheelproof.workspace import Workspace, expand_home

COMMAND_REMEDY = "Name one in the venv's bin folder or on PATH, or give an executable's path."
_MAX_LABEL = 60


def backend_from(args: argparse.Namespace) -> Backend:
    return BACKENDS[args.backend] if args.backend else DEVICE


def options_from(args: argparse.Namespace) -> Options:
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
    return Changes(args.python, dict(setting.split("=", 1) for setting in args.variables))


def request_for(wheel_set: WheelSet, args: argparse.Namespace, workspace: Workspace) -> Request:
    """Return the request that tests this set as the flags of `run` say."""
    if args.no_gpu and names_stages(args):
        remedy = "Drop --stages, --suite, --script and --command."
        raise BadInput("--no-gpu runs only the link stage", remedy)
    backend, framework = backend_from(args), wheel_set.framework
    return Request(
        source=_source(wheel_set, backend, args),
        backend=backend,
        jobs=[job_for(LINK)] if args.no_gpu else jobs_from(args, framework, backend),
        results=workspace.results,
        options=options_from(args),
        resume=args.resume,
        machine_label=_machine_label(args.label),
    )


def target_to_test(host: Host, backend: Backend, out: Terminal) -> str:
    """Return the target whose sets to choose from, and say so unless it is this machine's GPU."""
    own = own_target(host)
    target = backend.default_target(own)
    if target is None:
        out.say("No GPU was found, so this tests on the CPU. `wheelproof doctor` says more.")
        if host.wsl:
            out.say("WSL hides which GPU it has: name a set to test that.")
    elif target != own:
        out.say(f"This tests {target} {backend.where}. Name a set to test another GPU.")
    return target or CPU.default_target


def _source(wheel_set: WheelSet, backend: Backend, args: argparse.Namespace) -> VenvSource:
    changes = changes_from(args)
    if args.venv is None:
        return FreshVenv(wheel_set, changes)
    if not backend.uses_device:
        problem = f"{backend.flag} builds a venv of its own, with stand-ins for the GPU's libraries"
        raise BadInput(problem, f"Drop --venv or {backend.flag}.")
    return PrebuiltVenv.open(expand_home(args.venv).absolute(), wheel_set, changes)


def _machine_label(given: str | None) -> str | None:
    if given is None:
        return None
    label = one_line(given)
    if not 0 < len(label) <= _MAX_LABEL:
        problem = f"--label: a machine's name must have 1 to {_MAX_LABEL} characters"
        raise BadInput(problem, "Give a short name, such as node07.")
    return label
