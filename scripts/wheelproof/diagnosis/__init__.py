"""From a program's output to a cause and a fix. The knowledge is in catalogue.toml."""

from wheelproof.diagnosis.catalogue import (
    Cause,
    Finding,
    MachineCheck,
    Setting,
    Workaround,
    catalogue,
    combined,
    finding,
    underneath,
    workaround_named,
)
from wheelproof.diagnosis.ids import CauseId
from wheelproof.diagnosis.scan import diagnose, diagnose_stream, fault_finder, root_cause

__all__ = [
    "Cause",
    "CauseId",
    "Finding",
    "MachineCheck",
    "Setting",
    "Workaround",
    "catalogue",
    "combined",
    "diagnose",
    "diagnose_stream",
    "fault_finder",
    "finding",
    "root_cause",
    "underneath",
    "workaround_named",
]
