"""Rebuild a record's exact packages, and run its stages again.

A record may be a stranger's, and installing packages runs their code, so this asks first.
"""

import argparse
import re
import sys

from packaging.requirements import Requirement

from wheelproof.commands import _options
from wheelproof.commands.run import warn_of_faults
from wheelproof.errors import BadInput
from wheelproof.records import store
from wheelproof.records.redaction import STAND_IN
from wheelproof.running.plan import SELECTABLE, job
from wheelproof.running.progress import Progress
from wheelproof.running.session import Session, run_session
from wheelproof.sets import validation
from wheelproof.sets.model import WheelSet, package_name
from wheelproof.sets.vendors import is_placeholder
from wheelproof.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("record", help=store.WAYS_TO_NAME)
    parser.add_argument("--yes", action="store_true", help="do not ask")
    _options.add_stage_options(parser)


def run(args: argparse.Namespace) -> int:
    workspace, progress = Workspace.find(), Progress(stderr=args.json)
    stored = store.find(workspace.folders("results"), args.record)
    record = stored.record
    _refuse_if_unsafe(stored)
    jobs = [job(name) for name in SELECTABLE if record.stage(name)]
    if args.stages or args.suite or args.script:
        jobs = _options.jobs_from(args, record.set.runtime)
    if not jobs:
        raise BadInput(f"{stored.path}: it has no stage to run again", "Name some with --stages.")
    _show(stored, progress)
    warn_of_faults(workspace, record.set, progress)
    if not args.yes:
        progress.say("Installing these runs their code as you. Go on? [y/N]", "warning")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise BadInput("not confirmed, so nothing was installed", "Answer y, or pass --yes.")
    options = _options.options_from(args)
    session = Session(
        record.set, jobs, workspace.results, options, record.variant, record.packages or None
    )
    return _options.conclude(run_session(session, progress), args, progress)


def _not_from_pypi(wheel_set: WheelSet) -> set[str]:
    return {package_name(text) for text, index in wheel_set.requirements if index or "@" in text}


def _refuse_if_unsafe(stored: store.Stored) -> None:
    """What gets installed must be just what `_show` says."""
    wheel_set = stored.record.set
    remedy = "Run a set instead: `wheelproof sets` lists them."
    if not wheel_set.requirements:
        raise BadInput(f"{stored.path}: it does not say which packages it had", remedy)
    routed = _not_from_pypi(wheel_set)
    for package in stored.record.packages:
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]*==[\w.+!]+", f"{package.name}=={package.version}"):
            raise BadInput(f"{stored.path}: packages: {package.name!r} is not a plain pin", remedy)
        if is_placeholder(package.name) and package.name not in routed:
            raise BadInput(f"{stored.path}: it does not say which index had {package.name}", remedy)
    for name, value in wheel_set.env.items():
        if STAND_IN.search(value):
            remedy = f"Give your own: `wheelproof run {wheel_set.name} --env {name}=...`."
            raise BadInput(f"{stored.path}: the value of {name} was redacted", remedy)
    validation.check(wheel_set, str(stored.path))


def _sources(wheel_set: WheelSet) -> list[str]:
    direct = [text for text, _ in wheel_set.requirements if Requirement(text).url]
    return [
        *(
            f"{index.url!r}: {', '.join(map(package_name, index.packages))}"
            for index in wheel_set.index
        ),
        *map(repr, direct),
    ]


def _show(stored: store.Stored, out: Progress) -> None:
    record, wheel_set = stored.record, stored.record.set
    elsewhere = _not_from_pypi(wheel_set)
    pins = [f"{p.name}=={p.version}" for p in record.packages if p.name not in elsewhere]
    out.say(f"Replaying {wheel_set.name} on Python {wheel_set.python}", "bold")
    if not record.packages:
        out.say("The record lists no exact packages, so the set will be resolved afresh.")
    extras = {
        "library path": wheel_set.library_paths,
        "import": wheel_set.imports,
        "link": list(wheel_set.symlinks),
    }
    sections = {
        "Indexes": [*_sources(wheel_set), f"pypi: {', '.join(pins or wheel_set.packages)}"],
        # repr, so that an escape code or a newline cannot hide anything.
        "Variables": [f"{name}={value!r}" for name, value in wheel_set.env.items()] or ["none"],
        "Also": [f"{kind} {value}" for kind, values in extras.items() for value in values],
    }
    for title, lines in sections.items():
        if lines:
            out.say(f"{title}:")
        for line in lines:
            out.say(line, indent=2)
