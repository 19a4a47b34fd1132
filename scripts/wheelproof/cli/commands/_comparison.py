"""`run A B` and `run --all`: test several sets, and say whether to move."""

import argparse
import hashlib
from dataclasses import replace
from datetime import UTC, datetime

from wheelproof.cli.commands._conclusion import comparison_status
from wheelproof.cli.commands._evidence import all_records, danger_in, gather, warn_of_danger
from wheelproof.cli.commands._host_warnings import warn_of_host
from wheelproof.cli.commands._options import backend_from
from wheelproof.cli.commands._set_request import request_for, target_to_test
from wheelproof.cli.display.comparison import Comparison, as_json, print_comparison
from wheelproof.cli.display.progress import Progress
from wheelproof.cli.display.summary import summarise
from wheelproof.cli.terminal import Terminal, print_json
from wheelproof.errors import BadInput, CannotJudge, Interrupted
from wheelproof.evidence.advice import recommend
from wheelproof.evidence.danger import stages_harmed, standing_harms
from wheelproof.evidence.matching import is_for_its_target
from wheelproof.evidence.targets import target_of
from wheelproof.host.coverage import why_no_set
from wheelproof.host.model import Host
from wheelproof.host.probe import machine_id, probe_host
from wheelproof.investigating.comparing import choice
from wheelproof.investigating.comparing.advice import advise
from wheelproof.investigating.comparing.driver import Driver
from wheelproof.investigating.comparing.outcome import SetOutcome
from wheelproof.investigating.comparing.state import SetProgress, State, StateFile
from wheelproof.records.store import Stored
from wheelproof.running.pipeline import RunResult
from wheelproof.running.request import Request
from wheelproof.sets.definition import is_same_definition
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import find_set
from wheelproof.text import count, natural
from wheelproof.workspace import Workspace

_CHANGE_NO_RESULT = ("json", "pause", "resume", "restart")
"""The flags that may differ between a comparison's command and the one that continues it."""


def compare_sets(args: argparse.Namespace, workspace: Workspace, out: Terminal) -> int:
    """Start or continue the comparison, print how it ended, and return the exit status."""
    if args.venv:
        raise BadInput("--venv holds one set, and this compares several", "Drop --venv.")
    named = _named_sets(args, workspace)
    file = StateFile.of(_question(args, workspace))
    with file.claimed():
        state = _earlier_state(args, file, out) or _new_state(args, named, workspace, out)
        sets = _sets_of(state, workspace)
        requests = {each.name: request_for(each, args, workspace) for each in sets}
        _announce(state, sets, requests, workspace, out)

        def print_summary(result: RunResult) -> None:
            can_resume = not state.entries[result.stored.record.set.name].is_finished
            summarise(result, out, sweep=args.sweep, can_resume=can_resume)

        try:
            outcomes, stopped = Driver(state, file, requests, Progress(out), print_summary).run()
        except Interrupted:
            out.say("Run the same command again to continue the comparison.")
            raise
    records = _records_for(sets, workspace)
    outcomes = [_with_other_records(outcome, records) for outcome in outcomes]
    comparison = Comparison(state, outcomes, advise(outcomes[0], outcomes[1:]), stopped)
    print_comparison(comparison, out)
    if args.json:
        print_json(as_json(comparison))
    return comparison_status(comparison, args)


def _records_for(sets: list[WheelSet], workspace: Workspace) -> list[Stored]:
    """Return the records that may be about these sets. Keeping all of thousands is slow."""
    if not sets:
        return []
    return [
        stored
        for stored in all_records(workspace)
        if any(is_for_its_target(wheel_set, stored.record) for wheel_set in sets)
    ]


def _with_other_records(outcome: SetOutcome, records: list[Stored]) -> SetOutcome:
    if outcome.record is None:
        return outcome
    wheel_set = outcome.record.set
    harms = standing_harms(wheel_set, records, here=machine_id())
    dangerous = frozenset(harm.stage.name for harm in harms)
    harmed = stages_harmed(one for one in records if is_same_definition(wheel_set, one.record.set))
    return replace(outcome, dangerous=dangerous, harmed=frozenset(harmed))


def _named_sets(args: argparse.Namespace, workspace: Workspace) -> list[WheelSet]:
    names = [] if args.name is None else [args.name, *args.others]
    sets: dict[str, WheelSet] = {}
    for name in names:
        wheel_set = find_set(workspace, name)
        if wheel_set.name in sets:
            remedy = "Name each set once. --repeat N runs its stages N times."
            raise BadInput(f"{wheel_set.name} is named twice", remedy)
        sets[wheel_set.name] = wheel_set
    return list(sets.values())


