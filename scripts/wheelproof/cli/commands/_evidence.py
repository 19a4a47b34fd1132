"""Load the sets and the records that tasks work from."""

import gc
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from wheelproof.cli.terminal import Terminal
from wheelproof.errors import BadInput
from wheelproof.evidence.matrix import Matrix, collate
from wheelproof.pages.cautions import known_danger
from wheelproof.records import live, store
from wheelproof.records.store import Stored
from wheelproof.running.request import Request
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import load_all
from wheelproof.text import count
from wheelproof.workspace import Workspace


@dataclass(frozen=True)
class Evidence:
    """The sets that have a session file, and the rows that the records make."""

    sets: list[WheelSet]
    matrix: Matrix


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
    for error in errors:
        Terminal(stderr=True).problem(error.problem, error.remedy, label)


def record_folders(workspace: Workspace) -> list[Path]:
    """Return where to look for a record by name. jaxcheck writes in the working directory."""
    return [*workspace.folders("results"), Path("results").absolute()]


def all_records(workspace: Workspace) -> Iterator[Stored]:
    """Yield the records that can be read, jaxcheck's too, and say nothing of the others."""
    return map(live.as_it_stands, store.read_all(record_folders(workspace), []))


def find_record(workspace: Workspace, wanted: str, *, prefer_runs: bool = True) -> Stored:
    """Return the record that a path, a run id or a set's name stands for; warn of any skipped."""
    skipped: list[BadInput] = []
    try:
        stored = store.find(record_folders(workspace), wanted, skipped, prefer_runs=prefer_runs)
    finally:
        report(skipped, "warning")
    return live.as_it_stands(stored)


def warn_of_faults(workspace: Workspace, wheel_set: WheelSet, out: Terminal) -> None:
    """Warn if this set's wheels are known to fault a GPU or take a machine down."""
    if danger := known_danger(wheel_set, all_records(workspace)):
        warn_of_danger(f"this set {danger}", out)


def warn_of_danger(problem: str, out: Terminal) -> None:
    remedy = "That takes other programs with it. Save your work, or press Ctrl-C now."
    out.problem(problem, remedy, "warning")


def danger_in(
    request: Request, wheel_set: WheelSet, records: Iterable[Stored], *, only_if_asked: bool = False
) -> str | None:
    """Say what harm this request is known to risk, in words that follow the set's name."""
    if not request.uses_device:
        return None
    asked = [job.name for job in request.jobs]
    return known_danger(wheel_set, records, asked, only_if_asked=only_if_asked)
