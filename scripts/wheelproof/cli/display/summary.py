"""How a run ends: what failed and why, which workarounds helped, and what to do next."""

import shlex
from collections import Counter, defaultdict

from wheelproof.cli.terminal import Terminal
from wheelproof.diagnosis import CauseId, workaround_named
from wheelproof.evidence.defects import DefectTally
from wheelproof.host.hardware import known_bad
from wheelproof.limits import MAX_BUDGET
from wheelproof.pages.failures import Failure, failures_of
from wheelproof.pages.words import (
    caveats,
    defects_headline,
    defects_remark,
    listed,
    title_of,
    unproven_pass,
)
from wheelproof.records import places
from wheelproof.records.chance import runs_to_decide
from wheelproof.records.model import NOT_EMULATED, Record, StageResult
from wheelproof.records.store import Stored
from wheelproof.running.pipeline import RunResult
from wheelproof.running.plugin_checks import warning_of_a_mix
from wheelproof.stages import COMMAND, INSTALL, role_of
from wheelproof.text import count
from wheelproof.workspace import Workspace, shown

_STACK_LINES = 12


def summarise(result: RunResult, out: Terminal, *, sweep: bool, can_resume: bool) -> None:
    """Print each failure with its cause and fix, the tally, and the next step."""
    stored, record = result.stored, result.stored.record
    if record.tested_nothing:
        out.say(f"{record.set.name}: nothing was tested, so there is no record.", "bold")
        return
    for stages in _grouped_failures(record):
        _print_failures(stored, stages, out, sweep=sweep)
    _print_defects(record, out)
    if result.obstacle:
        problem = f"not every stage was judged: {result.obstacle.problem}"
        _warn(problem, result.obstacle.remedy, out)
    _warn_of_a_mix(record, out)
    if record.set_failures:
        for rule in known_bad(record.host, record.gpu):
            _warn(f"on this machine, {rule.problem}", rule.fix, out)
    out.say()
    out.say(f"{record.set.name}: {_tally(record)}", "fail" if record.set_failures else "bold")
    _print_caveats(record, out)
    command = record.stage(COMMAND.name)
    if command and command.status == "ok" and (log := stored.log_path(command.log)):
        out.say(f"Log: {shown(log)}")
    if result.is_saved:
        out.say(f"Record: {shown(stored.path)}")
    else:
        out.say(f"Record: {shown(stored.path)} lacks the last results, so keep this text.", "fail")
    if steps := _next_steps(result, can_resume):
        out.say("Next: " + "\n      ".join(steps))
    if sweep:
        _print_sweep(record, out)


def _warn(problem: str, remedy: str, out: Terminal) -> None:
    out.say()
    out.problem(problem, remedy, "warning")


def _warn_of_a_mix(record: Record, out: Terminal) -> None:
    mix = warning_of_a_mix({package.name: package.version for package in record.packages})
    if mix is None or record.venv_changed:
        return
    remedy = "Some mixes work, and only a run on the GPU can tell whether this one does."
    if record.set_failures:
        remedy = "Try them all at one version before you report a failure."
    elif record.place.computes and record.place is not places.CPU:
        remedy = "None is needed for what has passed here. If other work fails, suspect the mix."
    _warn(mix, remedy, out)


def _print_caveats(record: Record, out: Terminal) -> None:
    if record.was_cut_short:
        out.say(
            "--timeout was far below the default, so its timeouts do not count against the set."
        )
    if record.venv_changed:
        out.say("This is the record of a changed venv, and has a row of its own.", "warning")
    for caveat in caveats(record):
        out.say(caveat)


def _tally(record: Record) -> str:
    """Count the stages by status. What only compiled, or passed in emulation, is not called ok."""
    counts: Counter[str] = Counter()
    not_emulated = 0
    defects = DefectTally.of_record(record)
    for stage in record.stages:
        if defects and role_of(stage.name).is_defect:
            continue
        if stage.cause == NOT_EMULATED:
            not_emulated += 1
        elif stage.status == "skipped":
            counts[stage.status] += 1
        elif stage.status != "ok" or record.place.has_whole_set:
            counts[record.place.qualified(stage.status)] += 1
        elif stage.name != INSTALL:
            counts[record.place.passed] += 1
    phrases = [f"{number} {status}" for status, number in counts.items()]
    if not_emulated:
        phrases.append(f"{not_emulated} not emulated")
    if defects:
        phrases += [defects_headline(defects, record.place), defects_remark(defects)]
    return listed(*phrases)


def _print_defects(record: Record, out: Terminal) -> None:
    """Name the known defects that showed, and say why any could not be judged."""
    defects = DefectTally.of_record(record)
    if defects.present:
        out.say(
            "\nKnown defects. Every build has some, so they do not count against it:", "warning"
        )
    for sighting in defects.present:
        out.say(str(sighting), indent=2)
    for stage in record.stages:
        if stage.name in defects.not_judged and stage.status != "skipped":
            out.say(f"\n{stage.name} could not be judged: {stage.error}", "warning")


def _grouped_failures(record: Record) -> list[list[StageResult]]:
    """Group the stages that failed alike, so that each kind of failure is explained once."""
    groups = defaultdict(list)
    for stage in record.set_failures:
        failures = failures_of(stage, record)
        ways = [(f.workaround, f.status, f.cause, f.explanation, f.fix) for f in failures]
        groups[*ways, *stage.cures, unproven_pass(stage)].append(stage)
    return list(groups.values())


