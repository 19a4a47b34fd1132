"""The part of a bug report that gives the user's own script, and the command that ran it."""

import re
import shlex
from collections.abc import Mapping

from wheelproof.files import read_text
from wheelproof.pages.failures import Failure
from wheelproof.pages.markup import escape, fenced
from wheelproof.records.model import Record, ScriptCopy, StageResult
from wheelproof.records.pasting import assignments, left_out
from wheelproof.records.redaction import program_of
from wheelproof.records.store import MAX_SCRIPT_BYTES, Stored
from wheelproof.sets.model import package_name
from wheelproof.stages import COMMAND
from wheelproof.text import printable

YOUR_COMMAND = "YOUR-COMMAND"
"""What stands for a command line, which may hold its owner's secrets or be a stranger's."""
_IMPORT = re.compile(r"^[ \t]*(?:import|from)[ \t]+(\w+)", re.MULTILINE)


def script_text(stored: Stored, stage: StageResult, failure: Failure) -> str | None:
    """Return the script as it was when it failed, if its copy is beside the record."""
    copy = _copy_for(stage, failure)
    path = stored.log_path(copy.file) if copy else None
    return printable(read_text(path, MAX_SCRIPT_BYTES)) if path else None


def script_steps(stored: Stored, stage: StageResult, failure: Failure) -> list[str]:
    """Return the paragraphs that give the script, or say why it is missing."""
    copy, text = _copy_for(stage, failure), script_text(stored, stage, failure)
    if copy is None or text is None:
        return [f"{_why_missing(copy)} Attach it as `repro.py`."]
    words = "Save this as `repro.py`. It is the script as it ran, without any files that it reads."
    if copy.redacted:
        words += " Names, paths or secrets in it have been replaced, so it may need mending."
    if imported := _unpinned_imports(stored.record, text):
        words += f" It also imports {escape(', '.join(imported))}."
    return [words, fenced(text, "python")]


def command_steps(record: Record, stage: StageResult, env: Mapping[str, str]) -> list[str]:
    """Return the paragraphs that run the program: with its variables, and under the guard."""
    parts = []
    line = YOUR_COMMAND if stage.name == COMMAND.name else None
    if line and (program := program_of(str(stage.details.get("command", "")))):
        parts.append(f"{line} ran {escape(program, 100)}. Its arguments are not shared.")
    command = " \\\n    ".join([*assignments(env).values(), line or "python repro.py"])
    parts += ["Run it with the variables that it had:", fenced(command, "sh")]
    parts += map(escape, left_out(env))
    if record.existing_environment:
        guarded = ["jaxcheck", "--platform", record.set.platform]
    elif record.set_variant:
        guarded = ["wheelproof", "replay", record.run_id]
    else:
        guarded = ["wheelproof", "run", record.set.name]
    guarded += ["--command", line] if line else ["--script", "repro.py"]
    for flag in ("stall", "for"):
        if isinstance(seconds := stage.details.get(flag), int | float):
            guarded += [f"--{flag}", f"{seconds:g}"]
    if record.short_timeout:
        guarded += ["--timeout", f"{record.short_timeout:g}"]
    parts.append("Or as it ran, under a guard that ends it at a hang or a GPU fault:")
    return [*parts, fenced(shlex.join(guarded), "sh")]


def _copy_for(stage: StageResult, failure: Failure) -> ScriptCopy | None:
    """Return what the failure's own attempt says of the script, which can change between tries."""
    for attempt in stage.attempts:
        if (attempt.workaround, attempt.status) == (failure.workaround, failure.status):
            return attempt.script
    return None


def _why_missing(copy: ScriptCopy | None) -> str:
    if copy is None:
        return "The script is not included: the wheelproof that made this record kept no copy."
    if copy.too_large:
        return f"The script is not included: it is over the limit of {MAX_SCRIPT_BYTES:,} bytes."
    if copy.file is None:
        return "The script is not included: it could not be copied when it ran."
    return "The script is not included: its copy is not beside this record, and is never submitted."


def _unpinned_imports(record: Record, text: str) -> list[str]:
    """Return the pins of the installed packages that the script imports and the set leaves out."""
    names = set(map(package_name, _IMPORT.findall(text))) - record.set.pins.keys()
    return [f"{each.name}=={each.version}" for each in record.packages if each.name in names]
