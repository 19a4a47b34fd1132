"""Build a set as your own venv, ready to train."""

import argparse
import hashlib
import os
import shlex
from pathlib import Path

from wheelproof.cli.commands import _options
from wheelproof.cli.commands._consent import ask_to_install, show_contents
from wheelproof.cli.commands._evidence import gather, warn_of_faults
from wheelproof.cli.commands._host_warnings import warn_of_host_and_rocm
from wheelproof.cli.commands._wheels import has_session_file, wheels_named
from wheelproof.cli.display.answer import print_proof
from wheelproof.cli.display.progress import Progress
from wheelproof.cli.terminal import Terminal, print_json
from wheelproof.errors import BadInput, WheelproofError
from wheelproof.evidence.advice import advice_on
from wheelproof.host.model import Host
from wheelproof.host.probe import probe_host
from wheelproof.installing import contents
from wheelproof.installing.defaults import defaults_for, file_in, write_into_venv
from wheelproof.installing.destination import Destination, claim
from wheelproof.installing.manifest import (
    Manifest,
    read_manifest,
    without_credentials,
    write_manifest,
)
from wheelproof.installing.training import FULL_TRAINING, training_command
from wheelproof.installing.wheels import Wheels
from wheelproof.pages.answer import SetView
from wheelproof.pages.cautions import Caution, cautions_for
from wheelproof.pages.recipe import settings
from wheelproof.platforms import PLATFORMS
from wheelproof.running.device_check import DeviceCheck, check_device
from wheelproof.running.fresh import installer_for
from wheelproof.running.observer import Observer
from wheelproof.running.subject import with_checked_menagerie
from wheelproof.sets import environment
from wheelproof.sets.install import InstallFailed
from wheelproof.sets.model import Package, WheelSet
from wheelproof.sets.uv import run_uv
from wheelproof.sets.validation import find_set
from wheelproof.sets.venv import Venv, inspect_venv
from wheelproof.text import count
from wheelproof.workspace import Workspace, expand_home, shown


def run(args: argparse.Namespace) -> int:
    """Install the wheels into a new folder, check the device, and print how to train."""
    request = ascii([args.name, args.newest, args.plain, _options.changes_from(args)])
    digest = hashlib.sha256(request.encode()).hexdigest()  # --env may hold a secret.
    with claim(expand_home(args.venv).absolute(), digest) as destination:
        return _install(args, destination)


def _install(args: argparse.Namespace, destination: Destination) -> int:
    workspace, out, folder = Workspace.find(), Terminal(stderr=args.json), destination.folder
    wheels = wheels_named(args, workspace)
    session = None if wheels.is_exact else find_set(workspace, args.name)
    wheel_set, host = wheels.wheel_set, probe_host()
    menagerie = with_checked_menagerie({**os.environ, **wheel_set.env}).get("MENAGERIE_ROOT")
    known, cautions = _advice_on(wheel_set, workspace, host, out)
    warn_of_faults(workspace, wheel_set, out)
    warn_of_host_and_rocm(host, wheel_set, out)
    if wheels.run and wheels.is_exact and not (args.yes or _is_vouched_for(wheels, workspace)):
        show_contents(wheels.run, out)
        ask_to_install(out)

    if not destination.is_built:
        _build(wheels, session, menagerie, destination, args, out)
    destination.move_up()
    manifest = read_manifest(folder, "Install into another folder.")
    if session and manifest.session and manifest.session != without_credentials(session):
        problem = f"{folder}: it holds {session.name} as it was before its session file changed"
        raise BadInput(problem, "Delete that venv, or choose another folder.")
    packages, venv = manifest.packages, _inspect(folder)
    to_use = wheels.with_workarounds
    defaults = defaults_for(to_use, venv, menagerie)
    file = None if args.plain else file_in(folder)
    out.say(f"Installed {wheel_set.name}. {wheels.origin(packages)}", "ok")
    _warn_of_edited_files(manifest.unlike_their_wheels, out)
    changes = [] if args.plain else defaults.in_words(venv.packages)
    if file and changes:
        _print_changes(changes, file, out)

    commands = [f"source {shlex.quote(str(folder / 'bin/activate'))}"]
    exports = settings(to_use, linked=True)
    variables = {}
    if args.plain:  # Check it as those exports will leave it.
        variables = environment.with_library_paths(to_use.env, venv, to_use.library_paths)
    out.say("\nChecking the device", "bold")
    check = check_device(wheel_set, venv.python, variables, host, Progress(out))
    _print_check(check, folder, wheel_set, out)

    out.say("\nWhat is known of this set", "bold")
    print_proof(known, cautions, out)

    training = None
    if (folder / "bin/train-jax-ppo").exists() and not (args.plain or check.failures):
        training = training_command(check.selection | _no_fallback(wheel_set))
    _print_usage(commands + exports if args.plain else commands, training, out)
    if args.json:
        print_json(
            {
                "venv": folder,
                "commands": commands + exports,
                "packages": packages,
                "run": wheels.run and wheels.run.run_id,
                "defaults": file,
                "changes": changes,
                "check": check,
                "train": training,
                "warnings": [each.text for each in cautions],
            }
        )
    return check.exit_status


def _advice_on(
    wheel_set: WheelSet, workspace: Workspace, host: Host, out: Terminal
) -> tuple[SetView, list[Caution]]:
    """Return what `recommend` says beside this set. Of one to avoid, warn before the download."""
    evidence = gather(workspace)
    found, advice = advice_on(wheel_set, evidence.matrix.rows, evidence.sets, host)
    view, cautions = SetView(found), cautions_for(found, advice)
    if view.ruled_out_by:
        instead = f"Use {advice.answer.name} instead." if advice.answer else "No other is left."
        out.problem(f"this is a set to avoid: {view.ruled_out_by}", instead, "warning")
        cautions.insert(0, Caution("avoid", f"This is a set to avoid. {instead}"))
    return view, cautions


