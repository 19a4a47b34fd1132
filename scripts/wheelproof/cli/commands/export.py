"""Add a set or a record to your own project, or print its exact wheels as a file."""

import argparse
import platform
import re
import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from wheelproof.cli.loading import all_records
from wheelproof.cli.terminal import Terminal
from wheelproof.cli.wheels import ask_to_install, has_session_file, show_contents, wheels_named
from wheelproof.errors import BadInput, WheelproofError
from wheelproof.evidence.wheels import Wheels
from wheelproof.host.hardware import hardware
from wheelproof.pages.cautions import known_danger
from wheelproof.platforms import PLATFORMS
from wheelproof.sets.failures import InstallFailed
from wheelproof.sets.index import mirror_url
from wheelproof.sets.install import Installer, exactly
from wheelproof.sets.installing.commands import left_out
from wheelproof.sets.installing.defaults import portable_defaults
from wheelproof.sets.installing.export import (
    as_pylock,
    as_pyproject,
    as_requirements,
    require_no_token,
    with_whole_pins,
)
from wheelproof.sets.installing.locking import Lock
from wheelproof.sets.installing.merging import is_same_address
from wheelproof.sets.installing.user_project import Addition, UserProject
from wheelproof.sets.model import Package, WheelSet, public_url
from wheelproof.sets.pythons import find_python
from wheelproof.sets.rocm import rocm_need
from wheelproof.sets.uv import uv_command
from wheelproof.sets.validation import credentials_in
from wheelproof.sets.vendors import vendors
from wheelproof.text import first_few, printable
from wheelproof.workspace import expand_home, shown


def run(args: argparse.Namespace, out: Terminal) -> int:
    if args.into and args.format != "pyproject":
        problem = f"--into edits a pyproject.toml, and --format {args.format} prints another file"
        raise BadInput(problem, "Give one of them.")
    wheels = wheels_named(args)
    try:
        if args.into:
            _add_to_project(args, wheels, out)
        else:
            _print_file(args, wheels, out)
    except InstallFailed as failure:
        problem = f"{wheels.wheel_set.name} does not resolve: {failure}"
        raise WheelproofError(problem, failure.finding.fix) from None
    return 0


def _print_file(args: argparse.Namespace, wheels: Wheels, out: Terminal) -> None:
    """Print the file on standard output, and all else on standard error."""
    installer, errors = _installer_for(wheels.wheel_set), Terminal(stderr=True)
    wheel_set, packages = _resolve(wheels, installer)
    origin = wheels.origin(packages)
    if args.format == "requirements":
        text = as_requirements(wheel_set, packages, origin, installer)
    elif args.format == "pylock":
        text = as_pylock(wheel_set, packages, origin, installer)
        for warning in _mirror_warning("the file"):
            errors.warn(*warning)
    else:  # A record may have packages that none of its pins draws in.
        listed = wheel_set if wheels.session else exactly(wheel_set, packages)
        text = as_pyproject(listed, packages, origin)
    if _is_unvouched(wheels):
        errors.warn(
            "no session file defines this record's set, so only the record vouches for it",
            "If it is a stranger's, read the addresses and the names before you install them.",
        )
    out.result({"format": args.format, "text": text, "packages": packages})
    if not args.json:
        print(printable(text), end="")


def _add_to_project(args: argparse.Namespace, wheels: Wheels, out: Terminal) -> None:
    project = UserProject.read(expand_home(args.into))
    if wheels.run and _is_unvouched(wheels) and not args.yes:  # Locking may build its packages.
        show_contents(wheels.run, out)
        ask_to_install(out)
    wheel_set, packages = _resolve(wheels, _installer_for(wheels.wheel_set))
    wheel_set = with_whole_pins(wheel_set, packages)
    for address in [*wheel_set.packages, *(index.url for index in wheel_set.index)]:
        require_no_token(address)
    versions = {package.name: package.version for package in packages}
    defaults = portable_defaults(wheel_set, versions, wheel_set.target in hardware().apus)
    addition = project.prepare(wheel_set, packages, defaults)
    written = project.write(addition)

    lock, changes = addition.lock, defaults.in_words(versions)
    if written:
        _print_addition(project, addition, wheel_set, out)
        out.say(f"\n{shown(lock.path)} has the versions. {wheels.origin(packages)}")
        out.section("\nFor each Python program in the project, unless you say otherwise:", changes)
        out.section("\nWritten, for you to commit:", [shown(path) for path in written])
    else:
        out.say(f"{shown(project.path)} has {wheel_set.name} already. Nothing changed.", "ok")
    moved = {p.name: lock.versions(p.name) for p in packages if not lock.has_only(p)}
    warnings = list(_warnings(wheel_set, versions, moved, lock))
    for warning in warnings:
        out.warn(*warning)
    # Left to itself, uv would stop at an inactive pyenv shim, or miss a free-threaded Python.
    sync = f"{uv_command()} sync --python {shlex.quote(str(addition.python))}"
    folder = shown(project.path.parent)
    commands = [sync] if folder == "." else [f"cd {shlex.quote(folder)}", sync]
    out.say("\nTo install it, and then start your programs with `uv run`:", "bold")
    out.verbatim("\n" + "\n".join(commands))
    result = {
        "format": args.format,
        "text": addition.text,
        "packages": packages,
        "project": project.path,
        "written": written,
        "dependencies": addition.entries.dependencies,
        "moved": moved,
        "changes": changes,
        "warnings": [problem for problem, _ in warnings],
        "commands": commands,
    }
    out.result(result)


