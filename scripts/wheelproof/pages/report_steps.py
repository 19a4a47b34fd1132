"""The part of a bug report that says how to reproduce the failure, and the program that does."""

import re
import shlex
from collections.abc import Sequence

from wheelproof.diagnosis import CauseId, workaround_named
from wheelproof.emulator import seeds
from wheelproof.errors import BadInput
from wheelproof.files import read_text
from wheelproof.pages.failures import failures_of
from wheelproof.pages.markup import escape, fenced
from wheelproof.pages.reproducer import reproducer
from wheelproof.pages.words import title_of
from wheelproof.platforms import PLATFORMS
from wheelproof.records.model import Record, ScriptCopy, StageResult
from wheelproof.records.redaction import program_of
from wheelproof.records.store import MAX_SCRIPT_BYTES, Stored
from wheelproof.sets.definition import definition_of
from wheelproof.sets.environment import parameters_for
from wheelproof.sets.installing.commands import (
    assignments,
    exports,
    install_commands,
    left_out,
    new_venv,
)
from wheelproof.sets.installing.origins import reconstruct
from wheelproof.sets.model import WheelSet, package_name
from wheelproof.sets.validation import problems_of_recorded
from wheelproof.sets.vendors import is_notable
from wheelproof.stages import COMMAND, GENERATED, INSTALL, LINK, SCRIPT, STAGES
from wheelproof.text import printable

YOUR_COMMAND = "YOUR-COMMAND"
"""What stands for a command line, which may hold its owner's secrets or be a stranger's."""
_PROGRAM_FLAGS = {
    SCRIPT.name: ["--script", "repro.py"],
    GENERATED.name: ["--script", "repro.py"],
    COMMAND.name: ["--command", YOUR_COMMAND],
}
_IMPORT = re.compile(r"^[ \t]*(?:import|from)[ \t]+(\w+)", re.MULTILINE)


def steps_to_reproduce(stored: Stored, stage: StageResult, sets: Sequence[WheelSet]) -> list[str]:
    """Return paragraphs of Markdown. `sets` may know the indexes of an existing venv's packages."""
    record = stored.record
    if key := _key_unfit_for_commands(record, stage):
        return [f"There are no commands, since the record's `{key}` breaks the rules."]
    if stage.name in (SCRIPT.name, COMMAND.name):
        script = _save_script(stored, stage) if stage.name == SCRIPT.name else []
        if added := ", ".join(f"{each.name} {each.version}" for each in record.added_packages):
            # They are in no command, since PyPI may have a stranger's package under such a name.
            words = (
                "It had these besides the set's packages. Install them, or give them to `--with`"
            )
            script.append(f"{words}: {escape(added, 3000)}.")
        if not record.place.has_whole_set:
            return [*script, *_run_without_a_gpu(record, stage)]
        return [*_install(record, sets), *script, *_run_own_program(record, stage)]
    program = program_for(stored, stage)
    on_a_gpu = [*_install(record, sets), *_run_stage(record, stage, program)]
    if record.place.has_whole_set:
        return on_a_gpu
    untried = (
        "The rest runs the same stage on a GPU. That has not been tried, so it may pass there."
    )
    return _run_without_a_gpu(record, stage) + ([untried, *on_a_gpu] if program else [])


def program_for(stored: Stored, stage: StageResult) -> str | None:
    """Return a program that reproduces a stage's main failure; None if there can be none."""
    record = stored.record
    if stage.name == GENERATED.name:  # `hunt` wrote the program beside the record.
        path = stored.log_path(f"{stored.path.stem}.py")
        if path is None:
            problem = f"{stored.path}: its reproducer is not beside it"
            raise BadInput(problem, "Keep the two together.")
        return printable(read_text(path, 100_000))
    if stage.name == SCRIPT.name:
        copy = _script_copy(record, stage)
        path = stored.log_path(copy.file) if copy else None
        return printable(read_text(path, MAX_SCRIPT_BYTES)) if path else None
    if stage.name == LINK.name and stage.cause == CauseId.NO_KERNELS:
        return None  # The checker found that, and not the stage's program.
    if stage.name not in STAGES or not STAGES[stage.name].suite:
        return None
    if STAGES[stage.name].has_cases:
        return None  # Its error names the case, which is in JAX's wheel.
    packages = {each.name: each.version for each in record.packages if is_notable(each.name)}
    params = parameters_for(STAGES[stage.name], record.set, packages)
    program = "".join(f"__import__({module!r})\n" for module in record.set.imports)
    if workaround := workaround_named(failures_of(stage, record)[0].workaround or ""):
        comment = f"# The failure shows with {workaround.title}.\n"
        program = f"{comment}{workaround.setting_variables}{program}{workaround.python}\n\n"
    return program + reproducer(stage.name, record.set.platform, record.set.target, params)


def _script_copy(record: Record, stage: StageResult) -> ScriptCopy | None:
    failure = failures_of(stage, record)[0]
    for attempt in stage.attempts:  # A script can change between tries.
        if (attempt.workaround, attempt.status) == (failure.workaround, failure.status):
            return attempt.script
    return None


def _key_unfit_for_commands(record: Record, stage: StageResult) -> str | None:
    """Return a key whose value a command could take for an option or a path, even in quotes."""
    for key, word in {"run_id": record.run_id, "stages.name": stage.name}.items():
        if not re.fullmatch(r"\w[\w .+-]*", word):
            return key
    filtered = ("env", "packages") if record.existing_environment else ("env",)
    problems = problems_of_recorded(record.set, was_built=False)
    return next((f"set.{key}" for key, _ in problems if key not in filtered), None)


