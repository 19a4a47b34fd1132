"""Stay or move: a pure function of the sets' outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from wheelproof.backends import backend_of
from wheelproof.investigating.comparing.move import (
    Move,
    is_usable,
    move_between,
    unconfirmed,
    why_not_comparable,
)
from wheelproof.investigating.comparing.outcome import SetOutcome, judged_stages
from wheelproof.pages.differences import compare
from wheelproof.pages.words import caveats
from wheelproof.records.model import Record
from wheelproof.stages import INSTALL
from wheelproof.text import count, natural


@dataclass(frozen=True)
class Advice:
    """What to do, and all that must be said beside it."""

    action: Literal["stay", "move", "none"]
    name: str | None
    """The set to stay on or to move to."""
    text: str
    notes: list[str] = field(default_factory=list)
    moves: dict[str, Move] = field(default_factory=dict)
    """By set, what moving to it would change. Only the sets that could be compared are here."""


def advise(baseline: SetOutcome, others: Sequence[SetOutcome]) -> Advice:
    """Say whether to stay on the baseline, or to move to one of the others."""
    old = baseline.record
    if old is None or baseline.status in ("cannot judge", "nothing tested"):
        text = f"No advice: there is no verdict on {baseline.name} to compare the others with."
        return Advice("none", None, text)
    records, moves = {}, {}
    for other in others:
        has_verdict = other.error is None and other.status != "nothing tested"
        if other.record and has_verdict and not why_not_comparable(old, other.record):
            records[other.name] = other.record
            moves[other.name] = move = move_between(old, other.record)
            move.fails_elsewhere = _fails_elsewhere(baseline, other, move)
    unjudged = [other.name for other in others if other.error or other.record is None]
    notes = [f"Not judged, and so not considered: {', '.join(unjudged)}."] if unjudged else []

    better = [name for name in moves if _is_better(old, records[name], moves[name])]
    if not better:
        text = f"Stay on {baseline.name}: {_why_stay(old, moves)}."
        notes += [*_trade_offs(old, moves), *caveats(old)]
        return Advice("stay", baseline.name, text, notes, moves)
    name = max(better, key=lambda name: _rank(records[name], moves[name]))
    text = f"Move to {name}, which fixes {old.place.qualified(_gains(moves[name]))}."
    if costs := _costs(old, moves[name]):
        text += f" But it {costs}."
    notes = [*_limits(old, records[name], moves[name]), *notes, *caveats(records[name])]
    return Advice("move", name, text, notes, moves)


def _fails_elsewhere(old: SetOutcome, new: SetOutcome, move: Move) -> list[str]:
    """Return the stages in which other records speak against a move, as one run cannot show."""
    seen = {*move.new_faults, *move.breaks, *move.still_fails}
    against = new.dangerous | new.harmed.intersection(move.compared)
    shared = (old.dangerous | old.harmed).difference(move.fixes)
    return sorted(against - shared - seen)


def _is_better(old: Record, new: Record, move: Move) -> bool:
    """Say whether a move gains something, and costs nothing that weighs as much.

    A basic stage weighs more than any other, and any stage more than a known defect.
    """
    if move.new_faults or move.fails_elsewhere or not is_usable(new):
        return False
    if move.breaks:
        return bool(move.fixes) and not is_usable(old)
    if move.fixes:
        return True
    return bool(move.fixes_defects) and not move.brings_defects and not move.also_fails


def _rank(new: Record, move: Move) -> tuple[object, ...]:
    """Return a sort key by which the better of two moves is the greater."""
    return (
        -len(move.breaks),
        len(move.fixes),
        -len(move.untested),
        -len(move.also_fails),
        len(move.fixes_defects) - len(move.brings_defects),
        not new.set.is_moving,
        new.set.preferred,
        natural(new.set.name),
    )


def _why_stay(old: Record, moves: dict[str, Move]) -> str:
    if not moves:
        return "no other set could be compared with it"
    if any(_gains(move) for move in moves.values()):
        return old.place.qualified("each set that fixes something has a drawback")
    failing = [name for name, stage in judged_stages(old).items() if stage.status != "ok"]
    if failing:
        fails = old.place.qualified(f"it fails {', '.join(failing)}")
        return f"{fails}, but no other set is shown to fix that"
    return old.place.qualified("no other set fixes anything that was tested")


def _gains(move: Move) -> str:
    return " and ".join(filter(None, [", ".join(move.fixes), _defects(move.fixes_defects)]))


def _costs(old: Record, move: Move) -> str:
    """Say all that is, or may be, worse after a move; nothing if nothing is."""
    costs = []
    if move.new_faults:
        uses_device = backend_of(old).uses_device
        faults = "faults the GPU or takes the machine down" if uses_device else "faults"
        costs.append(f"{faults} in {', '.join(move.new_faults)}")
    if move.breaks:
        costs.append(f"newly fails {', '.join(move.breaks)}")
    if move.also_fails:
        costs.append(f"fails {', '.join(move.also_fails)}, which only it ran")
    if move.brings_defects:
        costs.append(f"brings {_defects(move.brings_defects)}")
    if costs:
        costs[-1] = old.place.qualified(costs[-1])
    if stages := ", ".join(move.fails_elsewhere):
        costs.append(f"has faulted, frozen or computed wrongly in other records, in {stages}")
    return ", and ".join(costs)


def _defects(names: list[str]) -> str:
    return f"{count(len(names), 'known defect')} ({', '.join(names)})" if names else ""


def _trade_offs(old: Record, moves: dict[str, Move]) -> list[str]:
    """Describe each set that is not advised, although it fixes something or may do so."""
    notes = []
    for name, move in moves.items():
        if gains := _gains(move):
            still_fails = old.place.qualified(f"still fails {', '.join(move.still_fails)}")
            costs = _costs(old, move) or still_fails
            notes.append(f"{name} fixes {gains}, but {costs}.")
        if move.may_fix:
            notes.append(
                f"{name} passed {', '.join(move.may_fix)}, which may be luck: raise --repeat."
            )
    return notes


def _limits(old: Record, new: Record, move: Move) -> list[str]:
    """Say what an advised move leaves as it is, and what the two runs cannot show."""
    notes = []
    if names := unconfirmed(old, new, move):
        notes.append(
            f"Too few runs rule out luck for {', '.join(names)}. Before you move, compare the two "
            "sets again on those, with --repeat 5."
        )
    if move.still_fails:
        notes.append(f"Both fail {old.place.qualified(', '.join(move.still_fails))}.")
    if untested := [name for name in move.untested if name != INSTALL]:
        notes.append(f"{new.set.name} did not run {', '.join(untested)}.")
    if changed := [fact for fact in compare(old, new)["host"] if fact != "Python"]:
        notes.append(f"This machine changed between the two runs: {', '.join(changed)}.")
    return notes
