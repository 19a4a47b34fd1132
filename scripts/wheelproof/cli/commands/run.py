"""Test a wheel set in a fresh venv, and write a record."""

import argparse
import os

from wheelproof.cli import hints
from wheelproof.cli.commands._comparison import compare_sets
from wheelproof.cli.commands._conclusion import conclude
from wheelproof.cli.commands._evidence import all_records, danger_in, gather
from wheelproof.cli.commands._options import backend_from, request_for, target_to_test
from wheelproof.cli.commands._warnings import warn_of_risks
from wheelproof.cli.display.progress import Progress
from wheelproof.cli.terminal import Terminal
from wheelproof.errors import BadInput, CannotJudge
from wheelproof.evidence.advice import recommend
from wheelproof.host.coverage import why_no_set
from wheelproof.host.probe import probe_host
from wheelproof.investigating.choice import reason_it_cannot_run
from wheelproof.running import pipeline
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import find_set
from wheelproof.workspace import Workspace


def run(args: argparse.Namespace) -> int:
    """Test the named set, or the best one for this machine; or compare several."""
    workspace, out = Workspace.find(), Terminal(stderr=args.json)
    is_named = not os.environ.pop(hints.NOT_NAMED, "") and args.name is not None
    if args.include_faulting and is_named and not args.all:
        problem = "--include-faulting is for --all, or for a set that you did not name"
        raise BadInput(problem, "Drop it: a named set is always tested.")
    tagged = find_set(workspace, args.name) if args.name and not is_named else None
    if tagged and _is_left_out(tagged, args, workspace, out):
        return hints.LEFT_OUT
    if args.all or args.others:
        return compare_sets(args, workspace, out)
    if args.restart:
        raise BadInput("--restart is for a comparison", "Drop it: one set starts afresh anyway.")
    wheel_set = find_set(workspace, args.name or _choose_best_set(args, workspace, out))
    request = request_for(wheel_set, args, workspace)
    out.say(f"{wheel_set.name}: {wheel_set.description}".removesuffix(": "), "bold")
    warn_of_risks(request, wheel_set, out)
    return conclude(pipeline.run(request, Progress(out)), args, out)


def _is_left_out(
    wheel_set: WheelSet,
    args: argparse.Namespace,
    workspace: Workspace,
    out: Terminal,
    is_recommended: bool = False,
) -> bool:
    """Say whether a set that the user did not name is too dangerous to start, and print why."""
    if args.include_faulting or args.resume:
        return False
    request = request_for(wheel_set, args, workspace)
    records = all_records(workspace)
    if danger := danger_in(request, wheel_set, records, only_if_asked=is_recommended):
        out.say(f"Leaving out {wheel_set.name}: it {danger}; --include-faulting tests it.")
    return danger is not None


def _choose_best_set(args: argparse.Namespace, workspace: Workspace, out: Terminal) -> str:
    """Name a set that can run here: the recommended one, else an untried one, else a failed one."""
    host, backend = probe_host(), backend_from(args)
    target = target_to_test(host, backend, out)
    evidence = gather(workspace)
    advice = recommend(target, evidence.matrix.rows, evidence.sets, host=host)
    runnable = {
        each.name: each for each in evidence.sets if not reason_it_cannot_run(each, backend, host)
    }
    for found in [*advice.offered, *advice.avoid]:
        wheel_set = runnable.pop(found.name, None)
        if wheel_set and not _is_left_out(wheel_set, args, workspace, out, found is advice.best):
            return wheel_set.name
    raise why_no_set(host, target, evidence.sets) or CannotJudge(
        f"there is no set for {target} that can run here",
        "`wheelproof sets --all` lists the sets, and `wheelproof new-session` starts one.",
    )