def _print_failures(
    stored: Stored, stages: list[StageResult], out: Terminal, *, sweep: bool
) -> None:
    """Explain stages that failed alike, by the first of them."""
    first = stages[0]
    names = ", ".join(stage.name for stage in stages)
    path = shlex.quote(shown(stored.path))
    for failure in failures_of(first, stored.record):
        out.say()
        out.say(f"{names}: {failure.outcome} ({failure.cause})", failure.status)
        for line in _details(first, failure):
            out.say(line.replace("report RECORD`", f"report {path}`"), indent=2)
        if log := stored.log_path(failure.log):
            out.say(f"log: {shown(log)}", indent=2)
    for name in first.cures:
        if cure := workaround_named(name):
            counts = f"{first.count_without(name)} runs failed without it"
            counts += f", and {first.count_with(name)} with"
            passed = stored.record.place.qualified("It passed")
            out.say(f"{passed} with {cure.title} ({counts}):", "warning", indent=2)
            out.verbatim(f"\n{cure.recipe}")
    if first.passed_with and not (first.cures or sweep):
        out.say(f"workaround: {inconclusive(first)}", "warning", indent=2)


def _details(stage: StageResult, failure: Failure) -> list[str]:
    lines = [f"error: {failure.error}", f"cause: {failure.explanation}", f"fix: {failure.fix}"]
    if stage.kernel_log and failure.workaround is None:
        lines.append(f"kernel: {stage.kernel_log[0]}")
    if stage.stack and stage.cause == CauseId.STALLED and failure.workaround is None:
        lines += ["stack:", *stage.stack.splitlines()[:_STACK_LINES]]
    return lines


def _next_steps(result: RunResult, can_resume: bool) -> list[str]:
    path, record = result.stored
    if result.obstacle and can_resume:
        return ["once that is put right, add --resume to run the remaining stages."]
    if result.obstacle:
        return ["once that is put right, run this again."]
    steps = []
    if record.existing_environment:
        pass  # jaxcheck goes on to a repair.
    elif any(not stage.cures for stage in record.set_failures):
        steps.append("`wheelproof recommend` names a set that works.")
    elif record.is_suite_run and not record.variant:
        steps.append(f"`wheelproof install {record.set.name} --venv jax-env` builds it for you.")
    workspace = Workspace.find()
    if record.programs or record.venv_changed or not workspace.is_checkout:
        return steps
    submit = "wheelproof submit"
    if not path.resolve().is_relative_to(workspace.results.resolve()):
        submit += f" {shlex.quote(shown(path))}"
    return [*steps, f"`{submit}` shares this result."]


def _print_sweep(record: Record, out: Terminal) -> None:
    """Print what helped and what did harm, for each stage in which any run failed."""
    swept = [stage for stage in record.stages if stage.workarounds]
    title = record.place.qualified("Sweep")
    if not record.failures:
        runs = min((len(stage.plain_attempts) for stage in swept), default=1)
        out.say(
            f"\n{title}: every stage passed without a flag, in {count(runs, 'run')}, "
            "so none helped. A rarer failure needs --repeat N."
        )
    for stage in swept:
        if any(attempt.status != "ok" for attempt in stage.attempts):
            out.say(f"\n{title}: {stage.name}: {_sweep_conclusion(stage)}")
            rows = [["no flag", str(stage.count_with(None)), ""]]
            for name in stage.workarounds:
                rows.append(
                    [title_of(name), str(stage.count_with(name)), _chance_of_luck(stage, name)]
                )
            out.table(["With", "Failed", ""], rows)


def _sweep_conclusion(stage: StageResult) -> str:
    if cures := list(filter(None, map(workaround_named, stage.cures))):
        return "helped by " + "; ".join(f"{cure.title} {cure.xla_flag}".strip() for cure in cures)
    if stage.passed_with:
        return inconclusive(stage)
    if stage.status != "ok":
        return "no flag helped"
    if stage.broken_by:
        return f"broken by {'; '.join(map(title_of, stage.broken_by))}"
    return "inconclusive: it failed only with a flag, and too seldom to blame that"


def _chance_of_luck(stage: StageResult, name: str) -> str:
    if name in stage.passed_with and not stage.is_cured_by_nature(name):
        return f"chance of luck: {float(stage.chance_of_luck(name)):.1%}"
    return ""


def inconclusive(stage: StageResult) -> str:
    """Say what the runs show of a workaround that passed but has no credit, and what would."""
    name = stage.passed_with[0]
    without, passes = stage.count_without(name), stage.count_with(name).runs
    more = runs_to_decide(without, passes, stage.rivals_of(name))
    more += (len(stage.passed_with) - 1) * (more // 2)
    budget = len(stage.attempts) + 2 * more
    remedy = f": add --resume --budget {min(budget, MAX_BUDGET)}"
    if len(stage.attempts) + more > MAX_BUDGET:
        remedy = ", which is beyond the largest --budget. Make the failure more frequent"
    return (
        f"inconclusive. It failed {without} runs without {title_of(name)} and 0 of {passes} with, "
        f"which may be luck. About {count(more, 'more run')} would decide{remedy}."
    )
