"""A weekly job: test one set, and fail unless it passes or fails just as its last record says.

usage: scripts/run python .github/check_set.py NAME [FLAG OF RUN ...]

It removes the set's older records from the checkout, so that the artifact holds only the new one.
"""

import shutil
import subprocess
import sys

from wheelproof.backends import DEVICE
from wheelproof.cli.loading import all_records
from wheelproof.errors import CannotJudge
from wheelproof.host.probe import probe_host
from wheelproof.investigating.choice import reason_it_cannot_run
from wheelproof.pages.cautions import known_danger
from wheelproof.records import store
from wheelproof.records.model import FINAL_SKIPS, StageResult
from wheelproof.sets.validation import find_set
from wheelproof.workspace import Workspace


def _ending(stage: StageResult) -> tuple[object, ...]:
    return stage.name, stage.status, stage.cause, stage.faulted, bool(stage.cures)


def main(name: str, *flags: str) -> int:
    """Return the job's exit status."""
    workspace = Workspace.find()
    earlier = list(store.read_all([workspace.results], [], name))
    wheel_set = find_set(workspace, name)
    reason = reason_it_cannot_run(wheel_set, DEVICE, probe_host())
    if "--no-gpu" not in flags and (danger := known_danger(wheel_set, all_records())):
        reason = f"it {danger}"
    shutil.rmtree(workspace.results / name, ignore_errors=True)
    if reason:
        print(f"Leaving out {name}: {reason}.")
        return 0
    status = subprocess.call([sys.executable, "-I", "-m", "wheelproof", "run", name, *flags])
    if status != 1:
        return status
    ((_, new),) = store.read_all([workspace.results], [], name)
    last = store.newest(each for each in earlier if each.record.kind == new.kind)
    if any(stage.status == "skipped" and stage.cause not in FINAL_SKIPS for stage in new.stages):
        return CannotJudge.exit_status
    known = set(map(_ending, last.record.stages)) if last else set()
    news = [stage.name for stage in new.set_failures if _ending(stage) not in known]
    if news:
        print(f"::error::{name} newly fails {', '.join(news)}. To accept that, submit the record.")
    return 1 if news else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
