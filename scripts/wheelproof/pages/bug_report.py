"""A report for the people who can fix a failure."""

import re
import shlex
from collections.abc import Sequence

from wheelproof.diagnosis import CauseId, Workaround, workaround_named
from wheelproof.errors import BadInput
from wheelproof.evidence.rows import device_of
from wheelproof.files import read_text
from wheelproof.host.model import facts
from wheelproof.pages.existing_recipe import recipe_for_existing
from wheelproof.pages.failures import Failure, failures_of
from wheelproof.pages.markup import escape, fenced, prose, table
from wheelproof.pages.recipe import commands_for
from wheelproof.pages.reproducer import reproducer
from wheelproof.pages.script_steps import YOUR_COMMAND, command_steps, script_steps, script_text
from wheelproof.pages.words import (
    host_calls_note,
    outcome_of,
    status_of,
    title_of,
    with_cause,
    with_remark,
)
from wheelproof.platforms import PLATFORMS
from wheelproof.records.model import Record, StageResult
from wheelproof.records.privacy import is_public
from wheelproof.records.redaction import SECRET
from wheelproof.records.store import Stored
from wheelproof.sets.definition import definition_of
from wheelproof.sets.model import WheelSet
from wheelproof.sets.parameters import parameters_for
from wheelproof.sets.validation import problems_of_recorded
from wheelproof.sets.vendors import is_notable
from wheelproof.stages import COMMAND, GENERATED, INSTALL, LINK, SCRIPT, STAGES, role_of
from wheelproof.text import printable

_LOG_BYTES = 6000
_PROGRAM_BYTES = 100_000


def program_for(stored: Stored, stage: StageResult) -> str | None:
    """Return a program that reproduces a stage's main failure, with the workaround that it had.

    There is none for installing, whose commands reproduce it. A script is given as it ran, if its
    copy is there.
    """
    record = stored.record
    if stage.name == GENERATED.name:
        return _program_beside(stored)
    if stage.name == LINK.name and stage.cause == CauseId.NO_KERNELS:
        return None  # The checker found that, and not the stage's program.
    failures = failures_of(stage, record)
    if stage.name == SCRIPT.name and failures:
        return script_text(stored, stage, failures[0])
    if stage.name not in STAGES or not STAGES[stage.name].suite:
        return None
    params = parameters_for(STAGES[stage.name], record.set, _notable_packages(record))
    workaround = _workaround_of(failures[0]) if failures else None
    program = ""
    if workaround:
        program += f"# The failure shows with {workaround.title}.\n{workaround.setting_variables}"
    for module in record.set.imports:
        program += f"__import__({module!r})\n"
    if workaround:
        program += f"{workaround.python}\n\n"
    return program + reproducer(stage.name, record.set.platform, record.set.target, params)


def _program_beside(stored: Stored) -> str:
    """Return the reproducer that `hunt` wrote beside a finding's record."""
    path = stored.log_path(f"{stored.path.stem}.py")
    if path is None:
        raise BadInput(f"{stored.path}: its reproducer is not beside it", "Keep the two together.")
    return printable(read_text(path, _PROGRAM_BYTES))


def _workaround_of(failure: Failure) -> Workaround | None:
    """Return the workaround under which it failed, if it had one that the catalogue knows."""
    if failure.workaround is None:
        return None
    return workaround_named(failure.workaround)


def _notable_packages(record: Record) -> dict[str, str]:
    return {each.name: each.version for each in record.packages if is_notable(each.name)}


def bug_report(stored: Stored, stage: StageResult, sets: Sequence[WheelSet]) -> str:
    """Return a report in Markdown on a stage that failed, ready to paste into an issue.

    It is about the failure that matters most, which may be a workaround's, and lists the others.
    `sets` may know the indexes of an existing environment's packages.
    """
    record = stored.record
    failure, *others = failures_of(stage, record)
    outcome = failure.outcome if failure.workaround else status_of(stage, record)
    title = f"{stage.name}: {with_cause(outcome, failure.cause)} with {record.set.name}"
    parts = [f"# {escape(title)}"]
    is_program = stage.name in (SCRIPT.name, COMMAND.name)
    if record.place.found_by:
        parts.append(record.place.found_by.format(device=escape(device_of(record))))
    if stage.name in STAGES and not is_program:
        parts.append(escape(STAGES[stage.name].summary))
        if upstream := STAGES[stage.name].upstream:
            parts.append(f"This is a known defect, which is reported at <{upstream}>.")
    if stage.details.get("confirmed") is False:
        parts.append("It was seen once, among other programs, and has not been confirmed.")
    parts.append(f"Result: {escape(outcome_of(stage, record))}. {prose(failure.explanation)}")
    parts.append(fenced(failure.error or "(no error text)"))
    for other in others:
        parts.append(_other_failure(other))
    if note := host_calls_note([stage]):
        parts.append(escape(note, 3000))
    parts += _stages_that_passed(record)
    steps = _steps_for_a_program if is_program else _steps_for_a_stage
    parts.append("## To reproduce")
    if key := _key_unfit_for_commands(record, stage):
        parts.append(f"There are no commands, since the record's `{key}` breaks the rules.")
    else:
        parts += steps(stored, stage, failure, sets)
    parts += ["## System", _system_table(record)]
    log = stored.log_tail(failure.log, _LOG_BYTES)
    if log.strip():
        parts += ["## The end of the log", fenced(log)]
    kernel_log = "\n".join(stage.kernel_log)
    if kernel_log.strip():
        parts += ["## Kernel messages", fenced(kernel_log)]
    version = escape(record.suite_version or "import")
    parts.append(f"From wheelproof {version}, run {escape(record.run_id)}.")
    return "\n\n".join(parts) + "\n"


