"""Stay or move: a pure function of the sets' outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from wheelproof.backends import backend_of
from wheelproof.evidence.diff import Diff, judged_stages
from wheelproof.evidence.targets import target_of
from wheelproof.investigating.comparing import SetOutcome
from wheelproof.pages.words import caveats
from wheelproof.records.model import Record
from wheelproof.records.store import Stored
from wheelproof.stages import INSTALL, role_of
from wheelproof.text import count, natural


@dataclass(frozen=True)
class Advice:
    action: Literal["stay", "move", "none"]
    name: str | None
    """The set to stay on or to move to."""
    text: str
    notes: list[str] = field(default_factory=list)
    moves: dict[str, Diff] = field(default_factory=dict)
    """By set, what moving to it would change. Only the sets that could be compared are here."""


def advise(
    baseline: SetOutcome, others: Sequence[SetOutcome], records: Sequence[Stored] = ()
) -> Advice:
    """Other `records` can speak against a move, but never for one."""
    old = baseline.record
    if old is None or old.tested_nothing or (baseline.error and not old.set_failures):
        text = f"No advice: there is no verdict on {baseline.name} to compare the others with."
        return Advice("none", None, text)
    moves, unjudged = {}, []
    for other in others:
        if other.error or other.record is None:
            unjudged.append(other.name)
        elif not other.record.tested_nothing and not why_not_comparable(old, other.record):
            moves[other.name] = Diff(old, other.record, records)
    notes = [f"Not judged, and so not considered: {', '.join(unjudged)}."] if unjudged else []

    better = [name for name in moves if _is_better(moves[name])]
    if not better:
        text = f"Stay on {baseline.name}: {_reason_to_stay(old, moves)}."
        notes += [*_trade_offs(moves), *caveats(old)]
        return Advice("stay", baseline.name, text, notes, moves)
    name = max(better, key=lambda name: _rank(moves[name]))
    move = moves[name]
    text = f"Move to {name}, which fixes {old.place.qualified(_gains(move))}."
    if costs := _costs(move):
        text += f" But it {costs}."
    return Advice("move", name, text, [*_remaining_doubts(move), *notes, *caveats(move.new)], moves)


def why_not_comparable(old: Record, new: Record) -> str | None:
    if new.set.framework != old.set.framework:
        return f"it is for {new.set.framework.title}"
    if target_of(new.set) != target_of(old.set):
        return f"it is for {target_of(new.set)}"
    return None


def _is_usable(record: Record) -> bool:
    for name, stage in judged_stages(record).items():
        if (name == INSTALL or role_of(name).basic) and stage.status != "ok" and not stage.cures:
            return False
    return True


def _is_better(move: Diff) -> bool:
    """Say whether a move gains something, and costs nothing that weighs as much.

    A basic stage weighs more than any other, and any stage more than a known defect.
    """
    if move.new_faults or move.fails_elsewhere or not _is_usable(move.new):
        return False
    if move.breaks:
        return bool(move.fixes) and not _is_usable(move.old)
    if move.fixes:
        return True
    return bool(move.fixes_defects) and not move.brings_defects and not move.also_fails


def _rank(move: Diff) -> tuple[object, ...]:
    return (
        -len(move.breaks),
        len(move.fixes),
        -len(move.untested),
        -len(move.also_fails),
        len(move.fixes_defects) - len(move.brings_defects),
        not move.new.set.is_moving,
        move.new.set.preferred,
        natural(move.new.set.name),
    )


def _reason_to_stay(old: Record, moves: dict[str, Diff]) -> str:
    if not moves:
        return "no other set could be compared with it"
    if any(_gains(move) for move in moves.values()):
        return old.place.qualified("each set that fixes something has a drawback")
    failing = [name for name, stage in judged_stages(old).items() if stage.status != "ok"]
    if failing:
        fails = old.place.qualified(f"it fails {', '.join(failing)}")
        return f"{fails}, but no other set is shown to fix that"
    return old.place.qualified("no other set fixes anything that was tested")


def _gains(move: Diff) -> str:
    return " and ".join(filter(None, [", ".join(move.fixes), _defects(move.fixes_defects)]))


def _costs(move: Diff) -> str:
    costs = []
    if move.new_faults:
        uses_device = backend_of(move.old).uses_device
        faults = "faults the GPU or takes the machine down" if uses_device else "faults"
        costs.append(f"{faults} in {', '.join(move.new_faults)}")
    if move.breaks:
        costs.append(f"newly fails {', '.join(move.breaks)}")
    if move.also_fails:
        costs.append(f"fails {', '.join(move.also_fails)}, which only it ran")
    if move.brings_defects:
        costs.append(f"brings {_defects(move.brings_defects)}")
    if costs:
        costs[-1] = move.old.place.qualified(costs[-1])
    if stages := ", ".join(move.fails_elsewhere):
        costs.append(f"has faulted, frozen or computed wrongly in other records, in {stages}")
    return ", and ".join(costs)


def _defects(names: list[str]) -> str:
    return f"{count(len(names), 'known defect')} ({', '.join(names)})" if names else ""


def _trade_offs(moves: dict[str, Diff]) -> list[str]:
    """Describe each set that is not advised, although it fixes something or may do so."""
    notes = []
    for name, move in moves.items():
        if gains := _gains(move):
            still_fails = move.old.place.qualified(f"still fails {', '.join(move.still_fails)}")
            costs = _costs(move) or still_fails
            notes.append(f"{name} fixes {gains}, but {costs}.")
        if move.may_fix:
            notes.append(
                f"{name} passed {', '.join(move.may_fix)}, which may be luck: raise --repeat."
            )
    return notes


def _remaining_doubts(move: Diff) -> list[str]:
    notes = []
    if names := move.unconfirmed:
        notes.append(
            f"Too few runs rule out luck for {', '.join(names)}. Before you move, compare the two "
            "sets again on those, with --repeat 5."
        )
    if move.still_fails:
        notes.append(f"Both fail {move.old.place.qualified(', '.join(move.still_fails))}.")
    if untested := [name for name in move.untested if name != INSTALL]:
        notes.append(f"{move.new.set.name} did not run {', '.join(untested)}.")
    if changed := [fact for fact in move.host if fact != "Python"]:
        notes.append(f"This machine changed between the two runs: {', '.join(changed)}.")
    return notes
