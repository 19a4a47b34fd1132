"""What moving from one set to another changes, from one record of each."""

from dataclasses import dataclass, field

from wheelproof.diagnosis import finding
from wheelproof.evidence.machines import went_down
from wheelproof.evidence.targets import target_of
from wheelproof.investigating.comparing.outcome import judged_stages
from wheelproof.pages.differences import defect_changes
from wheelproof.records.chance import LEVEL, chance
from wheelproof.records.model import Record, StageResult, severity
from wheelproof.stages import INSTALL, role_of


@dataclass
class Move:
    """The stages and the known defects, by what the move does to them."""

    compared: list[str] = field(default_factory=list)
    """The stages that both sets ran. No other is ever fixed or broken."""
    fixes: list[str] = field(default_factory=list)
    may_fix: list[str] = field(default_factory=list)
    """They failed only now and then before, so the new set's passes may be luck."""
    breaks: list[str] = field(default_factory=list)
    """They passed before, at least with a workaround, and fare worse now."""
    still_fails: list[str] = field(default_factory=list)
    also_fails: list[str] = field(default_factory=list)
    """The new set fails them, and the old one did not run them."""
    untested: list[str] = field(default_factory=list)
    """The old set ran them, and the new one did not."""
    new_faults: list[str] = field(default_factory=list)
    """In these, only the new set faulted the GPU or took the machine down."""
    fails_elsewhere: list[str] = field(default_factory=list)
    """In these, other records of the new set hold a fault or a wrong result that stands."""
    fixes_defects: list[str] = field(default_factory=list)
    brings_defects: list[str] = field(default_factory=list)


def why_not_comparable(old: Record, new: Record) -> str | None:
    """Say why one set is no replacement for the other, if it is not."""
    if new.set.framework != old.set.framework:
        return f"it is for {new.set.framework.title}"
    if target_of(new.set) != target_of(old.set):
        return f"it is for {target_of(new.set)}"
    return None


def move_between(old: Record, new: Record) -> Move:
    """Return what changes in going from the set of `old` to that of `new`."""
    before, after = judged_stages(old), judged_stages(new)
    move = Move(untested=[name for name in before if name not in after])
    for name, stage in after.items():
        if name in before:
            move.compared.append(name)
            _sort_stage(move, before[name], stage)
        elif stage.status != "ok":
            move.also_fails.append(name)
    dangerous_before = {stage.name for stage in old.stages if _is_dangerous(stage)}
    for stage in new.stages:
        if _is_dangerous(stage) and stage.name not in dangerous_before:
            move.new_faults.append(stage.name)
    defects = defect_changes(old, new)
    for sighting in defects.fixes:
        seen, gone = old.stage(sighting.stage), new.stage(sighting.stage)
        is_race = seen and gone and _may_be_luck(seen, gone)
        (move.may_fix if is_race else move.fixes_defects).append(sighting.stage)
    move.brings_defects = [sighting.stage for sighting in defects.brings]
    return move


def is_usable(record: Record) -> bool:
    """Say whether a set installed, and failed no basic stage beyond a workaround's help."""
    for name, stage in judged_stages(record).items():
        if (name == INSTALL or role_of(name).basic) and stage.status != "ok" and not stage.cures:
            return False
    return True


def _sort_stage(move: Move, before: StageResult, after: StageResult) -> None:
    """Add a stage that both sets ran to the list in which it belongs, if any."""
    if after.status == "ok":
        if before.status != "ok":
            (move.may_fix if _may_be_luck(before, after) else move.fixes).append(after.name)
    elif _has_got_worse(before, after):
        move.breaks.append(after.name)
    else:
        move.still_fails.append(after.name)


def _has_got_worse(before: StageResult, after: StageResult) -> bool:
    """Say whether a failing stage has a worse status, has lost its cure, or never passes now."""
    was, now = before.count_with(None), after.count_with(None)
    always_fails_now = was.failures < was.runs and now.failures == now.runs
    lost_its_cure = bool(before.cures) and not after.cures
    return severity(after) > severity(before) or always_fails_now or lost_its_cure


def unconfirmed(old: Record, new: Record, move: Move) -> list[str]:
    """Return the fixes that rest on too few runs to rule out a failure that comes and goes."""
    names = []
    for name in (*move.fixes, *move.fixes_defects):
        before, after = old.stage(name), new.stage(name)
        if not (before and after) or name == INSTALL:
            continue
        is_luck_possible = chance(before.count_with(None), len(after.plain_attempts), 1) >= LEVEL
        if is_luck_possible and not finding(before.cause or "").cause.deterministic:
            names.append(name)
    return names


def _may_be_luck(before: StageResult, after: StageResult) -> bool:
    """Say whether a stage was seen to fail only now and then, and chance explains the passes."""
    seen = before.count_with(None)
    return seen.failures < seen.runs and chance(seen, len(after.plain_attempts), 1) >= LEVEL


def _is_dangerous(stage: StageResult) -> bool:
    return stage.faulted or went_down(stage)