def _is_vouched_for(wheels: Wheels, workspace: Workspace) -> bool:
    """Say whether a session file defines the record's set, and allows each of its packages."""
    if wheels.run is None or not has_session_file(wheels.run.set, workspace):
        return False
    try:
        with installer_for(wheels.wheel_set, Observer()) as installer:
            _, drawn_in = Wheels(wheels.wheel_set, wheels.run).resolve(installer)
    except InstallFailed:
        return False
    recorded = {(package.name, package.version) for package in wheels.run.packages}
    return recorded <= {(package.name, package.version) for package in drawn_in}


def _inspect(folder: Path) -> Venv:
    return inspect_venv(folder / "bin/python", environment.without_interference(os.environ))


def _build(
    wheels: Wheels,
    session: WheelSet | None,
    menagerie: str | None,
    destination: Destination,
    args: argparse.Namespace,
    out: Terminal,
) -> None:
    """Build the whole venv in the draft. Its manifest comes last."""
    draft = destination.draft
    resolved, packages = _install_wheels(wheels, destination, out)
    venv, written = _inspect(draft), []
    if not args.plain:
        defaults = defaults_for(wheels.with_workarounds, venv, menagerie)
        written.append(write_into_venv(defaults, draft, wheels.wheel_set.name))
    rewritten = destination.prepare_move(*written)
    files = contents.digests(draft)
    for name, digest in contents.digests(destination.folder).items():
        if not name.startswith(("bin/", "lib")):  # There, a file of the user's changes the set.
            files[name] = digest
    manifest = Manifest(
        format=1,
        folder=str(destination.folder),
        session=without_credentials(session) if session else None,
        changes=_options.changes_from(args),
        resolved=without_credentials(resolved),
        packages=packages,
        python=venv.version,
        files=files,
        unlike_their_wheels=sorted(set(contents.unlike_their_wheels(draft, files)) - rewritten),
    )
    write_manifest(manifest, draft)


def _install_wheels(
    wheels: Wheels, destination: Destination, out: Terminal
) -> tuple[WheelSet, list[Package]]:
    """Install the wheels and pip, and return the set as resolved and the wheels' packages."""
    draft = destination.draft
    try:
        with installer_for(wheels.wheel_set, Progress(out)) as installer:
            wheel_set, packages = wheels.resolve(installer)
            installer.build(
                wheel_set, packages, draft, compile=True, prompt=destination.folder.name
            )
    except InstallFailed as failure:
        problem = f"{wheels.wheel_set.name} does not install: {failure}"
        raise WheelproofError(problem, failure.finding.fix) from None
    # Without a pip of its own, `pip install` in the active venv would change another Python.
    if run_uv("pip", "install", "--python", draft, "pip", timeout=600).exit_code != 0:
        remedy = "Once the venv is active, `python -m ensurepip --default-pip` adds it."
        out.problem("pip could not be installed into the venv", remedy, "warning")
    return wheel_set, packages


def _warn_of_edited_files(names: list[str], out: Terminal) -> None:
    if names:
        out.problem(
            f"the wheels' own hashes do not match {count(len(names), 'file')}, such as {names[0]}",
            "An edit in another venv reaches uv's cache through hard links. Run `uv cache clean`, "
            "and install again.",
            "warning",
        )


def _no_fallback(wheel_set: WheelSet) -> dict[str, str]:
    """Return the variable that makes JAX fail without its GPU, and not go on with the CPU."""
    platform = PLATFORMS[wheel_set.platform]
    return {"JAX_PLATFORMS": platform.jax_platforms} if platform.vendor else {}


def _print_changes(changes: list[str], file: Path, out: Terminal) -> None:
    out.say("\nFor each Python program in it, unless you say otherwise:", "bold")
    for change in changes:
        out.say(change, indent=2)
    out.say(f"That is all in {shown(file)}")
    out.say("WHEELPROOF_DEFAULTS=off switches it off, and --plain leaves it out.")


def _print_check(check: DeviceCheck, folder: Path, wheel_set: WheelSet, out: Terminal) -> None:
    jaxcheck = f"`jaxcheck --python {shlex.quote(shown(folder))} --platform {wheel_set.platform}`"
    if check.failures:
        stage = check.failures[0]
        out.say(f"The venv is built, but does not work here: {stage.name} failed.", "fail")
        for line in (f"error: {stage.error}", f"cause: {stage.explanation}", f"fix: {stage.fix}"):
            out.say(line, indent=2)
        out.say(f"{jaxcheck} keeps the log, and looks for a repair.")
    if check.not_checked:
        out.say(f"The device was not checked: {check.not_checked}.", "warning")
        if check.remedy:
            out.say(f"fix: {check.remedy}", indent=2)
        out.say(f"The venv is kept, and {jaxcheck} checks it.")
    if check.passed:
        out.say(f"It computes on its device. {jaxcheck} tests much more.")


def _print_usage(commands: list[str], training: str | None, out: Terminal) -> None:
    if training:
        out.say("\nTo use it, and to try Playground's trainer on a cart and pole:", "bold")
        out.say(f"This is a short trial. To train in full, on a GPU: `{FULL_TRAINING}`")
        commands = [*commands, training]
    else:
        out.say("\nTo use it:", "bold")
    out.verbatim("\n" + "\n".join(commands))
