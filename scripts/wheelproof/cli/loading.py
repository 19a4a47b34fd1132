"""Load the sets and the records that tasks work from."""

import gc
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from wheelproof.cli.terminal import report
from wheelproof.errors import BadInput
from wheelproof.evidence.matrix import Matrix, collate
from wheelproof.records import live, store
from wheelproof.records.store import Stored
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import load_all
from wheelproof.text import count
from wheelproof.workspace import Workspace


@dataclass(frozen=True)
class Evidence:
    """The sets that have a session file, and the rows that the records make."""

    sets: list[WheelSet]
    matrix: Matrix


def gather(*, strict: bool = False) -> Evidence:
    """Read all sets and records, and warn of the faulty ones.

    With `strict`, for what gets published, a damaged record is an error. One of an unknown kind or
    platform never is.
    """
    workspace = Workspace.find()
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


def record_folders() -> list[Path]:
    """Return where to look for a record by name. jaxcheck writes in the working directory."""
    return [*Workspace.find().folders("results"), Path("results").absolute()]


def all_records() -> Iterator[Stored]:
    """Yield the records that can be read, jaxcheck's too, and say nothing of the others."""
    return map(live.as_it_stands, store.read_all(record_folders(), []))


def find_record(wanted: str, *, prefer_runs: bool = True) -> Stored:
    """Return the record that a path, a run id or a set's name stands for; warn of any skipped."""
    skipped: list[BadInput] = []
    try:
        stored = store.find(record_folders(), wanted, skipped, prefer_runs=prefer_runs)
    finally:
        report(skipped, "warning")
    return live.as_it_stands(stored)
