"""Pick up a run that was interrupted, or that took the machine down."""

from pathlib import Path

from wheelproof.errors import BadInput
from wheelproof.host.probe import machine_id
from wheelproof.records import store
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
    jobs = [job(stage) for stage in pending if stage in SELECTABLE]
    if "script" in pending:
        if script is None:
            raise BadInput("the run to resume includes a script", "Give --script FILE again.")
        jobs.append(script_job(script))
    return stored, jobs
