"""Test a wheel set in a fresh venv, and write a record."""

import argparse

from wheelproof.commands._comparison import compare_sets
from wheelproof.commands._conclusion import conclude
from wheelproof.commands._evidence import gather, warn_of_faults
from wheelproof.commands._host_warnings import warn_of_host
from wheelproof.commands._set_request import request_for
from wheelproof.display.progress import Progress
from wheelproof.errors import BadInput, CannotJudge
from wheelproof.host.admission import system_rocm_problem
from wheelproof.host.coverage import why_no_set
from wheelproof.host.gpu_choice import own_target
from wheelproof.host.probe import probe_host
from wheelproof.platforms import CPU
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
    wheel_set = find_set(workspace, args.name or _best_set(workspace, out))
    request = request_for(wheel_set, args, workspace)
    out.say(f"{wheel_set.name}: {wheel_set.description}".removesuffix(": "), "bold")
    if request.uses_device:
        warn_of_host(probe_host(), wheel_set.target, out, uses_system_rocm=wheel_set.system_rocm)
        warn_of_faults(workspace, wheel_set, out)
    return conclude(pipeline.run(request, Progress(out)), args, out)


def _best_set(workspace: Workspace, out: Terminal) -> str:
    """Name a set that can run here: the recommended one, else an untried one, else a failed one."""
    host = probe_host()
    target = own_target(host)
    if target is None:
        target = CPU.default_target
        out.say("No GPU was found, so this tests the CPU set. `wheelproof doctor` says more.")
        if host.wsl:
            out.say("WSL hides which GPU it has: name a set to test that.")
    evidence = gather(workspace)
    advice = recommend(target, evidence.matrix.rows, evidence.sets)
    runnable = set()
    for wheel_set in evidence.sets:
        if not wheel_set.does_not_resolve and not system_rocm_problem(host, wheel_set):
            runnable.add(wheel_set.name)
    for name in [advice.to_run, *advice.to_try, *(found.name for found in advice.avoid)]:
        if name in runnable:
            return name
    raise why_no_set(host, target, evidence.sets) or CannotJudge(
        f"there is no set for {target} that can run here",
        "`wheelproof sets --all` lists the sets, and `wheelproof new-session` starts one.",
    )
