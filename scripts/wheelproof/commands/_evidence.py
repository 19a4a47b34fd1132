"""Load the sets and the records that reports are made from."""

import gc
from dataclasses import dataclass

from wheelproof.errors import BadInput
from wheelproof.records import store
from wheelproof.report.advice import Recommendation, recommend
from wheelproof.report.rows import Matrix, collate
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import load_all
from wheelproof.terminal import Terminal
from wheelproof.text import count
from wheelproof.workspace import Workspace


@dataclass(frozen=True)
class Evidence:
    sets: list[WheelSet]
    matrix: Matrix

    def advice(self) -> dict[str, Recommendation]:
        by_target = self.matrix.by_target()
        return {target: recommend(target, rows, self.sets) for target, rows in by_target.items()}


def gather(workspace: Workspace, *, strict: bool = False) -> Evidence:
    """With `strict`, for what gets published, a damaged record is an error and not a warning."""
    sets, faulty = load_all(workspace)
    damaged: list[BadInput] = []
    # Records hold no cycles, and with thousands of them, looking for some takes half the time.
    gc.disable()
    matrix = collate(store.read_all(workspace.folders("results"), damaged))
    gc.freeze()
    gc.enable()
    report(faulty, "warning")
    report(damaged, "error" if strict else "warning")
    if strict and damaged:
        problem = f"{count(len(damaged), 'record')} could not be read, so nothing was written"
        raise BadInput(problem, "Mend or remove the files named above.")
    return Evidence(sets, matrix)


def report(errors: list[BadInput], label: str) -> None:
    for error in errors:
        Terminal(stderr=True).problem(error.problem, error.remedy, label)
