"""Rebuild a record's exact packages, and run its stages again."""

import argparse
from dataclasses import replace

from wheelproof.backends import backend_of
from wheelproof.cli import flags
from wheelproof.cli.conclusion import conclude
from wheelproof.cli.display.progress import Progress
from wheelproof.cli.loading import find_record
from wheelproof.cli.risks import warn_of_risks
from wheelproof.cli.terminal import Terminal
from wheelproof.cli.wheels import ask_to_install, refuse_if_unsafe, show_contents
from wheelproof.emulator import seeds
from wheelproof.errors import BadInput
from wheelproof.records import withheld
from wheelproof.running import pipeline
from wheelproof.running.jobs import SELECTABLE, job_for
from wheelproof.running.request import Request
from wheelproof.running.sources.existing import without_defaults
from wheelproof.running.sources.fresh import FreshVenv
from wheelproof.workspace import Workspace


def run(args: argparse.Namespace, out: Terminal) -> int:
    stored = withheld.restored(find_record(args.record))
    refuse_if_unsafe(stored)
    record = without_defaults(stored.record)
    backend = backend_of(record)
    options = flags.options_from(args)
    if options.repeat == 1 and seeds.given() is None:  # Otherwise the user has chosen the orders.
        options = replace(options, repeat=seeds.orders_tried(record))
    if flags.names_stages(args):
        jobs = flags.jobs_from(args, record.set.framework, backend)
    else:
        jobs = [job_for(stage) for name, stage in SELECTABLE.items() if record.stage(name)]
        options = replace(options, asked_for=record.asked_for)
    if not jobs:
        raise BadInput(f"{stored.path}: it has no stage to run again", "Name some with --stages.")
    request = Request(
        source=FreshVenv(record.set, packages=record.packages or None, variant=record.set_variant),
        backend=backend,
        jobs=jobs,
        results=Workspace.find().results,
        options=options,
        seed=record.emulator_seed,
    )
    out.say(f"Replaying {record.set.name} on Python {record.set.python}", "bold")
    if options.repeat > args.repeat:
        out.say(
            f"Each stage runs {options.repeat} times, to meet every order of waves in that run."
        )
    if record.set != stored.record.set and not stored.record.venv_changed:
        out.say("That venv had wheelproof's defaults. A replay tests its packages without them.")
    if not flags.names_stages(args):
        for name in record.programs:
            out.say(f"That run's {name} is not replayed. Give it with --{name}.", "warning")
    if record.added_packages and not args.requirements:
        out.say(
            "What --with added to that run is not installed, unless you give it again.", "warning"
        )
    show_contents(record, out)
    warn_of_risks(request, record.set, out)
    if not args.yes:
        ask_to_install(out)
    return conclude(pipeline.run(request, Progress(out)), args, out)
