"""Load the sets and the records that tasks work from."""

import gc
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from wheelproof.errors import BadInput
from wheelproof.records import live, store
from wheelproof.records.places import PLACES, Place
from wheelproof.records.store import Stored
from wheelproof.report.advice import Recommendation, recommend
from wheelproof.report.rows import Matrix, collate
from wheelproof.sets.definition import is_same_definition
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import load_all
from wheelproof.stages import role_of
from wheelproof.terminal import Terminal
from wheelproof.text import count
from wheelproof.workspace import Workspace


@dataclass(frozen=True)
class Evidence:
    """The sets that have a session file, and the rows that the records make."""

    sets: list[WheelSet]
    matrix: Matrix

    def advice(self) -> dict[str, Recommendation]:
        """Return the recommendation for each target that has a row."""
        by_target = self.matrix.by_target()
        return {target: recommend(target, rows, self.sets) for target, rows in by_target.items()}


def gather(workspace: Workspace, *, strict: bool = False) -> Evidence:
    """Read all sets and records, and warn of the faulty ones.

    With `strict`, for what gets published, a damaged record is an error. One of an unknown kind or
    platform never is.
    """
    sets, faulty = load_all(workspace)
    unread: list[BadInput] = []
    # Records hold no cycles, and with thousands of them, looking for some takes half the time.
    gc.disable()
    matrix = collate(map(live.as_it_stands, store.read_all(workspace.folders("results"), unread)))
    gc.freeze()
    gc.enable()
    unknown = [error for error in unread if isinstance(error, store.UnknownRecord)]
    damaged = [error for error in unread if not isinstance(error, store.UnknownRecord)]
    report([*faulty, *unknown], "warning")
    report(damaged, "error" if strict else "warning")
    if strict and damaged:
        problem = f"{count(len(damaged), 'record')} could not be read, so nothing was written"
        raise BadInput(problem, "Mend or remove the files named above.")
    return Evidence(sets, matrix)


def report(errors: list[BadInput], label: str) -> None:
    """Print each error and its remedy on standard error."""
    for error in errors:
        Terminal(stderr=True).problem(error.problem, error.remedy, label)


def record_folders(workspace: Workspace) -> list[Path]:
    """Return where to look for a record by name. jaxcheck writes in the working directory."""
    return [*workspace.folders("results"), Path("results").absolute()]


def find_record(workspace: Workspace, wanted: str, *, prefer_runs: bool = True) -> Stored:
    """Return the record that a path, a run id or a set's name stands for; warn of any skipped."""
    skipped: list[BadInput] = []
    try:
        stored = store.find(record_folders(workspace), wanted, skipped, prefer_runs=prefer_runs)
    finally:
        report(skipped, "warning")
    return live.as_it_stands(stored)


def warn_of_faults(workspace: Workspace, wheel_set: WheelSet, out: Terminal) -> None:
    """Warn if a record shows that this set faulted the GPU, or else that it may."""
    faults: dict[Place, set[str]] = defaultdict(set)
    for stored in store.read_all(workspace.folders("results"), [], wheel_set.name):
        if not wheel_set.is_moving and stored.record.set.pins != wheel_set.pins:
            recorded = replace(stored.record.set, env=wheel_set.env, python=wheel_set.python)
            if not is_same_definition(wheel_set, recorded):
                continue  # Its pins have been edited since.
        for stage in stored.record.stages:
            if stage.faulted and role_of(stage.name).published:
                faults[stored.record.place].add(stage.name)
    if place := next((place for place in PLACES if place in faults), None):
        stages = ", ".join(sorted(faults[place]))
        problem = f"this set is known to fault the GPU, in {stages}"
        if not place.proves:
            problem = f"this set {place.fails.format(stages=stages)} with {place.fault}"
            problem += ", so it may fault a GPU"
        out.problem(
            problem,
            "A GPU reset takes other programs with it. Save your work, or press Ctrl-C now.",
            "warning",
        )
