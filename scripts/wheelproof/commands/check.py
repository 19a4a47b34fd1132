"""Test an environment that already exists, installing nothing into it.

This is jaxcheck. Exit status: 0 all ok, 1 a stage is not, 2 bad input, 3 this machine cannot judge.
"""

import argparse
import dataclasses
import sys
from pathlib import Path

from wheelproof.commands import _options
from wheelproof.errors import BadInput
from wheelproof.platforms import PLATFORMS
from wheelproof.records.redaction import Redactor
from wheelproof.records.store import record_path
from wheelproof.running.existing import chosen_python, existing_record, existing_subject
from wheelproof.running.journal import Journal
from wheelproof.running.ledger import Ledger
from wheelproof.running.progress import Progress
from wheelproof.running.resume import unfinished
from wheelproof.running.session import scratch_folder
from wheelproof.running.suite import Suite
from wheelproof.text import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--python",
        metavar="PATH",
        help="a venv or its Python (default: the active venv, else this one)",
    )
    parser.add_argument(
        "--platform",
        metavar="NAME",
        help=f"{', '.join(PLATFORMS)} (default: JAX_PLATFORMS, else the plugin's, else rocm)",
    )
    parser.add_argument("--label", metavar="TEXT", help="names this configuration in the results")
    parser.add_argument(
        "--image", metavar="NAME", help="the container image that this runs in, for the record"
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("results"),
        metavar="DIR",
        help="where to write (default: results)",
    )
    _options.add_stage_options(parser)
    parser.add_argument(
        "--resume", action="store_true", help="run the stages that the last run never started"
    )


def run(args: argparse.Namespace) -> int:
    progress = Progress(stderr=args.json)
    subject = existing_subject(chosen_python(args.python), args.platform)
    runtime = next((name for name in ("jax", "onnxruntime") if name in subject.venv.modules), None)
    jobs = _options.jobs_from(args, runtime or "jax")
    if runtime is None and any(job.name != "script" for job in jobs):
        raise BadInput(
            f"{subject.venv.python} has neither JAX nor ONNX Runtime",
            "Activate the venv that you want to test, or pass --python PATH.",
        )
    label = args.label and one_line(args.label, 200)
    record = existing_record(subject, jobs, label, args.image)
    subject = dataclasses.replace(subject, wheel_set=record.set)  # Stages check its target.
    path = record_path(args.out, record)
    with scratch_folder() as scratch:
        places = {scratch: "<scratch>", Path(sys.prefix): "<tools>"}
        if (subject.venv.python.parent.parent / "pyvenv.cfg").exists():
            places[subject.venv.python.parent.parent] = "<venv>"
        redactor = Redactor(places)
        if args.resume:
            shared = redactor.record(record)
            (path, record), jobs = unfinished(args.out, shared.set.name, args.script, shared.label)
        progress.say(f"Checking {subject.venv.python} on {subject.wheel_set.platform}", "bold")
        args.out.mkdir(parents=True, exist_ok=True)
        ledger = Ledger(
            args.out,
            args.label or record.label or record.set.name,
            subject.env,
            redactor,
            args.sweep,
        )
        journal = Journal(path, record, redactor)
        stored = Suite(
            subject, _options.options_from(args), journal, progress, scratch, ledger
        ).run(jobs)
    if not ledger.write_table():
        progress.say(f"{args.out / 'README.md'} is not a checker's table, so it was left alone.")
    return _options.conclude(stored, args, progress)
