"""Write an upstream bug report for a failed stage, with a standalone reproducer."""

import argparse
from pathlib import Path

from wheelproof.errors import BadInput
from wheelproof.files import write_atomically
from wheelproof.records import store
from wheelproof.report.bug_report import bug_report, program_for
from wheelproof.terminal import Terminal, print_json
from wheelproof.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("record", help=store.WAYS_TO_NAME)
    parser.add_argument("--stage", help="the stage to report (default: the first that is not ok)")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="write report.md and repro.py there, in place of printing",
    )


def run(args: argparse.Namespace) -> int:
    stored = store.find(Workspace.find().folders("results"), args.record)
    failures = stored.record.failures
    stage = next((stage for stage in failures if args.stage in (None, stage.name)), None)
    if stage is None:
        remedy = (
            f"Choose one of {', '.join(s.name for s in failures)}."
            if failures
            else "Give a record with a failure."
        )
        raise BadInput(
            f"{stored.path}: {args.stage or 'every stage'} has nothing to report", remedy
        )
    files = {"report.md": bug_report(stored, stage), "repro.py": program_for(stored, stage)}
    if args.out:
        paths = {args.out / name: text for name, text in files.items() if text}
        if taken := next((path for path in paths if path.exists()), None):
            raise BadInput(f"{taken}: it exists already", "Choose another --out.")
        for path, text in paths.items():
            write_atomically(path, text)
            Terminal(stderr=args.json).say(f"Wrote {path}.")
    if args.json:
        print_json(
            {"stage": stage.name, "report": files["report.md"], "reproducer": files["repro.py"]}
        )
    elif not args.out:
        print(files["report.md"], end="")
    return 0
