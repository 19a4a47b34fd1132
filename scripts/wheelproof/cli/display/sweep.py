"""What the tries with workarounds have shown, with the counts."""

from wheelproof.cli.terminal import Terminal
from wheelproof.diagnosis import workaround_named
from wheelproof.limits import MAX_BUDGET
from wheelproof.pages.words import title_of
from wheelproof.records.chance import runs_to_decide
from wheelproof.records.model import Record, StageResult
from wheelproof.text import count


def print_sweep(record: Record, out: Terminal) -> None:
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
            out.say(f"\n{title}: {stage.name}: {_conclusion(stage)}")
            rows = [["no flag", str(stage.count_with(None)), ""]]
            for name in stage.workarounds:
                rows.append([title_of(name), str(stage.count_with(name)), _remark(stage, name)])
            out.table(["With", "Failed", ""], rows)


def _conclusion(stage: StageResult) -> str:
    if cures := list(filter(None, map(workaround_named, stage.cures))):
        return "helped by " + "; ".join(f"{cure.title} {cure.xla_flag}".strip() for cure in cures)
    if stage.passed_with:
        return inconclusive(stage)
    if stage.status != "ok":
        return "no flag helped"
    if stage.broken_by:
        return f"broken by {'; '.join(map(title_of, stage.broken_by))}"
    return "inconclusive: it failed only with a flag, and too seldom to blame that"


def _remark(stage: StageResult, name: str) -> str:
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
