"""Tell the machines behind records apart, and say which failures are a machine's own."""

from collections import defaultdict
from collections.abc import Iterable, Set
from typing import NamedTuple

from wheelproof.diagnosis import CauseId
from wheelproof.host.hardware import SYSTEM_ROCM, known_bad
from wheelproof.host.system_rocm import shortfall_for
from wheelproof.records.model import Record, StageResult
from wheelproof.sets.rocm import of_existing_environment
from wheelproof.stages import INSTALL

_UNFIT_ROCM = "unfit ROCm"
"""The system's ROCm will not do for the plugin. That is known to crash, and not to miscompute."""


class MachineKey(NamedTuple):
    """A machine's id, with a label only where several labels share that id."""

    id: str
    label: str | None = None


def machines_of(records: Iterable[Record]) -> list[MachineKey]:
    """Return each record's machine. Nodes that boot one image differ only by their labels."""
    given = [MachineKey(record.machine, record.machine_label) for record in records]
    labels = defaultdict(set)
    for machine in given:
        if machine.label:
            labels[machine.id].add(machine.label)
    return [each if len(labels[each.id]) > 1 else MachineKey(each.id) for each in given]


def count_others(machines: Set[MachineKey], besides: Set[MachineKey] = frozenset()) -> int:
    """Count the machines that are certainly distinct, and not among `besides`.

    A run with no label may come from any node with its id. So it adds none to the labelled ones,
    and in `besides` it takes one away.
    """
    labelled = {each.id for each in machines | besides if each.label}
    others = [each for each in machines - besides if each.label or each.id not in labelled]
    return len(others) - len({each.id for each in others if MachineKey(each.id) in besides})


def is_the_machines_failure(stage: StageResult, record: Record) -> bool:
    """A damaged card explains the failure, or a known-bad fact of the host does."""
    if stage.status in ("ok", "skipped") or stage.name == INSTALL or not record.place.proves:
        return False
    facts = bad_facts(record)
    if SYSTEM_ROCM in facts:
        return True
    if stage.cause == CauseId.WRONG_RESULT:
        return False
    if _UNFIT_ROCM in facts:
        return True
    hung_or_faulted = stage.faulted or stage.timed_out or went_down(stage)
    return stage.cause == CauseId.ECC_ERROR or bool(hung_or_faulted and facts)


def bad_facts(record: Record) -> set[str]:
    """Return the host's known-bad facts. Its ROCm is one only for wheels that used it."""
    facts = {rule.fact for rule in known_bad(record.host, record.gpu)}
    if record.host.system_rocm is None:
        return facts
    used = of_existing_environment(record.set) if record.existing_environment else record.set
    if shortfall_for(record.host, used):
        facts.add(_UNFIT_ROCM)
    return facts if used.system_rocm else facts - {SYSTEM_ROCM}


def went_down(stage: StageResult) -> bool:
    return any(attempt.status == "incomplete" for attempt in stage.attempts)
