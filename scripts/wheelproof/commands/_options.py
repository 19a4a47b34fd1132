"""From the flags that several tasks share to the parts of a request."""

import argparse

from wheelproof.running.compiler_venv import CompilerVenv
from wheelproof.running.fresh import FreshVenv
from wheelproof.running.plan import Job, named_jobs, script_job, suite_jobs
from wheelproof.running.request import Options
from wheelproof.sets.changes import Changes
from wheelproof.stages import Framework
from wheelproof.usage import DEFAULT_TIMEOUT


def options_from(args: argparse.Namespace) -> Options:
    """Return how the flags say to run the stages."""
    return Options(
        timeout=args.timeout or DEFAULT_TIMEOUT,
        repeat=args.repeat,
        pause=args.pause,
        sweep=args.sweep,
        retry_faults=args.retry_faults,
    )


def names_stages(args: argparse.Namespace) -> bool:
    """Say whether the flags choose what to run."""
    return bool(args.stages or args.suite or args.script)


def jobs_from(args: argparse.Namespace, framework: Framework) -> list[Job]:
    """Return the jobs that the flags choose. A script runs alone unless stages are named too."""
    jobs = []
    if args.stages:
        jobs = named_jobs(args.stages)
    elif args.suite or not args.script:
        jobs = suite_jobs(args.suite or "default", framework)
    if args.script:
        jobs.append(script_job(args.script, compile_only=getattr(args, "compile_only", False)))
    return jobs


def source_type(compile_only: bool) -> type[FreshVenv]:
    """Return the kind of venv to build for a set."""
    return CompilerVenv if compile_only else FreshVenv


def changes_from(args: argparse.Namespace) -> Changes:
    """Return what the flags change in a set."""
    env = {}
    for setting in args.variables:
        name, _, value = setting.partition("=")
        env[name] = value
    return Changes(args.python, env)