def _print_addition(
    project: UserProject, addition: Addition, wheel_set: WheelSet, out: Terminal
) -> None:
    entries, earlier = addition.entries, project.receipt.set
    lines = [*entries.dependencies, *(f"the index {index['url']}" for index in entries.indexes)]
    if entries.requires_python:
        lines.append(f"requires-python {entries.requires_python}")
        if entries.users_requires_python:
            lines[-1] += f", in place of {entries.users_requires_python}"
    instead = f", in place of {earlier}" if earlier not in ("", wheel_set.name) else ""
    out.section(f"Added {wheel_set.name} to {shown(project.path)}{instead}:", lines, "ok")


def _warnings(
    wheel_set: WheelSet, versions: dict[str, str], moved: dict[str, list[str]], lock: Lock
) -> Iterator[tuple[str, str]]:
    """Yield each problem with its remedy."""
    if danger := known_danger(wheel_set, all_records()):
        yield f"this set {danger}", "`wheelproof recommend` names the best one for a GPU."
    if moved:
        each = [f"{n} {' or '.join(moved[n]) or 'left out'} (not {versions[n]})" for n in moved]
        problem = f"the project gets other versions than the set has: {first_few(each, 10)}"
        yield problem, "`jaxcheck --python .venv` tests what you get."
    competing = vendors().competing[wheel_set.framework.name]
    others = {package["name"] for package in lock.packages} - versions.keys()
    if rivals := sorted(name for name in others if re.fullmatch(competing, name)):
        problem = f"the project also draws in {', '.join(rivals)}, which may get in the set's way"
        yield problem, "Remove that requirement, unless it is for another machine."
    if wheel_set.system_rocm:
        problem = f"the set needs a system {rocm_need(wheel_set)}, in /opt/rocm"
        yield problem, "`wheelproof doctor` checks it."
    for sentence in left_out(wheel_set.env):
        yield f"not all variables were written. {sentence}", "Set those yourself."
    if credentials_in(wheel_set):
        yield "the set's credentials were not written", "Put them in ~/.netrc, where uv looks."
    yield from _mirror_warning(lock.path.name)


def _mirror_warning(file: str) -> Iterator[tuple[str, str]]:
    mirror = mirror_url()
    if mirror and not is_same_address(mirror, "https://pypi.org/simple"):
        yield (
            f"{file} has the addresses of your mirror of PyPI, {public_url(mirror)}",
            "For a file to share, export without UV_DEFAULT_INDEX and UV_INDEX_URL.",
        )


def _is_unvouched(wheels: Wheels) -> bool:
    return wheels.run is not None and not (wheels.session or has_session_file(wheels.run))


def _resolve(wheels: Wheels, installer: Installer) -> tuple[WheelSet, list[Package]]:
    wheel_set, packages = wheels.resolve(installer)
    return replace(wheel_set, env=wheels.with_workarounds.env), packages


def _installer_for(wheel_set: WheelSet) -> Installer:
    """Return one that resolves for this machine, unless the set is for another system."""
    if PLATFORMS[wheel_set.platform].system in (None, platform.system()):
        if wheel_set.python.endswith("t"):  # Only an interpreter tells uv that it is free-threaded.
            return Installer(["--python", find_python(wheel_set.python)])
        return Installer.for_version(wheel_set.python)
    return Installer.for_own_system(wheel_set)
