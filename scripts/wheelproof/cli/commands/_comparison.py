"""`run A B` and `run --all`: test several sets, and say whether to move."""

import argparse
from datetime import UTC, datetime

from wheelproof.cli.commands._conclusion import comparison_status
from wheelproof.cli.commands._evidence import all_records, danger_in, gather, warn_of_danger
from wheelproof.cli.commands._options import backend_from, request_for, target_to_test
from wheelproof.cli.commands._warnings import warn_of_host
from wheelproof.cli.display.comparison import Comparison, as_json, print_comparison
from wheelproof.cli.display.progress import Progress
from wheelproof.cli.display.summary import summarise
from wheelproof.cli.terminal import Terminal, print_json
from wheelproof.errors import BadInput, Interrupted
from wheelproof.evidence.matching import is_for_its_target
from wheelproof.evidence.targets import target_of
from wheelproof.host.model import Host
from wheelproof.host.probe import probe_host
from wheelproof.investigating import choice
from wheelproof.investigating.comparing import ComparisonPlan, plan_to_continue, run_sets
from wheelproof.investigating.stay_or_move import advise
from wheelproof.investigating.steps import (
    Investigation,
    RunStep,
    open_investigation,
    why_unfinished,
)
from wheelproof.records.store import Stored
from wheelproof.running.pipeline import RunResult
from wheelproof.sets.model import WheelSet
from wheelproof.text import count
from wheelproof.workspace import Workspace


def compare_sets(args: argparse.Namespace, workspace: Workspace, out: Terminal) -> int:
    """Start or continue the comparison, print how it ended, and return the exit status."""
    if args.venv:
        raise BadInput("--venv holds one set, and this compares several", "Drop --venv.")
    named = choice.named_sets([] if args.name is None else [args.name, *args.others], workspace)

    def print_summary(result: RunResult) -> None:
        summarise(result, out, sweep=args.sweep, can_resume=bool(why_unfinished(result)))

    flags = vars(args) | {"results": workspace.results}
    with open_investigation("comparison", flags, Progress(out)) as investigation:
        if plan := plan_to_continue(investigation, args.resume):
            started = f"{plan.started.astimezone():%Y-%m-%d %H:%M}"
            out.say(f"Continuing the comparison of {started}. --restart starts a new one.")
        else:
            plan = _new_plan(args, named, workspace, out)
            investigation.clear()
        sets = choice.planned_sets(plan, workspace)
        steps = [RunStep(each.name, each, request_for(each, args, workspace)) for each in sets]
        _announce(plan, out)
        _warn(steps, investigation, workspace, out)
        try:
            outcomes, stopped = run_sets(plan, steps, investigation, print_summary)
        except Interrupted:
            out.say("Run the same command again to continue the comparison.")
            raise

    advice = advise(outcomes[0], outcomes[1:], _records_for(sets, workspace))
    comparison = Comparison(plan, outcomes, advice, stopped)
    print_comparison(comparison, out)
    if args.json:
        print_json(as_json(comparison))
    return comparison_status(comparison, args)


def _new_plan(
    args: argparse.Namespace, named: list[WheelSet], workspace: Workspace, out: Terminal
) -> ComparisonPlan:
    plan = ComparisonPlan(datetime.now(UTC), [each.name for each in named], "it is named first", {})
    if not args.all:
        return plan
    host, backend = probe_host(), backend_from(args)
    is_free_of_the_gpu = named and not backend.uses_device
    target = target_of(named[0]) if is_free_of_the_gpu else target_to_test(host, backend, out)
    evidence = gather(workspace)
    added = [each for each in choice.sets_for(target, evidence.sets) if each.name not in plan.names]
    plan.left_out = _left_out(added, args, host, workspace)
    plan.names += [each.name for each in added if each.name not in plan.left_out]
    if not named:
        choice.put_baseline_first(plan, target, host, evidence.sets, evidence.matrix)
    return plan


def _left_out(
    sets: list[WheelSet], args: argparse.Namespace, host: Host, workspace: Workspace
) -> dict[str, str]:
    """Return why --all leaves out each set that it does. Flags that suit no set are an error."""
    left_out = {}
    refusals = []
    records = _records_for(sets, workspace)
    for wheel_set in sets:
        try:
            request = request_for(wheel_set, args, workspace)
        except BadInput as error:  # A suite may have no stage for its framework.
            refusals.append(error)
            left_out[wheel_set.name] = error.problem
            continue
        if reason := choice.reason_it_cannot_run(wheel_set, request.backend, host):
            left_out[wheel_set.name] = reason
        elif not args.include_faulting and (danger := danger_in(request, wheel_set, records)):
            left_out[wheel_set.name] = f"it {danger}; --include-faulting tests it"
    if refusals and len(refusals) == len(sets):
        raise refusals[0]
    return left_out


def _announce(plan: ComparisonPlan, out: Terminal) -> None:
    out.say(f"Testing {count(len(plan.names), 'set')}: {', '.join(plan.names)}", "bold")
    out.say(f"The baseline is {plan.names[0]}: {plan.baseline_reason}.")
    for name, reason in plan.left_out.items():
        out.say(f"Leaving out {name}: {reason}.")


def _warn(
    steps: list[RunStep], investigation: Investigation, workspace: Workspace, out: Terminal
) -> None:
    """Give every warning now, while the user is still there."""
    on_device = [step for step in steps if step.request.uses_device]
    due = [step for step in on_device if not investigation.is_finished(step)]
    sets = [step.wheel_set for step in due]
    for target in dict.fromkeys(each.target for each in sets):
        uses_system_rocm = any(each.system_rocm for each in sets if each.target == target)
        warn_of_host(probe_host(), target, out, uses_system_rocm=uses_system_rocm)
    records = _records_for(sets, workspace)
    for step in due:
        if investigation.record_of(step):
            continue  # It has begun, and a stage that faulted or froze is not run again.
        if danger := danger_in(step.request, step.wheel_set, records):
            warn_of_danger(f"{step.key} {danger}", out)


def _records_for(sets: list[WheelSet], workspace: Workspace) -> list[Stored]:
    """Return the records that may be about these sets. Keeping all of thousands is slow."""
    if not sets:
        return []
    return [
        stored
        for stored in all_records(workspace)
        if any(is_for_its_target(wheel_set, stored.record) for wheel_set in sets)
    ]
