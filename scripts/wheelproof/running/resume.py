"""Pick up a run that was interrupted, or that took the machine down."""

from pathlib import Path

from wheelproof.errors import BadInput
from wheelproof.host.model import facts
from wheelproof.host.probe import machine_id, probe_host
from wheelproof.records import store
from wheelproof.records.redaction import Redactor
from wheelproof.running.journal import never_started
from wheelproof.running.plan import SELECTABLE, Job, job, script_job


def unfinished(
    results: Path, name: str, script: Path | None, label: str | None = None
) -> tuple[store.Stored, list[Job]]:
    """This machine's newest run of the set, and the jobs that it never started."""
    machine = machine_id()
    stored = store.newest(
        found
        for found in store.read_all([results], [], name)
        if found.record.machine == machine
        and found.record.kind != "bench"
        and label in (None, found.record.label)
    )
    pending = never_started(stored.record) if stored else []
    if stored is None or not pending:
        why = f"every stage of {stored.path} has started" if stored else f"{name} has not run here"
        raise BadInput(f"nothing to resume: {why}", "Leave out --resume to start a new run.")
    _refuse_if_the_machine_changed(stored)
    jobs = [job(stage) for stage in pending if stage in SELECTABLE]
    if "script" in pending:
        if script is None:
            raise BadInput("the run to resume includes a script", "Give --script FILE again.")
        jobs.append(script_job(script))
    return stored, jobs


def _refuse_if_the_machine_changed(stored: store.Stored) -> None:
    """A record has one host, and later stages must not be credited to the wrong kernel."""
    was, now = stored.record.host, probe_host()
    gpus = zip(was.gpus, now.gpus, strict=False)
    pairs = [
        (facts(was, None), facts(now, None)),
        *((facts(was, a), facts(now, b)) for a, b in gpus),
    ]
    redact = Redactor().text
    for before, after in pairs:
        for name in sorted(before.keys() | after.keys()):
            if redact(before.get(name, "")) != redact(after.get(name, "")):
                problem = f"{stored.path}: this machine's {name} has changed since that run"
                raise BadInput(problem, "Leave out --resume to start a new run.")
