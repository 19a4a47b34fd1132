"""Test a wheel set in a fresh venv, and write a record."""

import argparse

from wheelproof.backends import Backend
from wheelproof.commands._comparison import compare_sets
from wheelproof.commands._conclusion import conclude
from wheelproof.commands._evidence import gather, warn_of_faults
from wheelproof.commands._host_warnings import warn_of_host
from wheelproof.commands._options import backend_from
from wheelproof.commands._set_request import request_for, target_to_test
from wheelproof.comparing.choice import reason_it_cannot_run
from wheelproof.display.progress import Progress
from wheelproof.errors import BadInput, CannotJudge
from wheelproof.host.coverage import why_no_set
from wheelproof.host.probe import probe_host
from wheelproof.report.advice import recommend
from wheelproof.running import pipeline
from wheelproof.sets.validation import find_set
from wheelproof.terminal import Terminal
from wheelproof.workspace import Workspace


def run(args: argparse.Namespace) -> int:
    """Test the named set, or the best one for this machine; or compare several."""
    workspace, out = Workspace.find(), Terminal(stderr=args.json)
    if args.include_faulting and not args.all:
        raise BadInput("--include-faulting is for --all", "Drop it: a named set is always tested.")
    if args.all or args.others:
        return compare_sets(args, workspace, out)
    if args.restart:
        raise BadInput("--restart is for a comparison", "Drop it: one set starts afresh anyway.")
    wheel_set = find_set(workspace, args.name or _best_set(workspace, backend_from(args), out))
    request = request_for(wheel_set, args, workspace)
    out.say(f"{wheel_set.name}: {wheel_set.description}".removesuffix(": "), "bold")
    if request.uses_device:
        warn_of_host(probe_host(), wheel_set.target, out, uses_system_rocm=wheel_set.system_rocm)
        warn_of_faults(workspace, wheel_set, out)
    return conclude(pipeline.run(request, Progress(out)), args, out)


def _best_set(workspace: Workspace, backend: Backend, out: Terminal) -> str:
    """Name a set that can run here: the recommended one, else an untried one, else a failed one."""
    host = probe_host()
    target = target_to_test(host, backend, out)
    evidence = gather(workspace)
    advice = recommend(target, evidence.matrix.rows, evidence.sets)
    runnable = {
        each.name for each in evidence.sets if not reason_it_cannot_run(each, backend, host)
    }
    for name in [advice.to_run, *advice.to_try, *(found.name for found in advice.avoid)]:
        if name in runnable:
            return name
    raise why_no_set(host, target, evidence.sets) or CannotJudge(
        f"there is no set for {target} that can run here",
        "`wheelproof sets --all` lists the sets, and `wheelproof new-session` starts one.",
    )
