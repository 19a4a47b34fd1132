"""Rebuild a record's exact packages, and run its stages again.

A record may be a stranger's, and installing packages runs their code, so this asks first.
"""

import argparse
import re
import sys

from packaging.requirements import Requirement

from wheelproof.commands import _options
from wheelproof.commands._conclusion import conclude
from wheelproof.commands._evidence import find_record, warn_of_faults
from wheelproof.display.progress import Progress
from wheelproof.errors import BadInput
from wheelproof.records.model import Record
from wheelproof.records.redaction import STAND_IN
from wheelproof.records.store import Stored
from wheelproof.running import pipeline
from wheelproof.running.plan import SELECTABLE, job_for
from wheelproof.running.request import Request
from wheelproof.sets import validation
from wheelproof.sets.model import WheelSet, package_name
from wheelproof.sets.vendors import is_placeholder
from wheelproof.terminal import Terminal
from wheelproof.workspace import Workspace


def run(args: argparse.Namespace) -> int:
    """Show what the record would install, ask, and then run it."""
    workspace, out = Workspace.find(), Terminal(stderr=args.json)
    stored = find_record(workspace, args.record)
    record = stored.record
    _refuse_if_unsafe(stored)
    if _options.names_stages(args):
        jobs = _options.jobs_from(args, record.set.framework)
    else:
        jobs = [job_for(stage) for name, stage in SELECTABLE.items() if record.stage(name)]
    if not jobs:
        raise BadInput(f"{stored.path}: it has no stage to run again", "Name some with --stages.")
    _show(record, out)
    warn_of_faults(workspace, record.set, out)
    if not args.yes:
        out.say("Installing these runs their code as you. Go on? [y/N]", "warning")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise BadInput("not confirmed, so nothing was installed", "Answer y, or pass --yes.")
    source = _options.source_type(record.kind == "compile-only")
    request = Request(
        source=source(record.set, packages=record.packages or None, variant=record.set_variant),
        jobs=jobs,
        results=workspace.results,
        options=_options.options_from(args),
    )
    return conclude(pipeline.run(request, Progress(out)), args, out)


def _not_from_pypi(wheel_set: WheelSet) -> set[str]:
    return {package_name(text) for text, index in wheel_set.requirements if index or "@" in text}


def _refuse_if_unsafe(stored: Stored) -> None:
    """Raise BadInput unless what would be installed is just what `_show` says."""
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


def _show(record: Record, out: Terminal) -> None:
    """Print all that a replay would install and set. repr keeps escape codes from hiding any."""
    wheel_set = record.set
    out.say(f"Replaying {wheel_set.name} on Python {wheel_set.python}", "bold")
    if not record.packages:
        out.say("The record lists no exact packages, so the set will be resolved afresh.")
    _show_section("Indexes", _sources(record), out)
    variables = [f"{name}={value!r}" for name, value in wheel_set.env.items()]
    _show_section("Variables", variables or ["none"], out)
    extras = [f"library path {path}" for path in wheel_set.library_paths]
    extras += [f"import {module}" for module in wheel_set.imports]
    extras += [f"link {link}" for link in wheel_set.symlinks]
    if extras:
        _show_section("Also", extras, out)


def _sources(record: Record) -> list[str]:
    """Return a line for each place that packages would come from."""
    lines = []
    for index in record.set.index:
        lines.append(f"{index.url!r}: {', '.join(map(package_name, index.packages))}")
    for text, _ in record.set.requirements:
        if Requirement(text).url:
            lines.append(repr(text))
    elsewhere = _not_from_pypi(record.set)
    pins = [f"{p.name}=={p.version}" for p in record.packages if p.name not in elsewhere]
    return [*lines, f"pypi: {', '.join(pins or record.set.packages)}"]


def _show_section(title: str, lines: list[str], out: Terminal) -> None:
    out.say(f"{title}:")
    for line in lines:
        out.say(line, indent=2)
