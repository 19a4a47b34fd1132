"""How the tasks that run stages end: the summary, the JSON and the exit status.

What the user asked for by name ran and passed, or the status is not 0.
"""

from __future__ import annotations

import argparse
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wheelproof.cli.display.repair import print_advice
from wheelproof.cli.display.summary import summarise
from wheelproof.cli.flags import COMMAND_REMEDY
from wheelproof.cli.terminal import Terminal
from wheelproof.errors import BadInput, CannotJudge, WheelproofError
from wheelproof.evidence.defects import symptom_of
from wheelproof.records.model import FINAL_SKIPS, NO_RULES, NOT_INSTALLED, Record, StageResult
from wheelproof.records.places import LINKED
from wheelproof.running.pipeline import RunResult
from wheelproof.stages import COMMAND, LOAD, role_of
from wheelproof.text import first_few, one_line
from wheelproof.workspace import shown

if TYPE_CHECKING:  # Only a failure needs what repairs a venv, and it is slow to import.
    from wheelproof.investigating.repairing.repairs import Repair


@dataclass(frozen=True)
class Ending:
    failures: Sequence[StageResult] = ()
    error: WheelproofError | None = None
    """Why the run is no pass although nothing failed."""

    @property
    def status(self) -> int:
        if self.failures:
            return 1
        return self.error.exit_status if self.error else 0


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
    print_asked_defects(record, out)
    if advice:
        print_advice(advice, out)
        results["repair"] = advice.as_json()
    out.result(results)
    return ending.status


def print_asked_defects(record: Record, out: Terminal) -> None:
    if names := ", ".join(stage.name for stage in _asked_defects_present(record)):
        out.say(f"{record.set.name} has defects that were asked for: {names}", "fail")


def ending_of(record: Record | None, stopped_by: WheelproofError | None = None) -> Ending:
    """Judge a whole run. A failure outweighs whatever stopped the rest."""
    if record is None:
        return Ending(error=stopped_by)
    if failures := [*record.set_failures, *_asked_defects_present(record)]:
        return Ending(failures)
    return Ending(error=stopped_by or _reason_against_a_pass(record))


def _asked_defects_present(record: Record) -> list[StageResult]:
    defects = [stage for stage in _asked_stages(record) if role_of(stage.name).is_defect]
    return [stage for stage in defects if symptom_of(stage)]


def _asked_stages(record: Record) -> list[StageResult]:
    """Return the stages that were asked for by name, as a program and a benchmark always are."""
    if record.is_benchmark:
        return record.stages
    return [
        stage
        for stage in record.stages
        if stage.name in record.asked_for or not role_of(stage.name).published
    ]


def _reason_against_a_pass(record: Record) -> WheelproofError | None:
    command = record.stage(COMMAND.name)
    if command and command.cause == NOT_INSTALLED:
        return BadInput(f"--command: {command.error}", COMMAND_REMEDY)
    if unjudged := [stage for stage in _asked_stages(record) if stage.status != "ok"]:
        problem = f"asked for, but not judged: {_list_by_reason(unjudged)}"
        if any(stage.cause in (NOT_INSTALLED, NO_RULES) for stage in unjudged):
            return BadInput(problem, "Test packages that have what it needs, or leave it out.")
        if record.place.flag and not record.place.has_whole_set:
            return CannotJudge(problem, f"Leave it out, or run it without {record.place.flag}.")
        return CannotJudge(problem, "Leave it out, or run it where it can be judged.")
    if _reached_nothing(record):
        skipped = [stage for stage in record.stages if stage.status == "skipped"]
        problem = f"none of what this run is for could run: {_list_by_reason(skipped)}"
        return BadInput(problem, "Choose other stages, or other packages.")
    if record.venv_changed:
        return CannotJudge(
            "the venv changed during the run, so its passes count for no set",
            "Let nothing write into a venv under test, and `wheelproof install` a new one.",
        )
    return None


def _reached_nothing(record: Record) -> bool:
    """Say whether the environment could run none of what the run was for.

    An install alone is nothing. Nor is a link check, if stages on the device were asked for too.
    """
    ran, lacking = set(), set()
    for stage in record.stages:
        role = role_of(stage.name)
        if stage.status != "skipped":
            # To open an emulated device is only to load the plugin.
            only_loads = role.group == LOAD and role.proves == "device" and record.compiled_for
            ran.add("link" if only_loads else role.proves)
        elif stage.cause in FINAL_SKIPS:
            lacking.add(role.proves)
    return ran <= {"install"} or ("device" in lacking and "device" not in ran)


def _list_by_reason(stages: Sequence[StageResult]) -> str:
    by_reason = defaultdict(list)
    for stage in stages:
        by_reason[one_line(stage.error or "", 200)].append(stage.name)
    return "; ".join(f"{first_few(names, 4)}: {reason}" for reason, names in by_reason.items())
