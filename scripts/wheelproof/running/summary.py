"""How a run ends: what failed and why, where the record is, and what to do next."""

from collections import Counter, defaultdict

from wheelproof.diagnosis import catalogue, finding
from wheelproof.host.hardware import known_bad
from wheelproof.records.model import Record, StageResult
from wheelproof.records.store import Stored
from wheelproof.report.words import caveats, title_of
from wheelproof.running.journal import never_started
from wheelproof.terminal import Terminal
from wheelproof.workspace import shown

_SHARE = "`wheelproof submit` shares this result."


def exit_status(record: Record) -> int:
    """1 if a stage is not ok; 2 if this environment could run none of those asked for; else 0."""
    if record.failures:
        return 1
    return 0 if any(s.status == "ok" and s.name != "install" for s in record.stages) else 2


def summarise(stored: Stored, out: Terminal, *, sweep: bool = False) -> None:
    record = stored.record
    alike = defaultdict(list)
    for stage in record.failures:
        alike[stage.status, stage.cause, stage.fix, *stage.cures].append(stage)
    for stages in alike.values():
        _explain(stored, stages, out)
    if any(stage.cause == "gpu-unresponsive" for stage in record.stages):
        out.say()
        out.problem(
            finding("gpu-unresponsive").explanation, finding("gpu-unresponsive").fix, "warning"
        )
    for rule in known_bad(record.host, record.gpu) if record.failures else ():
        out.say()
        out.problem(f"on this machine, {rule.problem}", rule.fix, "warning")
    counts = Counter(stage.status for stage in record.stages)
    tally = ", ".join(f"{number} {status}" for status, number in counts.items())
    out.say()
    out.say(f"{record.set.name}: {tally}", "fail" if record.failures else "bold")
    for caveat in caveats(record):
        out.say(caveat)
    out.say(f"Record: {shown(stored.path)}")
    out.say(f"Next: {_next_step(record)}".replace("\n", "\n      "))
    if sweep:
        _report_sweep(record, out)


def _explain(stored: Stored, stages: list[StageResult], out: Terminal) -> None:
    stage = stages[0]
    out.say()
    out.say(f"{', '.join(s.name for s in stages)}: {stage.status} ({stage.cause})", stage.status)
    log = stored.log_path(stage.log)
    lines = {"error": stage.error, "cause": stage.explanation, "fix": stage.fix}
    lines["kernel"] = stage.kernel_log[0] if stage.kernel_log else None
    for label, text in lines.items():
        if text:
            out.say(f"{label}: {text}", indent=2)
    if log:
        out.say(f"  log: {shown(log)}")
    for cure in filter(None, map(catalogue().workarounds.get, stage.cures)):
        out.say(f"It passed with {cure.title}:", "warning", indent=2)
        out.verbatim(f"\n{cure.recipe}")


def _next_step(record: Record) -> str:
    if exit_status(record) == 2:
        return "nothing ran. Choose stages whose packages are installed."
    if never_started(record):
        return "once the GPU is back, add --resume to run the remaining stages."
    if any(not stage.cures for stage in record.failures):
        return f"`wheelproof recommend` names a set that works.\n{_SHARE}"
    if record.existing_environment or record.kind != "run" or record.variant:
        return _SHARE
    install = f"`wheelproof install {record.set.name} --venv jax-env`"
    return f"{install} builds it for you.\n{_SHARE}"


def _report_sweep(record: Record, out: Terminal) -> None:
    out.say()
    if not record.failures:
        out.say("Sweep: every stage passed without a flag, so none helped.")
    for stage in record.failures:
        known = catalogue().workarounds
        helped = [f"{title_of(name)} {known[name].xla_flag}".strip() for name in stage.cures]
        answer = f"helped by {'; '.join(helped)}" if helped else "no flag helped"
        out.say(f"Sweep: {stage.name}: {answer}")
    for stage in record.stages:
        harmful = {a.workaround for a in stage.attempts if a.workaround and a.status != "ok"}
        if stage.status == "ok" and harmful:
            out.say(f"Sweep: {stage.name}: broken by {'; '.join(map(title_of, sorted(harmful)))}")
