"""A report for the people who can fix a failure."""

from collections.abc import Sequence

from wheelproof.evidence.defects import symptom_of
from wheelproof.evidence.rows import device_of
from wheelproof.host.model import facts
from wheelproof.pages.failures import failures_of
from wheelproof.pages.markup import escape, fenced, prose, table
from wheelproof.pages.report_steps import steps_to_reproduce
from wheelproof.pages.words import (
    host_calls_note,
    outcome_of,
    status_of,
    with_cause,
    with_remark,
)
from wheelproof.records.model import Record, StageResult
from wheelproof.records.redaction import SECRET
from wheelproof.records.store import Stored
from wheelproof.sets.model import WheelSet
from wheelproof.sets.variables import is_public
from wheelproof.sets.vendors import is_notable
from wheelproof.stages import COMMAND, INSTALL, SCRIPT, STAGES, role_of


def bug_report(stored: Stored, stage: StageResult, sets: Sequence[WheelSet]) -> str:
    """It is about the failure that matters most, which may be a workaround's."""
    record = stored.record
    failure, *others = failures_of(stage, record)
    outcome = failure.outcome if failure.workaround else status_of(stage, record)
    title = f"{stage.name}: {with_cause(outcome, failure.cause)} with {record.set.name}"
    parts = [f"# {escape(title)}"]
    if record.place.found_by:
        parts.append(record.place.found_by.format(device=escape(device_of(record))))
    parts += _about_the_stage(stage)
    if stage.details.get("confirmed") is False:
        parts.append("It was seen once, among other programs, and has not been confirmed.")
    parts.append(f"Result: {escape(outcome_of(stage, record))}. {prose(failure.explanation)}")
    parts.append(fenced(failure.error or "(no error text)"))
    for other in others:
        verdict = f"{other.circumstances}: {with_remark(other.verdict, other.cause)}."
        parts.append(f"{escape(verdict)} {prose(other.explanation)}")
    if note := host_calls_note([stage]):
        parts.append(escape(note, 3000))
    if passed := ", ".join(_stages_that_passed(record)):
        parts.append(f"These {record.place.passed} in the same run: {escape(passed)}.")
    parts += ["## To reproduce", *steps_to_reproduce(stored, stage, sets)]
    parts += ["## System", _system_table(record)]
    if log := stored.log_tail(failure.log, 6000):
        parts += ["## The end of the log", fenced(log)]
    if stage.kernel_log:
        parts += ["## Kernel messages", fenced("\n".join(stage.kernel_log))]
    version = escape(record.suite_version or "import")
    parts.append(f"From wheelproof {version}, run {escape(record.run_id)}.")
    return "\n\n".join(parts) + "\n"


def _about_the_stage(result: StageResult) -> list[str]:
    if result.name not in STAGES or result.name in (SCRIPT.name, COMMAND.name):
        return []
    stage = STAGES[result.name]
    parts = [prose(stage.summary)]
    if stage.analysis and symptom_of(result):
        parts.append(stage.analysis)
    if stage.upstream:
        parts.append(f"This is a known defect, which is reported at <{stage.upstream}>.")
    return parts


def _stages_that_passed(record: Record) -> list[str]:
    names = []
    for stage in record.stages:
        is_partial_install = stage.name == INSTALL and not record.place.has_whole_set
        if stage.status == "ok" and not (role_of(stage.name).is_defect or is_partial_install):
            names.append(stage.name)
    return names


def _system_table(record: Record) -> str:
    system = facts(record.host, record.gpu) | {"Python": record.python or record.set.python}
    system |= {name: version for name, version in record.versions.items() if is_notable(name)}
    for name, value in record.environment.items():
        system[name] = value if is_public(name, value) else SECRET
    rows = [[escape(name), escape(value)] for name, value in system.items()]
    return table(["", ""], rows)
