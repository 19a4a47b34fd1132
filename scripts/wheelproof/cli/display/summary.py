"""How a run ends: what failed and why, which workarounds helped, and what to do next."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator

from wheelproof.cli.terminal import Terminal, diagnosis_lines
from wheelproof.diagnosis import CauseId, workaround_named
from wheelproof.emulator import seeds
from wheelproof.evidence.defects import DefectTally
from wheelproof.evidence.targets import target_of
from wheelproof.host.hardware import known_bad
from wheelproof.limits import MAX_BUDGET
from wheelproof.pages import words
from wheelproof.pages.failures import failures_of
from wheelproof.records.chance import runs_to_decide
from wheelproof.records.model import NOT_EMULATED, Record, StageResult
from wheelproof.records.places import EMULATED
from wheelproof.records.store import Stored
from wheelproof.running.pipeline import RunResult
from wheelproof.running.plugin_checks import warning_of_a_mix
from wheelproof.stages import COMMAND, INSTALL, role_of
from wheelproof.text import count
from wheelproof.workspace import Workspace, shown

_STACK_LINES = 12


def summarise(result: RunResult, out: Terminal, *, sweep: bool, can_resume: bool) -> None:
    stored, record = result.stored, result.stored.record
    if record.tested_nothing:
        out.say(f"{record.set.name}: nothing was tested, so there is no record.", "bold")
        return
    for stages in _grouped_failures(record):
        _print_failures(stored, stages, out, sweep=sweep)
    _print_defects(record, out)
    for problem, remedy in _warnings(result):
        out.say()
        out.warn(problem, remedy)
    out.say(f"\n{record.set.name}: {_tally(record)}", "fail" if record.set_failures else "bold")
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


def _warnings(result: RunResult) -> Iterator[tuple[str, str]]:
    record = result.stored.record
    if result.obstacle:
        yield f"not every stage was judged: {result.obstacle.problem}", result.obstacle.remedy
    mix = warning_of_a_mix(record.versions)
    if mix and not record.venv_changed:
        yield mix, "Some mixes work, as only a GPU can show. If it fails, try all at one version."
    if record.set_failures:
        for rule in known_bad(record.host, record.gpu):
            yield f"on this machine, {rule.problem}", rule.fix


def _print_caveats(record: Record, out: Terminal) -> None:
    if record.was_cut_short:
        out.say("--timeout was far below the default, so timeouts do not count against the set.")
    if record.venv_changed:
        out.say("This is the record of a changed venv, and has a row of its own.", "warning")
    for caveat in words.caveats(record):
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
        phrases += [words.defects_headline(defects, record.place), words.defects_remark(defects)]
    return words.listed(*phrases)


def _print_defects(record: Record, out: Terminal) -> None:
    defects = DefectTally.of_record(record)
    title = "\nKnown defects. Every build has some, so they do not count against it:"
    out.section(title, list(map(str, defects.present)), "warning")
    for stage in record.stages:
        if stage.name in defects.not_judged and stage.status != "skipped":
            out.say(f"\n{stage.name} could not be judged: {stage.error}", "warning")


def _grouped_failures(record: Record) -> list[list[StageResult]]:
    """Group the stages that failed alike, so that each kind of failure is explained once."""
    groups = defaultdict(list)
    for stage in record.set_failures:
        failures = failures_of(stage, record)
        ways = [(f.workaround, f.status, f.cause, f.explanation, f.fix) for f in failures]
        orders = [seeds.of_failure(record, stage, failure.workaround) for failure in failures]
        groups[*ways, *orders, *stage.cures, words.unproven_pass(stage)].append(stage)
    return list(groups.values())


def _print_failures(
    stored: Stored, stages: list[StageResult], out: Terminal, *, sweep: bool
) -> None:
    first = stages[0]
    names = ", ".join(stage.name for stage in stages)
    path = shlex.quote(shown(stored.path))
    for failure in failures_of(first, stored.record):
        lines = diagnosis_lines(failure.error, failure.explanation, failure.fix)
        if first.kernel_log and failure.workaround is None:
            lines.append(f"kernel: {first.kernel_log[0]}")
        if first.stack and first.cause == CauseId.STALLED and failure.workaround is None:
            lines += ["stack:", *first.stack.splitlines()[:_STACK_LINES]]
        lines = [line.replace("report RECORD`", f"report {path}`") for line in lines]
        lines += words.seed_lines(seeds.of_failure(stored.record, first, failure.workaround))
        if log := stored.log_path(failure.log):
            lines.append(f"log: {shown(log)}")
        out.section(f"\n{names}: {failure.outcome} ({failure.cause})", lines, failure.status)
    for name in first.cures:
        if cure := workaround_named(name):
            counts = f"{first.count_without(name)} runs failed without it"
            counts += f", and {first.count_with(name)} with"
            passed = stored.record.place.qualified("It passed")
            out.say(f"{passed} with {cure.title} ({counts}):", "warning", indent=2)
            out.verbatim(f"\n{cure.recipe}")
    if first.passed_with and not (first.cures or sweep):
        out.say(f"workaround: {inconclusive(first)}", "warning", indent=2)


def _next_steps(result: RunResult, can_resume: bool) -> list[str]:
    path, record = result.stored
    if result.obstacle:
        step = "add --resume to run the remaining stages" if can_resume else "run this again"
        return [f"once that is put right, {step}."]
    steps = []
    if record.existing_environment:
        pass  # jaxcheck goes on to a repair.
    elif record.place is EMULATED and _has_an_unexplained_program(record):
        steps.append(
            "if it also fails on a CPU set, without --emulate, the failure is the program's own. "
            "`wheelproof sets --target cpu` lists them."
        )
    elif any(not stage.cures for stage in record.set_failures):
        target = f" --target {target_of(record.set)}" if record.compiled_for else ""
        steps.append(f"`wheelproof recommend{target}` names a set that works.")
    elif record.is_suite_run and not record.variant:
        steps.append(f"`wheelproof install {record.set.name} --venv jax-env` builds it for you.")
    workspace = Workspace.find()
    if record.programs or record.venv_changed or not workspace.is_checkout:
        return steps
    submit = "wheelproof submit"
    if not path.resolve().is_relative_to(workspace.results.resolve()):
        submit += f" {shlex.quote(shown(path))}"
    return [*steps, f"`{submit}` shares this result."]


def _has_an_unexplained_program(record: Record) -> bool:
    failures = [stage for stage in record.failures if stage.name in record.programs]
    return any(stage.cause == CauseId.UNKNOWN for stage in failures)


def _print_sweep(record: Record, out: Terminal) -> None:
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
                luck = ""
                if name in stage.passed_with and not stage.is_cured_by_nature(name):
                    luck = f"chance of luck: {float(stage.chance_of_luck(name)):.1%}"
                rows.append([words.title_of(name), str(stage.count_with(name)), luck])
            out.table(["With", "Failed", ""], rows)


def _sweep_conclusion(stage: StageResult) -> str:
    if cures := list(filter(None, map(workaround_named, stage.cures))):
        return "helped by " + "; ".join(f"{cure.title} {cure.xla_flag}".strip() for cure in cures)
    if stage.passed_with:
        return inconclusive(stage)
    if stage.status != "ok":
        return "no flag helped"
    if stage.broken_by:
        return f"broken by {'; '.join(map(words.title_of, stage.broken_by))}"
    return "inconclusive: it failed only with a flag, and too seldom to blame that"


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
        f"inconclusive. It failed {without} runs without {words.title_of(name)} "
        f"and 0 of {passes} with, which may be luck. "
        f"About {count(more, 'more run')} would decide{remedy}."
    )
