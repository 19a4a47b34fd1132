"""From a program's output to a cause and a fix. The knowledge is in catalogue.toml."""

from wheelproof.diagnosis.catalogue import (
    BRAX_SHIM,
    Cause,
    Finding,
    MachineCheck,
    Setting,
    Workaround,
    base_workaround,
    catalogue,
    combined,
    finding,
    hinted_findings,
    workaround_named,
)
from wheelproof.diagnosis.ids import CauseId
from wheelproof.diagnosis.ranking import explain_log, may_be_noise, root_cause
from wheelproof.diagnosis.recall import recall
from wheelproof.diagnosis.scan import diagnose, fault_finder

__all__ = [
    "BRAX_SHIM",
    "Cause",
    "CauseId",
    "Finding",
    "MachineCheck",
    "Setting",
    "Workaround",
    "base_workaround",
    "catalogue",
    "combined",
    "diagnose",
    "explain_log",
    "fault_finder",
    "finding",
    "hinted_findings",
    "may_be_noise",
    "recall",
    "root_cause",
    "workaround_named",
]
