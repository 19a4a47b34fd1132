"""Test a wheel set in a fresh venv, and write a record; or test several, and compare them."""

import argparse
import os
from datetime import UTC, datetime

from wheelproof.backends import Backend
from wheelproof.cli import flags, hints
from wheelproof.cli.conclusion import conclude, ending_of, print_asked_defects
from wheelproof.cli.display.comparison import Comparison, as_json, print_comparison
from wheelproof.cli.display.progress import Progress
from wheelproof.cli.display.summary import summarise
from wheelproof.cli.loading import all_records, gather
from wheelproof.cli.risks import DANGER_REMEDY, danger_in, warn_of_host, warn_of_risks
from wheelproof.cli.terminal import Terminal
from wheelproof.errors import BadInput, CannotJudge, Interrupted
from wheelproof.evidence.advice import recommend
from wheelproof.evidence.matching import is_for_its_target
from wheelproof.evidence.targets import target_of
from wheelproof.host.coverage import why_no_set
from wheelproof.host.gpu_choice import own_target
from wheelproof.host.model import Host
from wheelproof.host.probe import probe_host
from wheelproof.investigating import choice
from wheelproof.investigating.comparing import (
    ComparisonPlan,
    plan_to_continue,
    require_unedited,
    run_sets,
)
from wheelproof.investigating.stay_or_move import advise
from wheelproof.investigating.steps import (
    Investigation,
    RunStep,
    open_investigation,
    why_unfinished,
)
from wheelproof.platforms import CPU
from wheelproof.records.store import Stored
from wheelproof.running import pipeline
from wheelproof.running.jobs import job_for
from wheelproof.running.request import Request, VenvSource
from wheelproof.running.sources.fresh import FreshVenv
from wheelproof.running.sources.prebuilt import PrebuiltVenv
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import find_set
from wheelproof.stages import LINK
from wheelproof.text import count, one_line
from wheelproof.workspace import Workspace, expand_home

_MAX_LABEL = 60


def run(args: argparse.Namespace, out: Terminal) -> int:
    workspace = Workspace.find()
    is_named = not os.environ.pop(hints.NOT_NAMED, "") and args.name is not None
    if args.include_faulting and is_named and not args.all:
        problem = "--include-faulting is for --all, or for a set that you did not name"
        raise BadInput(problem, "Drop it: a named set is always tested.")
    if args.name and not is_named and _is_left_out(find_set(workspace, args.name), args, out):
        return hints.LEFT_OUT
    if args.all or args.others:
        return _compare(args, out)
    if args.restart:
        raise BadInput("--restart is for a comparison", "Drop it: one set starts afresh anyway.")
    wheel_set = find_set(workspace, args.name) if args.name else _choose_best_set(args, out)
    request = _make_request(wheel_set, args)
    out.say(f"{wheel_set.name}: {wheel_set.description}".removesuffix(": "), "bold")
    warn_of_risks(request, wheel_set, out)
    return conclude(pipeline.run(request, Progress(out)), args, out)


def _make_request(wheel_set: WheelSet, args: argparse.Namespace) -> Request:
    if args.no_gpu and flags.names_stages(args):
        remedy = "Drop --stages, --suite, --script and --command."
        raise BadInput("--no-gpu runs only the link stage", remedy)
    label = None if args.label is None else one_line(args.label)
    if label is not None and not 0 < len(label) <= _MAX_LABEL:
        problem = f"--label: a machine's name must have 1 to {_MAX_LABEL} characters"
        raise BadInput(problem, "Give a short name, such as node07.")
    backend, framework = flags.backend_from(args), wheel_set.framework
    return Request(
        source=_venv_source(wheel_set, backend, args),
        backend=backend,
        jobs=[job_for(LINK)] if args.no_gpu else flags.jobs_from(args, framework, backend),
        results=Workspace.find().results,
        options=flags.options_from(args),
        resume=args.resume,
        machine_label=label,
    )


