"""Test a wheel set in a fresh venv, and write a record.

Exit status: 0 all ok, 1 a stage is not, 2 bad input, 3 this machine cannot judge the set.
"""

import argparse

from msgspec.structs import replace

from wheelproof.commands import _options
from wheelproof.commands._evidence import gather
from wheelproof.errors import BadInput, CannotJudge
from wheelproof.host.fitness import own_target
from wheelproof.host.probe import probe_host
from wheelproof.records import store
from wheelproof.report.advice import recommend
from wheelproof.running.plan import job
from wheelproof.running.progress import Progress
from wheelproof.running.resume import unfinished
from wheelproof.running.session import Session, run_session
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import find_set
from wheelproof.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="the set (default: the best for this machine)")
    _options.add_stage_options(parser)
    _options.add_variant_options(parser)
    parser.add_argument(
        "--no-gpu", action="store_true", help="only install the set and check that it links"
    )
    parser.add_argument(
        "--resume", action="store_true", help="run the stages that the last run never started"
    )


def run(args: argparse.Namespace) -> int:
    if args.no_gpu and (args.stages or args.suite or args.script):
        raise BadInput("--no-gpu runs only the link stage", "Drop --stages, --suite and --script.")
    workspace, progress = Workspace.find(), Progress(stderr=args.json)
    named = find_set(workspace, args.name or _best(workspace, progress))
    wheel_set, variant = _options.variant_from(args, named)
    options = _options.options_from(args)
    if args.resume:
        stored, jobs = unfinished(workspace.results, wheel_set.name, args.script)
        was = stored.record.set
        # The record's indexes and variables are redacted, so prefer the file's and the flags'.
        index = [
            replace(old, url=now.url) for old, now in zip(was.index, wheel_set.index, strict=False)
        ]
        wheel_set = replace(
            was, index=index, env=was.env | {k: v for k, v in wheel_set.env.items() if k in was.env}
        )
        session = Session(
            wheel_set, jobs, workspace.results, options, None, stored.record.packages, stored
        )
    else:
        jobs = [job("link")] if args.no_gpu else _options.jobs_from(args, wheel_set.runtime)
        session = Session(wheel_set, jobs, workspace.results, options, variant)
    progress.say(f"{wheel_set.name}: {wheel_set.description}".removesuffix(": "), "bold")
    if session.kind == "run":
        warn_of_faults(workspace, wheel_set, progress)
    return _options.conclude(run_session(session, progress), args, progress)


def _best(workspace: Workspace, progress: Progress) -> str:
    host = probe_host()
    target = own_target(host)
    if target is None:
        unseen = " WSL hides which GPU it has: name a set to test that." * host.wsl
        progress.say(
            f"No GPU was found, so this tests the CPU set. `wheelproof doctor` says more.{unseen}"
        )
    evidence = gather(workspace)
    advice = recommend(target or "cpu", evidence.matrix.rows, evidence.sets)
    names = {wheel_set.name for wheel_set in evidence.sets}
    choices = [*([advice.best] if advice.best else []), *advice.avoid]
    in_order = [advice.to_run, *advice.to_try, *(choice.row.name for choice in choices)]
    if name := next((name for name in in_order if name in names), None):
        return name
    raise CannotJudge(
        f"there is no set for {target or 'the CPU'} yet",
        f"Start one: `wheelproof new-session {target}-jax0.11.1 "
        "--like gfx1151-jax0.11.1-rocm10.1.0`.",
    )


def warn_of_faults(workspace: Workspace, wheel_set: WheelSet, progress: Progress) -> None:
    records = (
        stored.record for stored in store.read_all(workspace.folders("results"), [], wheel_set.name)
    )
    faults = sorted(
        {s.name for r in records for s in r.stages if s.status == "fault" and s.name != "script"}
    )
    if faults:
        progress.problem(
            f"this set is known to fault the GPU, in {', '.join(faults)}",
            "A GPU reset takes other programs with it. Save your work, or press Ctrl-C now.",
            "warning",
        )
