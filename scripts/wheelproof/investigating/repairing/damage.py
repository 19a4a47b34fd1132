"""Find the lost and truncated files that explain a failure, so that it counts against no wheels.

Sound venvs often lack files: images are built without tests, bytecode, symbols or other GPUs'
kernels. So nothing is looked at until a stage fails, and then only what that stage may have read.
"""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from wheelproof.diagnosis import CauseId
from wheelproof.investigating.repairing.installed_files import ChangedFile, changed_files
from wheelproof.records.model import Record, StageResult
from wheelproof.records.store import Stored
from wheelproof.sets.vendors import is_gpu_library, is_notable
from wheelproof.sets.venv import Venv
from wheelproof.stages import LOAD, role_of

LOG_BYTES = 200_000
_NOT_RUN = re.compile(
    r"^\.\./|\.dist-info/|(^|/)(__pycache__|tests?|docs?|examples?|benchmarks?|include)/"
    r"|(^|/)(test_\w+|\w+_test|conftest)\.py$"
)
_NEVER_A_FILES_DOING = (
    CauseId.WRONG_RESULT,
    CauseId.OUT_OF_MEMORY,
    CauseId.UNKNOWN_XLA_FLAG,
    CauseId.NO_KERNELS,
)

Damage = dict[str, list[ChangedFile]]
"""By the name of a failed stage, the files that explain its failure."""


def damage_behind(stored: Stored, venv: Venv) -> Damage:
    """Faults, hangs and wrong values are always results, as is whatever a workaround cures."""
    failures = [
        stage
        for stage in stored.record.failures
        if stage.status == "fail" and not (stage.cures or stage.cause in _NEVER_A_FILES_DOING)
    ]
    broken = list(filter(_is_broken, changed_files(venv))) if failures else []
    damage = {}
    for stage in failures if broken else []:
        text = "\n".join(
            [stage.error or "", stage.stack or "", stored.log_tail(stage.log, LOG_BYTES)]
        )
        words = {word.rstrip(".") for word in re.findall(r"[\w.+-]+", text)}
        words.update(re.findall(r"\w+", text), re.findall(r"-packages/([\w./+-]+)", text))
        if files := [file for file in broken if _explains(file, stage, words)]:
            damage[stage.name] = files
    return damage


def _is_broken(file: ChangedFile) -> bool:
    if file.size is None:
        # A folder is a package without an empty __init__.py, and a module can be bytecode alone.
        is_compiled = file.name.suffix == ".py" and file.path.with_suffix(".pyc").exists()
        return file.recorded_size != 0 and not is_compiled
    if file.is_another_packages or file.size > (file.recorded_size or 0):
        return False
    return not _is_a_whole_binary(file.path)


def _is_a_whole_binary(path: Path) -> bool:
    """Say whether an ELF file holds all that it says, as one does that has only been stripped."""
    # These imports would slow the start of every check.
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        with path.open("rb") as stream:
            elf = ELFFile(stream)
            ends = [part["p_offset"] + part["p_filesz"] for part in elf.iter_segments()]
            ends.append(elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"])
        return bool(max(ends) <= path.stat().st_size)
    except (ELFError, OSError):
        return False


def _explains(file: ChangedFile, failure: StageResult, words: set[str]) -> bool:
    """Say whether a broken file may be behind a failure, whose output holds these words."""
    name = file.name
    module = ".".join(name.with_suffix("").parts).removesuffix(".__init__")
    if name.suffix != ".py":
        is_named = bool(name.suffix) and name.name in words
    elif file.size is None:
        is_named = module in words and failure.cause == CauseId.MISSING_MODULE
    else:
        is_named = str(name) in words or ("." in module and module in words)
    if is_named or _is_often_changed_on_purpose(file):
        return is_named
    if not role_of(failure.name).published and failure.cause == CauseId.UNKNOWN:
        return False  # The user's own program can fail for any reason.
    if file.size is None and not _is_missed_silently(file, failure, words):
        return False
    # A truncated library ends in a bus error, which names nothing.
    is_under_test = is_notable(file.package) or is_gpu_library(file.package)
    return is_under_test or name.parts[0].partition(".")[0] in words


def _is_missed_silently(file: ChangedFile, failure: StageResult, words: set[str]) -> bool:
    """A file that is gone fails an import or the start, and explains no crash in later work."""
    is_an_import = not words.isdisjoint({"ImportError", "ModuleNotFoundError"})
    if file.name.suffix == ".py" and file.name.stem != "__init__":
        return is_an_import and file.name.stem in words
    return is_an_import or role_of(failure.name).group == LOAD


def _is_often_changed_on_purpose(file: ChangedFile) -> bool:
    """People delete tests and data, and edit Python. An edit, unlike a cut, leaves whole lines."""
    name = file.name
    if _NOT_RUN.search(str(name)):
        return True
    if file.size is None:
        return not (file.is_library or name.suffix == ".py" or "bin" in name.parts)
    with contextlib.suppress(OSError):
        return name.suffix == ".py" and file.path.read_bytes().endswith(b"\n")
    return False


def as_damaged(record: Record, damage: Damage) -> Record:
    """Return the record as that of a changed venv, with the damage as those failures' cause."""
    stages, cause = [], CauseId.DAMAGED_PACKAGE.value
    for stage in record.stages:
        if files := damage.get(stage.name):
            attempts = [
                replace(attempt, cause=cause) if attempt.status == "fail" else attempt
                for attempt in stage.attempts
            ]
            explanation, fix = in_words(files), "Reinstall what is damaged, at the same version."
            stage = replace(stage, cause=cause, attempts=attempts, explanation=explanation, fix=fix)
        stages.append(stage)
    damaged = replace(record, stages=stages)
    damaged.mark_venv_changed()
    return damaged


def in_words(files: Sequence[ChangedFile]) -> str:
    """Return a sentence for each damaged package."""
    sentences = []
    for package in dict.fromkeys(file.package for file in files):
        first, *others = (file for file in files if file.package == package)
        state = "is missing"
        if first.size is not None:
            state = f"has {first.size:,} of its {first.recorded_size:,} bytes"
        more = f" (and {len(others):,} more)" if others else ""
        sentences.append(f"{package} is damaged: {first.name} {state}{more}.")
    return " ".join(sentences)
