"""Find the lost and truncated files that explain a failure, so that it counts against no wheels.

Sound venvs often lack files: images are built without tests, bytecode, symbols or other GPUs'
kernels. So nothing is looked at until a stage fails, and then only what that stage may have read.
"""

import contextlib
import dataclasses
import os
import re
from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from wheelproof.diagnosis import CauseId
from wheelproof.records import store
from wheelproof.records.model import StageResult
from wheelproof.records.store import Stored
from wheelproof.running.pipeline import RunResult
from wheelproof.sets.installing.contents import recorded_files
from wheelproof.sets.vendors import is_gpu_library, is_notable
from wheelproof.sets.venv import Venv, distributions_on
from wheelproof.stages import LOAD, role_of

LOG_BYTES = 200_000
_REPACKAGERS = ("conda", "debian", "rpm")
"""Installers that change a wheel's files and keep its RECORD."""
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


@dataclass(frozen=True)
class ChangedFile:
    """A file that is missing, or has another size than its package gave it."""

    package: str
    name: PurePosixPath
    """Its path below site-packages."""
    path: Path
    size: int | None
    """None if it is missing."""
    recorded_size: int | None
    is_another_packages: bool
    """Another package brings the same path, and this is its file."""

    @property
    def is_library(self) -> bool:
        return not {".so", ".dylib"}.isdisjoint(self.name.suffixes)


def blame_damaged_files(result: RunResult, venv: Venv) -> tuple[RunResult, list[ChangedFile]]:
    """Return a run with the files that explain its failures, if any do.

    Its record then gives the damage as their cause, and is marked as that of a changed venv.
    """
    damage = damage_behind(result.stored, venv)
    if not damage:
        return result, []
    path, record = result.stored
    stages = [_with_damage(stage, damage.get(stage.name, [])) for stage in record.stages]
    stored = Stored(path, replace(record, stages=stages))
    stored.record.mark_venv_changed()
    result = dataclasses.replace(result, stored=stored)
    try:
        store.write(*stored)
    except OSError:
        result = dataclasses.replace(result, is_saved=False)
    return result, [file for files in damage.values() for file in files]


def changed_files(venv: Venv, words: Set[str] = frozenset()) -> list[ChangedFile]:
    """Compare files with their RECORD, by size alone: hashing a ROCm takes minutes.

    It looks at the packages under test, and at any file whose name or top folder is among `words`.
    """
    owners: dict[tuple[str, str], list[tuple[str, int | None]]] = defaultdict(list)
    suspects = {}
    for package, distribution in distributions_on(venv.paths).items():
        with contextlib.suppress(OSError, UnicodeDecodeError):
            if (distribution.read_text("INSTALLER") or "").strip() not in _REPACKAGERS:
                root, is_under_test = str(distribution.locate_file("")), _is_under_test(package)
                for name, _, size in recorded_files(distribution):
                    owners[root, name].append((package, size))
                    top, last = name.partition("/")[0].partition(".")[0], name.rpartition("/")[2]
                    if is_under_test or top in words or last in words:
                        suspects[root, name] = owners[root, name]
    changed = []
    for (root, name), claims in suspects.items():
        try:
            size = os.stat(f"{root}/{name}").st_size  # noqa: PTH116  # A Path takes 5 times as long.
        except (FileNotFoundError, NotADirectoryError):
            size = None
        except (OSError, ValueError):
            continue
        is_anothers = any(size == recorded for _, recorded in claims) and size is not None
        for package, recorded in claims:
            if size is None or recorded not in (None, size):
                path = Path(root, name)
                file = ChangedFile(package, PurePosixPath(name), path, size, recorded, is_anothers)
                changed.append(file)
    return changed


def damage_behind(stored: Stored, venv: Venv) -> dict[str, list[ChangedFile]]:
    """Return, by the name of a failed stage, the files that explain its failure.

    None explains a fault, a hang, a wrong value, or whatever a workaround cures.
    """
    failures = [
        stage
        for stage in stored.record.failures
        if stage.status == "fail" and not (stage.cures or stage.cause in _NEVER_A_FILES_DOING)
    ]
    if not failures:
        return {}
    words = {stage.name: _words_printed(stage, stored) for stage in failures}
    broken = list(filter(_is_broken, changed_files(venv, set().union(*words.values()))))
    damage = {}
    for stage in failures:
        if files := [file for file in broken if _explains(file, stage, words[stage.name])]:
            damage[stage.name] = files
    return damage


def _words_printed(stage: StageResult, stored: Stored) -> set[str]:
    text = f"{stage.error or ''}\n{stage.stack or ''}\n{stored.log_tail(stage.log, LOG_BYTES)}"
    words = {word.rstrip(".") for word in re.findall(r"[\w.+-]+", text)}
    return words.union(re.findall(r"\w+", text), re.findall(r"-packages/([\w./+-]+)", text))


def _is_under_test(package: str) -> bool:
    return is_notable(package) or is_gpu_library(package)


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
    """`words` are those of the failure's output."""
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
    return _is_under_test(file.package) or name.parts[0].partition(".")[0] in words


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


def _with_damage(stage: StageResult, files: list[ChangedFile]) -> StageResult:
    if not files:
        return stage
    sentences = []
    for package in dict.fromkeys(file.package for file in files):
        first, *others = (file for file in files if file.package == package)
        state = "is missing"
        if first.size is not None:
            state = f"has {first.size:,} of its {first.recorded_size:,} bytes"
        more = f" (and {len(others):,} more)" if others else ""
        sentences.append(f"{package} is damaged: {first.name} {state}{more}.")
    cause = CauseId.DAMAGED_PACKAGE.value
    attempts = [replace(a, cause=cause) if a.status == "fail" else a for a in stage.attempts]
    explanation, fix = " ".join(sentences), "Reinstall what is damaged, at the same version."
    return replace(stage, cause=cause, attempts=attempts, explanation=explanation, fix=fix)
