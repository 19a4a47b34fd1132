"""How a comparison ends: one table and the advice, or the same as JSON."""

from dataclasses import dataclass

from wheelproof.backends import backend_of
from wheelproof.cli.terminal import Terminal
from wheelproof.errors import CannotJudge
from wheelproof.evidence.defects import DefectTally
from wheelproof.evidence.diff import Diff, tested_stages
from wheelproof.investigating.comparing import ComparisonPlan, SetOutcome
from wheelproof.investigating.stay_or_move import Advice, why_not_comparable
from wheelproof.pages.words import defects_headline, listed, outcome_and_cause_of
from wheelproof.records.model import Record
from wheelproof.stages import INSTALL, role_of
from wheelproof.text import count, one_line

_MAX_FAILURES = 3
_MAX_CELL_LENGTH = 200
_DIFF_KEYS = (
    "compared",
    "fixes",
    "may_fix",
    "breaks",
    "still_fails",
    "also_fails",
    "untested",
    "new_faults",
    "fails_elsewhere",
    "fixes_defects",
    "brings_defects",
)


@dataclass(frozen=True)
class Comparison:
    plan: ComparisonPlan
    outcomes: list[SetOutcome]
    """The baseline's is the first."""
    advice: Advice
    stopped: CannotJudge | None


def print_comparison(comparison: Comparison, out: Terminal) -> None:
    plan, advice = comparison.plan, comparison.advice
    rows = []
    for outcome in comparison.outcomes:
        against = _baseline_cell(outcome, comparison)
        rows.append([outcome.name, _tested_cell(outcome), _result_cell(outcome), against])
    for name, reason in plan.left_out.items():
        rows.append([name, "-", one_line(f"left out: {reason}", _MAX_CELL_LENGTH), "-"])
    out.say()
    out.table(["Set", "Tested", "Result", "Against the baseline"], rows)
    out.say(f"\n{advice.text}", "bold")
    for note in advice.notes:
        out.say(note)
    if comparison.stopped:
        out.problem(comparison.stopped.problem, comparison.stopped.remedy, "cannot judge")
    elif steps := _next_steps(comparison):
        out.say("Next: " + "\n      ".join(steps))


def as_json(comparison: Comparison) -> dict[str, object]:
    plan, advice = comparison.plan, comparison.advice
    sets = [_set_as_json(each, advice.moves.get(each.name)) for each in comparison.outcomes]
    return {
        "baseline": {"name": plan.names[0], "reason": plan.baseline_reason},
        "sets": sets,
        "left_out": [{"name": name, "reason": why} for name, why in plan.left_out.items()],
        "advice": {
            "action": advice.action,
            "name": advice.name,
            "text": advice.text,
            "notes": advice.notes,
        },
        "stopped": comparison.stopped,
    }


def _set_as_json(outcome: SetOutcome, move: Diff | None) -> dict[str, object]:
    stored, record = outcome.stored, outcome.record
    asked, tested = _asked_and_tested(record) if record else ([], [])
    return {
        "name": outcome.name,
        "status": _status(outcome),
        "place": record.place.name if record else None,
        "path": stored.path if stored and not stored.record.tested_nothing else None,
        "asked": asked,
        "tested": tested,
        "failures": [stage.name for stage in record.set_failures] if record else [],
        "defects": DefectTally.of_record(record) if record else None,
        "obstacle": outcome.error,
        "against_baseline": {key: getattr(move, key) for key in _DIFF_KEYS} if move else None,
    }


def _status(outcome: SetOutcome) -> str:
    """A failed stage outweighs whatever stopped the rest."""
    if outcome.record and outcome.record.set_failures:
        return "fail"
    if outcome.error:
        return "cannot judge"
    if outcome.record is None:
        return "not run"
    return "nothing tested" if outcome.record.tested_nothing else "ok"


def _asked_and_tested(record: Record) -> tuple[list[str], list[str]]:
    """Neither list has the install or the known defects."""
    names = [stage.name for stage in record.stages if stage.name != INSTALL]
    asked = [name for name in names if not role_of(name).is_defect]
    tested = tested_stages(record)
    return asked, [name for name in asked if name in tested]


def _tested_cell(outcome: SetOutcome) -> str:
    if outcome.record is None:
        return "-"
    asked, tested = _asked_and_tested(outcome.record)
    words = f"{len(tested)} of {count(len(asked), 'stage')}"
    defects = DefectTally.of_record(outcome.record)
    if judged := len(defects.present) + len(defects.absent) + len(defects.compiled):
        words += f", {count(judged, 'defect check')}"
    return words


def _result_cell(outcome: SetOutcome) -> str:
    record = outcome.record
    phrases = []
    if record:
        for stage in record.set_failures[:_MAX_FAILURES]:
            phrases.append(f"{stage.name}: {outcome_and_cause_of(stage, record)}")
        if more := record.set_failures[_MAX_FAILURES:]:
            phrases.append(f"and {len(more)} more")
    if outcome.error:
        phrases.append(f"cannot judge: {one_line(outcome.error.problem, _MAX_CELL_LENGTH)}")
    if not phrases:
        status = _status(outcome)
        phrases.append(record.place.ok if record and status == "ok" else status)
    if record and (defects := DefectTally.of_record(record)):
        phrases.append(defects_headline(defects, record.place))
    return "; ".join(phrases)


def _baseline_cell(outcome: SetOutcome, comparison: Comparison) -> str:
    baseline = comparison.outcomes[0]
    if move := comparison.advice.moves.get(outcome.name):
        return move.new.place.qualified(_changes(move))
    if outcome is baseline:
        return "-"
    reason = None
    if baseline.record and outcome.record:
        reason = why_not_comparable(baseline.record, outcome.record)
    return f"not compared: {reason}" if reason else "not compared"


def _changes(move: Diff) -> str:
    faults = "faults or freezes" if backend_of(move.new).uses_device else "faults"
    phrases = []
    for verb, stages in (
        ("fixes", move.fixes),
        ("may fix", move.may_fix),
        ("newly fails", move.breaks),
        (f"newly {faults} in", move.new_faults),
    ):
        if stages:
            phrases.append(f"{verb} {listed(*stages)}")
    for verb, defects in (("fixes", move.fixes_defects), ("brings", move.brings_defects)):
        if defects:
            phrases.append(f"{verb} {count(len(defects), 'known defect')}")
    if phrases:
        return "; ".join(phrases)
    shared = [name for name in move.compared if name != INSTALL]
    return f"nothing fixed or broken in {count(len(shared), 'stage')}"


def _next_steps(comparison: Comparison) -> list[str]:
    steps = []
    if move := comparison.advice.moves.get(comparison.advice.name or ""):
        old, new = move.old, move.new
        steps.append(f"`wheelproof diff {old.run_id} {new.run_id}` shows all that differs.")
        if new.is_suite_run:
            steps.append(f"`wheelproof install {new.run_id} --venv jax-env` builds it for you.")
    if any(outcome.error for outcome in comparison.outcomes):
        steps.append("add --resume to try again only the sets that could not be judged.")
    return steps
