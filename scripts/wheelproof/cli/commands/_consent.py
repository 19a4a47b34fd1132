"""Show what a record would install, and ask. It may be a stranger's, and packages run code."""

import sys

from packaging.requirements import Requirement

from wheelproof.cli.terminal import Terminal
from wheelproof.errors import BadInput
from wheelproof.installing.wheels import is_plain_pin
from wheelproof.records.model import Record
from wheelproof.records.redaction import STAND_IN
from wheelproof.records.store import Stored
from wheelproof.sets import validation
from wheelproof.sets.model import WheelSet, package_name
from wheelproof.sets.vendors import is_placeholder


def ask_to_install(out: Terminal) -> None:
    """Raise BadInput unless the user answers yes."""
    out.say("Installing these runs their code as you. Go on? [y/N]", "warning")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise BadInput("not confirmed, so nothing was installed", "Answer y, or pass --yes.")


def _not_from_pypi(wheel_set: WheelSet) -> set[str]:
    return {package_name(text) for text, index in wheel_set.requirements if index or "@" in text}


def refuse_if_unsafe(stored: Stored) -> None:
    """Raise BadInput unless what would be installed is just what `show_contents` says."""
    wheel_set = stored.record.set
    remedy = "Run a set instead: `wheelproof sets` lists them."
    if not wheel_set.requirements:
        raise BadInput(f"{stored.path}: it does not say which packages it had", remedy)
    routed = _not_from_pypi(wheel_set)
    for package in stored.record.packages:
        if not is_plain_pin(package):
            raise BadInput(f"{stored.path}: packages: {package.name!r} is not a plain pin", remedy)
        if is_placeholder(package.name) and package.name not in routed:
            raise BadInput(f"{stored.path}: it does not say which index had {package.name}", remedy)
    for name, value in wheel_set.env.items():
        if STAND_IN.search(value):
            remedy = f"Give your own: `wheelproof run {wheel_set.name} --env {name}=...`."
            raise BadInput(f"{stored.path}: the value of {name} was redacted", remedy)
    validation.check(wheel_set, str(stored.path))


def show_contents(record: Record, out: Terminal) -> None:
    """Print all that a record would install and set. repr keeps escape codes from hiding any."""
    wheel_set = record.set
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