def _venv_source(wheel_set: WheelSet, backend: Backend, args: argparse.Namespace) -> VenvSource:
    changes = flags.changes_from(args)
    if args.venv is None:
        return FreshVenv(wheel_set, changes)
    if args.requirements:
        raise BadInput("--with would change the venv that --venv names", "Drop one of the two.")
    if not backend.uses_device:
        problem = f"{backend.flag} builds a venv of its own, with stand-ins for the GPU's libraries"
        raise BadInput(problem, f"Drop --venv or {backend.flag}.")
    return PrebuiltVenv.open(expand_home(args.venv).absolute(), wheel_set, changes)


def _choose_target(host: Host, backend: Backend, out: Terminal) -> str:
    gpu = own_target(host)
    target = backend.default_target(gpu)
    if target is None:
        out.say("No GPU was found, so this tests on the CPU. `wheelproof doctor` says more.")
        if host.wsl:
            out.say("WSL hides which GPU it has: name a set to test that.")
    elif target != gpu:
        out.say(f"This tests {target} {backend.where}. Name a set to test another GPU.")
    return target or CPU.default_target


def _choose_best_set(args: argparse.Namespace, out: Terminal) -> WheelSet:
    """Of those that can run here: the recommended one, else an untried one, else a failed one."""
    host, backend, evidence = probe_host(), flags.backend_from(args), gather()
    target = _choose_target(host, backend, out)
    advice = recommend(target, evidence.matrix.rows, evidence.sets, host=host)
    by_name = {wheel_set.name: wheel_set for wheel_set in evidence.sets}
    for candidate in [*advice.offered, *advice.avoid]:
        wheel_set = by_name.pop(candidate.name, None)
        if wheel_set is None or choice.reason_it_cannot_run(wheel_set, backend, host):
            continue
        if not _is_left_out(wheel_set, args, out, candidate is advice.best):
            return wheel_set
    raise why_no_set(host, target, evidence.sets) or CannotJudge(
        f"there is no set for {target} that can run here",
        "`wheelproof sets --all` lists the sets, and `wheelproof new-session` starts one.",
    )


def _is_left_out(
    wheel_set: WheelSet, args: argparse.Namespace, out: Terminal, is_recommended: bool = False
) -> bool:
    """Say whether a set that the user did not name is too dangerous to start, and print why."""
    if args.include_faulting or args.resume:
        return False
    request = _make_request(wheel_set, args)
    if danger := danger_in(request, wheel_set, all_records(), only_if_asked=is_recommended):
        out.say(f"Leaving out {wheel_set.name}: it {danger}; --include-faulting tests it.")
    return danger is not None


def _compare(args: argparse.Namespace, out: Terminal) -> int:
    if args.venv:
        raise BadInput("--venv holds one set, and this compares several", "Drop --venv.")
    workspace = Workspace.find()
    named = choice.named_sets([] if args.name is None else [args.name, *args.others], workspace)

    def print_summary(result: pipeline.RunResult) -> None:
        summarise(result, out, sweep=args.sweep, can_resume=bool(why_unfinished(result)))

    identity = vars(args) | {"results": workspace.results}
    with open_investigation("comparison", identity, Progress(out)) as investigation:
        if plan := plan_to_continue(investigation, args.resume):
            if not args.resume and (job := flags.program_from(args, flags.backend_from(args))):
                require_unedited(plan, job)
            started = f"{plan.started.astimezone():%Y-%m-%d %H:%M}"
            out.say(f"Continuing the comparison of {started}. --restart starts a new one.")
        else:
            plan = _plan_comparison(named, args, out)
            investigation.clear()
        sets = choice.planned_sets(plan, workspace)
        steps = [RunStep(each.name, each, _make_request(each, args)) for each in sets]
        _announce(plan, steps, investigation, out)
        try:
            outcomes, stopped = run_sets(plan, steps, investigation, print_summary)
        except Interrupted:
            out.say("Run the same command again to continue the comparison.")
            raise

    advice = advise(outcomes[0], outcomes[1:], _relevant_records(sets))
    comparison = Comparison(plan, outcomes, advice, stopped)
    print_comparison(comparison, out)
    out.result(as_json(comparison))
    if stopped:  # Even after a failure, since it must be run again.
        return CannotJudge.exit_status
    return _worst_status(comparison, [wheel_set.name for wheel_set in named], out)


