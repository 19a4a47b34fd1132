"""A run's exit status. What the user asked for by name ran and passed, or it is not 0."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from wheelproof.errors import BadInput, CannotJudge, WheelproofError
from wheelproof.evidence.defects import presence_of
from wheelproof.records.model import FINAL_SKIPS, NO_RULES, NOT_INSTALLED, Record, StageResult
from wheelproof.stages import COMMAND, LOAD, role_of
from wheelproof.text import first_few, one_line

COMMAND_REMEDY = (
    "Name one that is in the venv's bin folder or on PATH, or give an executable's path."
)
_MAX_NAMED = 4


@dataclass(frozen=True)
class Ending:
    """What decides a run's exit status."""

    failures: Sequence[StageResult] = ()
    error: WheelproofError | None = None
    """Why the run is no pass although nothing failed."""

    @property
    def status(self) -> int:
        if self.failures:
            return 1
        return self.error.exit_status if self.error else 0


def ending_of(record: Record, stopped_by: WheelproofError | None = None) -> Ending:
    """Judge a whole run. A failure outweighs whatever stopped the rest."""
    if failures := [*record.set_failures, *named_defects_present(record)]:
        return Ending(failures)
    return Ending(error=stopped_by or _shortfall(record))


def named_defects_present(record: Record) -> list[StageResult]:
    defects = [stage for stage in _named(record) if role_of(stage.name).is_defect]
    return [stage for stage in defects if presence_of(stage) == "present"]


def _named(record: Record) -> list[StageResult]:
    """Return the stages that were asked for by name, as a program and a benchmark always are."""
    if record.is_benchmark:
        return record.stages
    return [
        stage
        for stage in record.stages
        if stage.name in record.asked_for or not role_of(stage.name).published
    ]


def _shortfall(record: Record) -> WheelproofError | None:
    command = record.stage(COMMAND.name)
    if command and command.cause == NOT_INSTALLED:
        return BadInput(f"--command: {command.error}", COMMAND_REMEDY)
    if unjudged := [stage for stage in _named(record) if stage.status != "ok"]:
        problem = f"asked for, but not judged: {_with_reasons(unjudged)}"
        if any(stage.cause in (NOT_INSTALLED, NO_RULES) for stage in unjudged):
            return BadInput(problem, "Test packages that have what it needs, or leave it out.")
        if record.place.flag and not record.place.has_whole_set:
            return CannotJudge(problem, f"Leave it out, or run it without {record.place.flag}.")
        return CannotJudge(problem, "Leave it out, or run it where it can be judged.")
    if _reached_nothing(record):
        skipped = [stage for stage in record.stages if stage.status == "skipped"]
        problem = f"none of what this run is for could run: {_with_reasons(skipped)}"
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
    return record.tested_nothing or ("device" in lacking and "device" not in ran)


def _with_reasons(stages: Sequence[StageResult]) -> str:
    """Return "a, b: one reason; c: another"."""
    by_reason = defaultdict(list)
    for stage in stages:
        by_reason[one_line(stage.error or "", 200)].append(stage.name)
    phrases = []
    for reason, names in by_reason.items():
        phrases.append(f"{first_few(names, _MAX_NAMED)}: {reason}")
    return "; ".join(phrases)