def _key_unfit_for_commands(record: Record, stage: StageResult) -> str | None:
    """Return a key whose value a command could take for an option or a path, even in quotes."""
    for key, word in {"run_id": record.run_id, "stages.name": stage.name}.items():
        if not re.fullmatch(r"\w[\w .+-]*", word):
            return key
    filtered = ("env", "packages") if record.existing_environment else ("env",)
    problems = problems_of_recorded(record.set, was_built=False)
    return next((f"set.{key}" for key, _ in problems if key not in filtered), None)


def _stages_that_passed(record: Record) -> list[str]:
    """Return a paragraph that names them, or none if there are none."""
    names = []
    for stage in record.stages:
        if stage.status == "ok" and not role_of(stage.name).is_defect:
            names.append(stage.name)
    if not record.place.has_whole_set:
        names = [name for name in names if name != INSTALL]
    if not names:
        return []
    return [f"These {record.place.passed} in the same run: {escape(', '.join(names))}."]


def _other_failure(failure: Failure) -> str:
    how = f"With {title_of(failure.workaround)}" if failure.workaround else "Without a workaround"
    verdict = f"{how}: {with_remark(failure.verdict, failure.cause)}."
    return f"{escape(verdict)} {prose(failure.explanation)}"


def _steps_for_a_program(
    stored: Stored, stage: StageResult, failure: Failure, sets: Sequence[WheelSet]
) -> list[str]:
    record = stored.record
    script = script_steps(stored, stage, failure) if stage.name == SCRIPT.name else []
    if not record.place.has_whole_set:
        return [*script, *_steps_without_a_gpu(record, stage)]
    parts = [*_steps_to_install(record, sets), *script]
    workaround = _workaround_of(failure)
    if failure.workaround:
        parts.append(f"The failure shows with {escape(title_of(failure.workaround))}.")
    if workaround and workaround.python:
        parts += ["Put this at the top of the program:", fenced(workaround.python, "python")]
    env = workaround.applied_to(record.environment) if workaround else record.environment
    return [*parts, *command_steps(record, stage, env)]


def _steps_for_a_stage(
    stored: Stored, stage: StageResult, failure: Failure, sets: Sequence[WheelSet]
) -> list[str]:
    record = stored.record
    parts = _steps_to_install(record, sets)
    program = program_for(stored, stage)
    if not record.place.has_whole_set:
        if not program:
            return _steps_without_a_gpu(record, stage)
        on_a_gpu = (
            "The rest of this section runs the same stage on a GPU. That has not been tried, so it "
            "is not known whether the program fails there."
        )
        parts = [*_steps_without_a_gpu(record, stage), on_a_gpu, *parts]
    workaround = _workaround_of(failure)
    if failure.workaround and not workaround:
        name = escape(failure.workaround)
        parts.append(f"Apply the workaround {name}, which this version of wheelproof lacks.")
    elif workaround and not program:
        parts.append(f"Apply {workaround.title}:")
        parts.append(fenced(workaround.recipe, "python" if workaround.python else "sh"))
    if program:
        platforms = shlex.quote(PLATFORMS[record.set.platform].jax_platforms)
        parts.append(
            f"Save this as `repro.py`, and run `JAX_PLATFORMS={platforms} "
            "XLA_PYTHON_CLIENT_PREALLOCATE=false python repro.py`. It should print `ok`."
        )
        parts.append(fenced(program, "python"))
    return parts


def _steps_to_install(record: Record, sets: Sequence[WheelSet]) -> list[str]:
    """Return the commands, and for an environment that existed, what is not known of it."""
    if not record.existing_environment:
        commands = commands_for(record)
        if commands is None:
            return ["The record names no packages."]
        if any(definition_of(each) == definition_of(record.set) for each in sets):
            return [fenced(commands, "sh")]
        caution = "These commands come from the record and from no session file. Read them first."
        return [caution, fenced(commands, "sh")]
    recipe = recipe_for_existing(record, sets)
    words = "The environment existed already, so it is not recorded where its packages came from."
    if recipe.indexes_of:
        words += f" The indexes are those of {escape(recipe.indexes_of)}, which has the same pins."
    if recipe.unknown:
        words += (
            f" The index of {escape(', '.join(recipe.unknown))} is unknown. PyPI does not have "
            "these builds, and under some of their names it holds only placeholders."
        )
    return [words, fenced(recipe.commands, "sh")]


def _steps_without_a_gpu(record: Record, stage: StageResult) -> list[str]:
    command = ["wheelproof", "run", record.set.name, record.place.flag or ""]
    if stage.name == GENERATED.name:
        command += ["--script", "repro.py"]
        return ["With the program below, this needs no GPU:", fenced(shlex.join(command), "sh")]
    program = ["--script", "repro.py"] if stage.name == SCRIPT.name else []
    if stage.name == COMMAND.name:
        program = ["--command", YOUR_COMMAND]
    if program:
        command += program
    elif stage.name != INSTALL:
        command += ["--stages", stage.name]
    parts = ["This needs no GPU:", fenced(shlex.join(command), "sh")]
    if record.set_variant:
        parts.append(f"The record is of a variant ({escape(record.set_variant)}). To repeat that:")
        parts.append(fenced(shlex.join(["wheelproof", "replay", record.run_id, *program]), "sh"))
    return parts


def _system_table(record: Record) -> str:
    system = facts(record.host, record.gpu) | {"Python": record.python or record.set.python}
    system |= _notable_packages(record)
    for name, value in record.environment.items():
        system[name] = value if is_public(name, value) else SECRET
    rows = [[escape(name), escape(value)] for name, value in system.items()]
    return table(["", ""], rows)
