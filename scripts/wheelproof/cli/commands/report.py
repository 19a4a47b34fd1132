"""Write an upstream bug report for a failed stage, with a standalone reproducer."""

import argparse
import os
from pathlib import Path

from wheelproof.cli.loading import find_record
from wheelproof.cli.terminal import Terminal
from wheelproof.errors import BadInput
from wheelproof.files import write_atomically
from wheelproof.pages.bug_report import bug_report
from wheelproof.pages.report_steps import YOUR_COMMAND, program_for
from wheelproof.records import withheld
from wheelproof.records.model import StageResult
from wheelproof.records.store import Stored
from wheelproof.sets.validation import load_all
from wheelproof.stages import COMMAND, SCRIPT
from wheelproof.workspace import Workspace


def run(args: argparse.Namespace, out: Terminal) -> int:
    stored = find_record(_record_beside_reproducer(args.record))
    stage = _failed_stage(stored, args.stage)
    sets, _ = load_all(Workspace.find())
    report, program = bug_report(stored, stage, sets), program_for(stored, stage)
    if args.out:
        files = {args.out / "report.md": report}
        if program:
            files[args.out / "repro.py"] = program
        _write_new(files, out)
    out.result({"stage": stage.name, "report": report, "reproducer": program})
    if not (args.out or args.json):
        print(report, end="")
    aside = Terminal(stderr=True)
    if program and stage.name == SCRIPT.name:
        aside.say("The report holds your script. Read it before you post it.")
    if stage.name == COMMAND.name and (line := withheld.command_of(stored.record)):
        aside.say(f"In place of {YOUR_COMMAND}, write as much of this as you want to publish:")
        aside.verbatim(f"  {line}")
    return 0


def _record_beside_reproducer(given: str) -> str:
    if not (given.endswith(".py") and Path(given).is_file()):
        return given
    beside = Path(given).with_suffix(".json")
    if not beside.is_file():
        problem = f"{given}: there is no {beside.name} beside it"
        raise BadInput(problem, "Give a reproducer where `wheelproof hunt` wrote it, or a record.")
    return str(beside)


def _failed_stage(stored: Stored, name: str | None) -> StageResult:
    failures = stored.record.failures
    for stage in failures:
        if name in (None, stage.name):
            return stage
    remedy = "Give a record with a failure."
    if failures:
        remedy = f"Choose one of {', '.join(stage.name for stage in failures)}."
    raise BadInput(f"{stored.path}: {name or 'every stage'} has nothing to report", remedy)


def _write_new(files: dict[Path, str], out: Terminal) -> None:
    """Write all of the files, or none if one exists."""
    for path in files:
        if os.path.lexists(path):
            raise BadInput(f"{path}: it exists already", "Choose another --out.")
    for path, text in files.items():
        write_atomically(path, text)
        out.say(f"Wrote {path}.")
