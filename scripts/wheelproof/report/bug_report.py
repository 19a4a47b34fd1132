"""A report for the people who can fix a failure."""

import shlex

from wheelproof.host.model import facts
from wheelproof.platforms import PLATFORMS
from wheelproof.records.model import StageResult
from wheelproof.records.store import Stored
from wheelproof.report.markup import escape, fenced, prose, table
from wheelproof.report.recipe import commands_for
from wheelproof.report.reproducer import reproducer
from wheelproof.report.words import advice_for, outcome_of
from wheelproof.sets.parameters import parameters_for
from wheelproof.sets.vendors import is_notable
from wheelproof.stages import STAGES

_LOG_BYTES = 6000


def program_for(stored: Stored, stage: StageResult) -> str | None:
    """None for `install`, whose commands reproduce it, and for a script, which we do not have."""
    record = stored.record
    if stage.name not in STAGES or not STAGES[stage.name].suite:
        return None
    packages = {p.name: p.version for p in record.packages if is_notable(p.name)}
    params = parameters_for(STAGES[stage.name], record.set, packages)
    first = "".join(f"__import__({module!r})\n" for module in record.set.imports)
    return first + reproducer(stage.name, record.set.platform, record.set.target, params)


def bug_report(stored: Stored, stage: StageResult) -> str:
    record = stored.record
    passed = [s.name for s in record.stages if s.status == "ok"]
    system = facts(record.host, record.gpu) | {"Python": record.python or record.set.python}
    system |= {
        p.name: p.version for p in record.packages if is_notable(p.name)
    } | record.environment
    parts = [
        f"# {escape(f'{stage.name}: {stage.status} ({stage.cause}) with {record.set.name}')}",
        f"{escape(STAGES[stage.name].summary) if stage.name in STAGES else ''}",
        f"Result: {escape(outcome_of(stage))}. {prose(advice_for(stage)[0])}",
        fenced(stage.error or "(no error text)"),
        f"These passed in the same run: {escape(', '.join(passed))}." if passed else "",
        "## To reproduce",
        fenced(commands_for(record) or "\n".join(record.set.packages), "sh"),
    ]
    if program := program_for(stored, stage):
        platforms = shlex.quote(PLATFORMS[record.set.platform].jax_platforms)
        parts += [
            f"Save this as `repro.py`, and run `JAX_PLATFORMS={platforms} "
            "XLA_PYTHON_CLIENT_PREALLOCATE=false python repro.py`. It should print `ok`.",
            fenced(program, "python"),
        ]
    parts += ["## System", table(["", ""], ([escape(k), escape(v)] for k, v in system.items()))]
    evidence = {
        "The end of the log": stored.log_tail(stage.log, _LOG_BYTES),
        "Kernel messages": "\n".join(stage.kernel_log),
    }
    parts += [f"## {title}\n\n{fenced(text)}" for title, text in evidence.items() if text.strip()]
    parts.append(
        f"From wheelproof {escape(record.suite_version or 'import')}, run {escape(record.run_id)}."
    )
    return "\n\n".join(filter(None, parts)) + "\n"
