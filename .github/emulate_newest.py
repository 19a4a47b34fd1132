"""A weekly job: emulate a set that follows PyPI, and fail if any stage has another result.

usage: scripts/run python .github/emulate_newest.py NAME [FLAG OF RUN ...]

Each stage is compared with its emulated result for the same GPU and flags, on the nearest JAX that
is no newer, whichever set that came from. So a release that changes nothing needs no record.
A stage with no earlier result only must not fail, and one that was not emulated may now pass.
"""

import re
import subprocess
import sys
from collections.abc import Iterable

from wheelproof.diagnosis import CauseId
from wheelproof.pages.words import with_cause
from wheelproof.records import store
from wheelproof.records.model import NOT_EMULATED, PREREQUISITE, Record, StageResult
from wheelproof.records.store import Stored
from wheelproof.sets.rocm import release_of
from wheelproof.text import one_line
from wheelproof.workspace import Workspace

_LASTING_SKIPS = (NOT_EMULATED, PREREQUISITE, CauseId.EMULATOR_INCOMPLETE)
"""Any other skip tells of one run or one machine, and is nothing to compare with."""
_NO_FAILURE = ("ok", "not emulated")


def _result(stage: StageResult) -> str:
    if stage.cause == NOT_EMULATED or stage.tested_only_the_host:
        return "not emulated"
    return with_cause(stage.status, stage.cause)


def _can_be_a_baseline(stage: StageResult) -> bool:
    return stage.status != "skipped" or stage.cause in _LASTING_SKIPS


def _jax_release(record: Record) -> tuple[int, ...]:
    return release_of(record.versions.get("jaxlib") or record.set.pins.get("jaxlib") or "")


def _is_comparable(old: Record, new: Record) -> bool:
    is_unchanged = re.fullmatch(r"(JAX [^\s,]+)?", old.variant or "") is not None
    before, now = ((it.kind, it.set.target, it.set.env.get("XLA_FLAGS")) for it in (old, new))
    return is_unchanged and before == now and _jax_release(old) <= _jax_release(new)


def _baselines(records: Iterable[Stored], new: Record) -> dict[str, tuple[str, Stored]]:
    """Return each stage's earlier result, and the record that has it."""

    def nearness(stored: Stored) -> tuple[object, ...]:
        record = stored.record
        return _jax_release(record), record.set.name == new.set.name, record.started

    comparable = [stored for stored in records if _is_comparable(stored.record, new)]
    return {
        stage.name: (_result(stage), stored)
        for stored in sorted(comparable, key=nearness)
        for stage in stored.record.stages
        if _can_be_a_baseline(stage)
    }


def _changes(new: Record, baselines: dict[str, tuple[str, Stored]]) -> list[str]:
    changes = []
    for stage in new.stages:
        now = _result(stage)
        remedy = "To accept that, submit this record."
        if not _can_be_a_baseline(stage):
            remedy = "That is no verdict, and no record can accept it: read the stage's log."
        if stage.name in baselines:
            before, stored = baselines[stage.name]
            if now != before and (before, now) != ("not emulated", "ok"):
                changes.append(
                    f"{stage.name} is {now}, and was {before} in {stored.link}. {remedy}"
                )
        elif now not in _NO_FAILURE:
            changes.append(f"{stage.name} is {now}, and has no earlier result. {remedy}")
    return changes


def main(name: str, *flags: str) -> int:
    """Return the job's exit status."""
    folders = [Workspace.find().results]
    earlier, older_paths = list(store.read_all(folders, [])), store.record_paths(folders, name)
    command = [sys.executable, "-I", "-m", "wheelproof", "run", name, "--emulate", *flags]
    status = subprocess.call(command)
    paths = [path for path in store.record_paths(folders, name) if path not in older_paths]
    if not paths or status not in (0, 1, 3):  # A stage may have failed or been skipped before.
        return status or 1
    new = store.read(paths[0]).record
    baselines = _baselines(earlier, new)
    if missing := [stage.name for stage in new.stages if stage.name not in baselines]:
        print(f"::warning::No earlier result of {', '.join(missing)}. Submit this record.")
    changes = _changes(new, baselines)
    for change in changes:
        print(f"::error::{one_line(change)}")
    print(f"{name}, {new.variant}: {len(changes)} of {len(new.stages)} results have changed.")
    return 1 if changes else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