def _question(args: argparse.Namespace, workspace: Workspace) -> dict[str, object]:
    """Return all that two commands must share for one to continue the other."""
    question = {flag: value for flag, value in vars(args).items() if flag not in _CHANGE_NO_RESULT}
    if args.script and args.script.is_file():
        question["script"] = hashlib.sha256(args.script.read_bytes()).hexdigest()
    # The machines of a cluster share a home folder.
    return question | {"results": workspace.results, "machine": machine_id()}


def _earlier_state(args: argparse.Namespace, file: StateFile, out: Terminal) -> State | None:
    """Return the comparison to continue: one that was cut off, or with --resume the last one."""
    state = None if args.restart else file.read()
    if state is None and args.resume:
        raise BadInput(
            "nothing to resume: no comparison has started here with these sets and flags",
            "Give the same sets and flags as before, or leave out --resume to start one.",
        )
    if state is None or (state.has_ended and not args.resume):
        return None
    started = f"{state.started.astimezone():%Y-%m-%d %H:%M}"
    out.say(f"Continuing the comparison of {started}. --restart starts a new one.")
    return state


def _new_state(
    args: argparse.Namespace, named: list[WheelSet], workspace: Workspace, out: Terminal
) -> State:
    """Choose the sets and the baseline, which is tested first."""
    if not args.all:
        return _state_of(named, named[0].name, "it is named first", {})
    host = probe_host()
    backend = backend_from(args)
    is_free_of_the_gpu = named and not backend.uses_device
    target = target_of(named[0]) if is_free_of_the_gpu else target_to_test(host, backend, out)
    evidence = gather(workspace)
    names = {wheel_set.name for wheel_set in named}
    fitting = [each for each in evidence.sets if target_of(each) == target]
    fitting = [each for each in fitting if each.name not in names]
    fitting.sort(key=lambda wheel_set: natural(wheel_set.name))
    left_out = _left_out(fitting, args, host, workspace)
    chosen = named + [each for each in fitting if each.name not in left_out]
    if named:
        return _state_of(chosen, named[0].name, "it is named first", left_out)
    if not chosen:
        raise why_no_set(host, target, evidence.sets) or _nothing_to_test(target, left_out)
    advice = recommend(target, evidence.matrix.rows, evidence.sets, host=host)
    baseline, reason = choice.choose_baseline(fitting, left_out, choice.active_venv(), advice)
    return _state_of(chosen, baseline, reason, left_out)


def _state_of(sets: list[WheelSet], baseline: str, reason: str, left_out: dict[str, str]) -> State:
    in_order = sorted(sets, key=lambda wheel_set: wheel_set.name != baseline)
    entries = {wheel_set.name: SetProgress(wheel_set.fingerprint) for wheel_set in in_order}
    return State(datetime.now(UTC), baseline, reason, entries, left_out)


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


def _nothing_to_test(target: str, left_out: dict[str, str]) -> CannotJudge:
    reasons = "".join(f"\n  {name}: {reason}" for name, reason in left_out.items())
    return CannotJudge(
        f"there is no set for {target} to test here{reasons}",
        "`wheelproof sets --all` lists the sets, and `wheelproof new-session` starts one.",
    )


def _sets_of(state: State, workspace: Workspace) -> list[WheelSet]:
    """Read the comparison's sets, and forget the run of any whose definition has changed."""
    sets = []
    for name, entry in state.entries.items():
        try:
            wheel_set = find_set(workspace, name)
        except BadInput as error:
            remedy = "Restore that set's file, or add --restart to compare the sets as they are."
            raise BadInput(error.problem, remedy) from None
        if entry.fingerprint != wheel_set.fingerprint:
            state.entries[name] = SetProgress(wheel_set.fingerprint)
        sets.append(wheel_set)
    return sets


def _announce(
    state: State,
    sets: list[WheelSet],
    requests: dict[str, Request],
    workspace: Workspace,
    out: Terminal,
) -> None:
    """Say what will be tested, and give every warning now, while the user is still there."""
    out.say(f"Testing {count(len(sets), 'set')}: {', '.join(state.entries)}", "bold")
    out.say(f"The baseline is {state.baseline}: {state.baseline_reason}.")
    for name, reason in state.left_out.items():
        out.say(f"Leaving out {name}: {reason}.")
    to_run = [each for each in sets if not state.entries[each.name].is_finished]
    on_device = [each for each in to_run if requests[each.name].uses_device]
    for target in dict.fromkeys(each.target for each in on_device):
        uses_system_rocm = any(each.system_rocm for each in on_device if each.target == target)
        warn_of_host(probe_host(), target, out, uses_system_rocm=uses_system_rocm)
    records = _records_for(on_device, workspace)
    for wheel_set in on_device:
        if state.entries[wheel_set.name].older_records is not None:
            continue  # It has begun, and a stage that faulted or froze is not run again.
        if danger := danger_in(requests[wheel_set.name], wheel_set, records):
            warn_of_danger(f"{wheel_set.name} {danger}", out)
