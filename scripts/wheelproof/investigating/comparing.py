"""Test several sets in turn, whatever becomes of each."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from wheelproof.errors import BadInput, WheelproofError, with_remedy
from wheelproof.investigating.steps import Investigation, RunStep, StuckGpu, why_unfinished
from wheelproof.records.model import Record
from wheelproof.records.store import Stored
from wheelproof.running.jobs import Job
from wheelproof.running.pipeline import RunResult
from wheelproof.workspace import shown


@dataclass
class ComparisonPlan:
    """Which sets are compared. It is kept, since the comparison's own records would change it."""

    started: datetime
    names: list[str]
    """In the order in which they are tested. The first is the baseline."""
    baseline_reason: str
    left_out: dict[str, str]
    """By set, why it is not tested."""
    has_ended: bool = False
    """Every set has had its turn, so the same command starts a new comparison."""


@dataclass(frozen=True)
class SetOutcome:
    """A set's record, and what kept its run from ending. With neither, its turn never came."""

    name: str
    stored: Stored | None = None
    error: WheelproofError | None = None

    @property
    def record(self) -> Record | None:
        return self.stored.record if self.stored else None


def plan_to_continue(investigation: Investigation, resume: bool) -> ComparisonPlan | None:
    plan = investigation.load("plan", ComparisonPlan)
    if plan is None and resume:
        raise BadInput(
            "nothing to resume: no comparison has started here with these sets and flags",
            "Give the same sets and flags as before, or leave out --resume to start one.",
        )
    return plan if plan and (resume or not plan.has_ended) else None


def require_unedited(plan: ComparisonPlan, job: Job) -> None:
    """Refuse to compare the results of the user's program from before and after an edit."""
    for top in filter(None, [job.cwd, job.script and job.script.parent]):
        for folder, folders, files in os.walk(top):
            folders[:] = [name for name in folders if name[0] != "." and name != "site-packages"]
            for path in (Path(folder, name) for name in files if name.endswith(".py")):
                if path.is_file() and path.stat().st_mtime > plan.started.timestamp():
                    raise BadInput(
                        f"{shown(path)} has changed since this comparison began",
                        "Add --restart to begin again, or --resume if that changes no result.",
                    )


def run_sets(
    plan: ComparisonPlan,
    steps: list[RunStep],
    investigation: Investigation,
    on_result: Callable[[RunResult], None],
) -> tuple[list[SetOutcome], StuckGpu | None]:
    """Return each set's outcome, and what stopped the comparison early, if anything did."""
    investigation.save("plan", replace(plan, has_ended=False))
    investigation.witnesses = steps
    outcomes = []
    try:
        for number, step in enumerate(steps, start=1):
            investigation.observer.heading(f"\n[{number} of {len(steps)}] {step.key}")
            outcomes.append(_run_set(step, investigation, on_result))
        investigation.require_gpu()  # The last set may have left it stuck.
    except StuckGpu as stopped:
        for step in steps[len(outcomes) :]:
            stored = investigation.record_of(step)
            is_cut_off = stored and not investigation.is_finished(step)
            outcomes.append(SetOutcome(step.key, stored, stopped if is_cut_off else None))
        return outcomes, stopped
    investigation.save("plan", replace(plan, has_ended=True))
    return outcomes, None


def _run_set(
    step: RunStep, investigation: Investigation, on_result: Callable[[RunResult], None]
) -> SetOutcome:
    is_news = not investigation.is_finished(step)
    try:
        result = investigation.run(step)
    except StuckGpu:
        raise  # Nothing else that goes wrong with one set ends the others.
    except (WheelproofError, OSError) as raised:
        error = with_remedy(raised)
        investigation.observer.note(f"cannot judge: {error.problem}\nfix: {error.remedy}")
        return SetOutcome(step.key, investigation.record_of(step), error)
    if is_news:
        on_result(result)
    return SetOutcome(step.key, result.stored, why_unfinished(result))