def _install(record: Record, sets: Sequence[WheelSet]) -> list[str]:
    if record.existing_environment:
        return _install_like_existing(record, sets)
    if not record.set.requirements:
        return ["The record names no packages."]
    commands = fenced(install_commands(record.set), "sh")
    if any(definition_of(each) == definition_of(record.set) for each in sets):
        return [commands]
    caution = "These commands come from the record and from no session file. Read them first."
    return [caution, commands]


def _install_like_existing(record: Record, sets: Sequence[WheelSet]) -> list[str]:
    """Leave out the library paths that a set would get, since jaxcheck adds none."""
    wheel_set, model, unknown = reconstruct(record.set, record.packages, sets)
    lines = new_venv(wheel_set)
    words = "The environment existed already, so it is not recorded where its packages came from."
    if model:
        words += f" The indexes are those of {escape(model)}, which has the same pins."
    if unknown:
        words += (
            f" The index of {escape(', '.join(unknown))} is unknown. PyPI does not have "
            "these builds, and under some of their names it holds only placeholders."
        )
        lines.append("# Then install these from the index that had them, and never from PyPI:")
        lines += [f"#   {pin}" for pin in unknown]
    return [words, fenced("\n".join([*lines, *exports(wheel_set.env)]), "sh")]


def _run_stage(record: Record, stage: StageResult, program: str | None) -> list[str]:
    parts, name = [], failures_of(stage, record)[0].workaround
    if name and not (program and workaround_named(name)):  # Or else the program applies it.
        parts.append(f"The failure shows with {escape(title_of(name))}, so apply that workaround.")
    if program:
        platforms = shlex.quote(PLATFORMS[record.set.platform].jax_platforms)
        command = f"JAX_PLATFORMS={platforms} XLA_PYTHON_CLIENT_PREALLOCATE=false python repro.py"
        parts.append(f"Save this as `repro.py`, and run `{command}`. It should print `ok`.")
        parts.append(fenced(program, "python"))
    return parts


def _run_own_program(record: Record, stage: StageResult) -> list[str]:
    parts, env = [], record.environment
    if name := failures_of(stage, record)[0].workaround:
        parts.append(f"The failure shows with {escape(title_of(name))}.")
    if name and (workaround := workaround_named(name)):
        env = workaround.applied_to(env)
        if workaround.python:
            parts += ["Put this at the top of the program:", fenced(workaround.python, "python")]
    line = "python repro.py"
    if stage.name == COMMAND.name:
        line = YOUR_COMMAND
        if program := program_of(str(stage.details.get("command", ""))):
            parts.append(f"{line} ran {escape(program, 100)}. Its arguments are not shared.")
    command = " \\\n    ".join([*assignments(env).values(), line])
    parts += ["Run it with the variables that it had:", fenced(command, "sh")]
    parts += map(escape, left_out(env))
    parts.append("Or as it ran, under a guard that ends it at a hang or a GPU fault:")
    return [*parts, fenced(_guarded_command(record, stage), "sh")]


def _guarded_command(record: Record, stage: StageResult) -> str:
    if record.existing_environment:
        guarded = ["jaxcheck", "--platform", record.set.platform]
    elif record.set_variant:
        guarded = ["wheelproof", "replay", record.run_id]
    else:
        guarded = ["wheelproof", "run", record.set.name]
    guarded += _PROGRAM_FLAGS[stage.name]
    for flag in ("stall", "for"):
        if isinstance(seconds := stage.details.get(flag), int | float):
            guarded += [f"--{flag}", f"{seconds:g}"]
    if record.short_timeout:
        guarded += ["--timeout", f"{record.short_timeout:g}"]
    return shlex.join(guarded)


def _run_without_a_gpu(record: Record, stage: StageResult) -> list[str]:
    seed = seeds.of_failure(record, stage, failures_of(stage, record)[0].workaround)
    start = ["wheelproof"] if seed is None else [f"{seeds.VARIABLE}={seed}", "wheelproof"]
    command = [*start, "run", record.set.name, record.place.flag or ""]
    program = _PROGRAM_FLAGS.get(stage.name, [])
    if program:
        command += program
    elif stage.name != INSTALL:
        command += ["--stages", stage.name]
    if stage.name == GENERATED.name:
        return ["With the program below, this needs no GPU:", fenced(shlex.join(command), "sh")]
    parts = ["This needs no GPU:", fenced(shlex.join(command), "sh")]
    if record.set_variant:
        parts.append(f"The record is of a variant ({escape(record.set_variant)}). To repeat that:")
        parts.append(fenced(shlex.join([*start, "replay", record.run_id, *program]), "sh"))
    return parts


def _save_script(stored: Stored, stage: StageResult) -> list[str]:
    record = stored.record
    copy, text = _script_copy(record, stage), program_for(stored, stage)
    if copy is None or text is None:
        why = "no copy is beside this record, and none is ever submitted"
        if copy and copy.too_large:
            why = f"it is over the limit of {MAX_SCRIPT_BYTES:,} bytes"
        return [f"The script is not included: {why}. Attach it as `repro.py`."]
    words = "Save this as `repro.py`. It is the script as it ran, without any files that it reads."
    if copy.redacted:
        words += " Names, paths or secrets in it have been replaced, so it may need mending."
    unpinned = set(map(package_name, _IMPORT.findall(text))) - record.set.pins.keys()
    if pins := [
        f"{p.name}=={record.versions[p.name]}" for p in record.packages if p.name in unpinned
    ]:
        words += f" It also imports {escape(', '.join(pins))}."
    return [words, fenced(text, "python")]