def _plan_comparison(
    named: list[WheelSet], args: argparse.Namespace, out: Terminal
) -> ComparisonPlan:
    plan = ComparisonPlan(datetime.now(UTC), [each.name for each in named], "it is named first", {})
    if not args.all:
        return plan
    host, backend, evidence = probe_host(), flags.backend_from(args), gather()
    is_free_of_the_gpu = named and not backend.uses_device
    target = target_of(named[0]) if is_free_of_the_gpu else _choose_target(host, backend, out)
    added = [each for each in choice.sets_for(target, evidence.sets) if each.name not in plan.names]
    plan.left_out = _reasons_to_leave_out(added, args, host)
    plan.names += [each.name for each in added if each.name not in plan.left_out]
    if not named:
        choice.put_baseline_first(plan, target, host, evidence.sets, evidence.matrix)
    return plan


def _reasons_to_leave_out(
    sets: list[WheelSet], args: argparse.Namespace, host: Host
) -> dict[str, str]:
    """Raises BadInput if the flags suit no set."""
    reasons = {}
    refusals = []
    records = _relevant_records(sets)
    for wheel_set in sets:
        try:
            request = _make_request(wheel_set, args)
        except BadInput as error:  # A suite may have no stage for its framework.
            refusals.append(error)
            reasons[wheel_set.name] = error.problem
            continue
        if reason := choice.reason_it_cannot_run(wheel_set, request.backend, host):
            reasons[wheel_set.name] = reason
        elif not args.include_faulting and (danger := danger_in(request, wheel_set, records)):
            reasons[wheel_set.name] = f"it {danger}; --include-faulting tests it"
    if refusals and len(refusals) == len(sets):
        raise refusals[0]
    return reasons


def _announce(
    plan: ComparisonPlan, steps: list[RunStep], investigation: Investigation, out: Terminal
) -> None:
    """Give every warning now too, while the user is still there."""
    out.say(f"Testing {count(len(plan.names), 'set')}: {', '.join(plan.names)}", "bold")
    out.say(f"The baseline is {plan.names[0]}: {plan.baseline_reason}.")
    for name, reason in plan.left_out.items():
        out.say(f"Leaving out {name}: {reason}.")
    on_device = [step for step in steps if step.request.uses_device]
    due = [step for step in on_device if not investigation.is_finished(step)]
    sets = [step.wheel_set for step in due]
    for target in dict.fromkeys(each.target for each in sets):
        uses_system_rocm = any(each.system_rocm for each in sets if each.target == target)
        warn_of_host(probe_host(), target, out, uses_system_rocm=uses_system_rocm)
    records = _relevant_records(sets)
    for step in due:
        if investigation.record_of(step):
            continue  # It has begun, and a stage that faulted or froze is not run again.
        if danger := danger_in(step.request, step.wheel_set, records):
            out.warn(f"{step.key} {danger}", DANGER_REMEDY)


def _relevant_records(sets: list[WheelSet]) -> list[Stored]:
    """Return the records that may be about these sets. Keeping all of thousands is slow."""
    if not sets:
        return []
    return [
        stored
        for stored in all_records()
        if any(is_for_its_target(wheel_set, stored.record) for wheel_set in sets)
    ]


def _worst_status(comparison: Comparison, named: list[str], out: Terminal) -> int:
    """Also print each reason against status 0 that the table lacks."""
    endings = [(each, ending_of(each.record, each.error)) for each in comparison.outcomes]
    some_set_passed = any(ending.status == 0 for _, ending in endings)
    statuses = [0]
    for outcome, ending in endings:
        if outcome.record:
            print_asked_defects(outcome.record, out)
        if ending.error and not outcome.error:
            if isinstance(ending.error, BadInput) and some_set_passed and outcome.name not in named:
                continue  # --all means the sets that have what the stages need.
            out.problem(f"{outcome.name}: {ending.error.problem}", ending.error.remedy)
        statuses.append(ending.status)
    return 1 if 1 in statuses else max(statuses)
