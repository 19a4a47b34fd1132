"""How the tasks that run stages end: the summary, the JSON and the exit status."""

import argparse

from wheelproof.cli.commands._status import Ending, ending_of, named_defects_present
from wheelproof.cli.display.comparison import Comparison
from wheelproof.cli.display.repair import print_advice
from wheelproof.cli.display.summary import summarise
from wheelproof.cli.terminal import Terminal, print_json
from wheelproof.errors import BadInput, CannotJudge
from wheelproof.investigating.repairing.repairs import Repair
from wheelproof.records.model import Record
from wheelproof.records.places import LINKED
from wheelproof.running.pipeline import RunResult
from wheelproof.workspace import shown


def conclude(
    result: RunResult, args: argparse.Namespace, out: Terminal, advice: Repair | None = None
) -> int:
    """Print how the run ended, with any advice on a repair last, and return 0 or 1.

    If nothing failed and yet the run is no pass, the reason is raised.
    """
    path, record = result.stored
    obstacle = result.obstacle
    ending = ending_of(record, obstacle.error() if obstacle else None)
    # An environment is named after its GPU, so once it has one, this record is no longer its own.
    can_resume = "resume" in args and not (record.existing_environment and record.place is LINKED)
    if obstacle and obstacle.is_limit:
        can_resume = False  # The other stages have run, and that one would end the same.
    if ending.failures or not obstacle:
        summarise(result, out, sweep=args.sweep, can_resume=can_resume)
    results: dict[str, object] = {"path": path, "record": record}
    if error := ending.error:
        if result.is_saved and not record.tested_nothing:
            error.results = results
            if obstacle:
                error.remedy += f" The stages that finished are in {shown(path)}."
            if obstacle and can_resume and "--resume" not in error.remedy:
                error.remedy += " Add --resume to run the rest."
        raise error
    _name_defects_present(record, out)
    if advice:
        print_advice(advice, out)
        results["repair"] = advice.as_json()
    if args.json:
        print_json(results)
    return ending.status


def comparison_status(comparison: Comparison, args: argparse.Namespace) -> int:
    """Print each reason against status 0 that the table lacks, and return the sets' worst status.

    A comparison that had to stop gives 3 even after a failure, since it must be run again.
    """
    if comparison.stopped:
        return CannotJudge.exit_status
    out = Terminal(stderr=args.json)
    named = [name.strip().lower() for name in (args.name, *args.others) if name]
    endings = [
        (each, ending_of(each.record, each.error) if each.record else Ending(error=each.error))
        for each in comparison.outcomes
    ]
    some_set_passed = any(ending.status == 0 for _, ending in endings)
    statuses = [0]
    for outcome, ending in endings:
        if outcome.record:
            _name_defects_present(outcome.record, out)
        if ending.error and not outcome.error:
            is_lacking = isinstance(ending.error, BadInput)
            if is_lacking and some_set_passed and outcome.name.lower() not in named:
                continue  # --all means the sets that have what the stages need.
            out.problem(f"{outcome.name}: {ending.error.problem}", ending.error.remedy)
        statuses.append(ending.status)
    return 1 if 1 in statuses else max(statuses)


def _name_defects_present(record: Record, out: Terminal) -> None:
    if names := ", ".join(stage.name for stage in named_defects_present(record)):
        out.say(f"{record.set.name} has defects that were asked for: {names}", "fail")
