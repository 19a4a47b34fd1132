"""How the tasks that run stages end: the summary, the JSON and the exit status."""

import argparse

from wheelproof.display.comparison import Comparison
from wheelproof.display.repair import Advice, print_advice
from wheelproof.display.summary import reached_nothing, summarise
from wheelproof.errors import BadInput, CannotJudge
from wheelproof.records.model import NOT_INSTALLED
from wheelproof.records.places import LINKED
from wheelproof.running.pipeline import Result
from wheelproof.running.plan import named_jobs
from wheelproof.stages import COMMAND
from wheelproof.terminal import Terminal, print_json
from wheelproof.workspace import shown


def conclude(
    result: Result, args: argparse.Namespace, out: Terminal, advice: Advice | None = None
) -> int:
    """Print how the run ended, with any advice on a repair last, and return its exit status.

    A failed stage gives 1 whatever else happened. Without one, what stopped the run is raised.
    A known defect counts only if --stages asks about it by name.
    """
    path, record = result.stored
    named = [job.name for job in named_jobs(getattr(args, "stages", None) or [])]
    failures = record.set_failures or [stage for stage in record.failures if stage.name in named]
    # An environment is named after its GPU, so once it has one, this record is no longer its own.
    can_resume = "resume" in args and not (record.existing_environment and record.place is LINKED)
    if result.obstacle and result.obstacle.is_limit:
        can_resume = False  # The other stages have run, and that one would end the same.
    if result.obstacle and not failures:
        error = result.obstacle.error()
        if result.is_saved:
            error.remedy += f" The stages that finished are in {shown(path)}."
        if result.is_saved and can_resume and "--resume" not in error.remedy:
            error.remedy += " Add --resume to run the rest."
        raise error
    command = record.stage(COMMAND.name)
    if command and command.cause == NOT_INSTALLED and not failures:
        raise BadInput(
            f"--command: {command.error}",
            "Name one that is in the venv's bin folder or on PATH, or give an executable's path.",
        )
    summarise(result, out, sweep=args.sweep, can_resume=can_resume)
    if advice:
        print_advice(advice, out)
    if args.json:
        repair = {"repair": advice.as_json()} if advice else {}
        print_json({"path": path, "record": record, **repair})
    if failures:
        return 1
    if reached_nothing(record):
        return BadInput.exit_status
    return 0


def comparison_status(comparison: Comparison, args: argparse.Namespace) -> int:
    """Return the status that one set's run would, for all the sets together.

    A comparison that had to stop gives 3 even after a failure, since it must be run again.
    """
    if comparison.stopped:
        return CannotJudge.exit_status
    named = {job.name for job in named_jobs(args.stages or [])}
    records = [outcome.record for outcome in comparison.outcomes if outcome.record]
    for record in records:
        if record.set_failures or any(stage.name in named for stage in record.failures):
            return 1
    if errors := [outcome.error for outcome in comparison.outcomes if outcome.error]:
        return max(error.exit_status for error in errors)
    if all(map(reached_nothing, records)):
        return BadInput.exit_status
    return 0
