"""Build a set as your own venv, ready to train."""

import argparse
import hashlib
import os
import shlex
from pathlib import Path

from wheelproof.cli import flags
from wheelproof.cli.display.answer import print_proof
from wheelproof.cli.display.progress import Progress
from wheelproof.cli.loading import all_records, gather
from wheelproof.cli.risks import warn_of_faults, warn_of_host_and_rocm
from wheelproof.cli.terminal import Terminal, diagnosis_lines
from wheelproof.cli.wheels import ask_to_install, has_session_file, show_contents, wheels_named
from wheelproof.evidence.advice import advice_on
from wheelproof.host.model import Host
from wheelproof.host.probe import probe_host
from wheelproof.pages.answer import SetView
from wheelproof.pages.cautions import Caution, cautions_for
from wheelproof.platforms import PLATFORMS
from wheelproof.records.model import Record
from wheelproof.running.sources.inspection import with_checked_menagerie
from wheelproof.running.user_venv import (
    TRAINING_EXAMPLE,
    DeviceCheck,
    UserVenv,
    allows_packages,
    check_device,
)
from wheelproof.sets import environment
from wheelproof.sets.installing.commands import settings
from wheelproof.sets.installing.defaults import file_in
from wheelproof.sets.installing.destination import Destination, claim
from wheelproof.sets.model import WheelSet
from wheelproof.sets.venv import Venv
from wheelproof.text import count
from wheelproof.workspace import expand_home, shown


def run(args: argparse.Namespace, out: Terminal) -> int:
    request = ascii([args.name, args.newest, args.plain, flags.changes_from(args)])
    digest = hashlib.sha256(request.encode()).hexdigest()  # --env may hold a secret.
    with claim(expand_home(args.venv).absolute(), digest) as destination:
        return _install(args, destination, out)


def _install(args: argparse.Namespace, destination: Destination, out: Terminal) -> int:
    folder, wheels = destination.folder, wheels_named(args)
    wheel_set, host = wheels.wheel_set, probe_host()
    menagerie = with_checked_menagerie({**os.environ, **wheel_set.env}).get("MENAGERIE_ROOT")
    known, cautions = _advice_on(wheel_set, host, out)
    warn_of_faults(wheel_set, all_records(), out)
    warn_of_host_and_rocm(host, wheel_set, out)
    if wheels.run and not (wheels.session or args.yes):
        _confirm_unless_vouched_for(wheels.run, wheel_set, out)

    wanted = UserVenv(wheels, flags.changes_from(args), menagerie, args.plain)
    manifest = wanted.install(destination, Progress(out))
    venv, defaults = wanted.inspect(folder)
    out.say(f"Installed {wheel_set.name}. {wheels.origin(manifest.packages)}", "ok")
    _warn_of_flaws(venv, manifest.unlike_their_wheels, out)
    changes = [] if args.plain else defaults.in_words(venv.packages)
    if changes:
        out.section("\nFor each Python program in it, unless you say otherwise:", changes)
        out.say(f"That is all in {shown(file_in(folder))}")
        out.say("WHEELPROOF_DEFAULTS=off switches it off, and --plain leaves it out.")

    to_use, variables = wheels.with_workarounds, {}
    if args.plain:  # Check it as the printed exports will leave it.
        variables = environment.with_library_paths(to_use.env, venv, to_use.library_paths)
    out.say("\nChecking the device", "bold")
    check = check_device(wheel_set, venv.python, variables, host, Progress(out))
    _print_check(check, folder, wheel_set, out)
    out.say("\nWhat is known of this set", "bold")
    print_proof(known, cautions, out)

    activate = f"source {shlex.quote(str(folder / 'bin/activate'))}"
    commands = [activate, *settings(to_use, linked=True)]
    training = None
    if (folder / TRAINING_EXAMPLE).exists() and not check.failures:
        training = _training_command(folder, wheel_set, check.selection)
        out.say("\nTo use it, and see whether a cart learns to balance a pole:", "bold")
        out.verbatim(f"\n{activate}\n{training}")
    else:
        out.say("\nTo use it:", "bold")
        out.verbatim("\n" + "\n".join(commands if args.plain else [activate]))
    result = {
        "venv": folder,
        "commands": commands,
        "packages": manifest.packages,
        "run": wheels.run and wheels.run.run_id,
        "defaults": None if args.plain else file_in(folder),
        "changes": changes,
        "check": check,
        "train": training,
        "warnings": [each.text for each in cautions],
    }
    out.result(result)
    return check.exit_status


def _advice_on(wheel_set: WheelSet, host: Host, out: Terminal) -> tuple[SetView, list[Caution]]:
    """Return what `recommend` says beside this set. Of one to avoid, warn before the download."""
    evidence = gather()
    assessment, advice = advice_on(wheel_set, evidence.matrix.rows, evidence.sets, host)
    view, cautions = SetView(assessment), cautions_for(assessment, advice)
    if view.ruled_out_by:
        instead = f"Use {advice.answer.name} instead." if advice.answer else "No other is left."
        out.warn(f"this is a set to avoid: {view.ruled_out_by}", instead)
        cautions.insert(0, Caution("avoid", f"This is a set to avoid. {instead}"))
    return view, cautions


def _confirm_unless_vouched_for(record: Record, wheel_set: WheelSet, out: Terminal) -> None:
    if not (has_session_file(record) and allows_packages(wheel_set, record.packages)):
        show_contents(record, out)
        ask_to_install(out)


def _warn_of_flaws(venv: Venv, edited: list[str], out: Terminal) -> None:
    if "pip" not in venv.packages:
        remedy = "Once the venv is active, `python -m ensurepip --default-pip` adds it."
        out.warn("pip could not be installed into the venv", remedy)
    if edited:
        files = f"{count(len(edited), 'file')}, such as {edited[0]}"
        remedy = (
            "An edit in another venv reaches uv's cache through hard links. Run `uv cache clean`, "
            "and install again."
        )
        out.warn(f"the wheels' own hashes do not match {files}", remedy)


def _print_check(check: DeviceCheck, folder: Path, wheel_set: WheelSet, out: Terminal) -> None:
    jaxcheck = f"`jaxcheck --python {shlex.quote(shown(folder))} --platform {wheel_set.platform}`"
    if check.failures:
        stage = check.failures[0]
        title = f"The venv is built, but does not work here: {stage.name} failed."
        out.section(title, diagnosis_lines(stage.error, stage.explanation, stage.fix), "fail")
        out.say(f"{jaxcheck} keeps the log, and looks for a repair.")
    if check.not_checked:
        out.say(f"The device was not checked: {check.not_checked}.", "warning")
        if check.remedy:
            out.say(f"fix: {check.remedy}", indent=2)
        out.say(f"The venv is kept, and {jaxcheck} checks it.")
    if check.passed:
        out.say(f"It computes on its device. {jaxcheck} tests much more.")


def _training_command(folder: Path, wheel_set: WheelSet, selection: dict[str, str]) -> str:
    platform = PLATFORMS[wheel_set.platform]
    words = [f"{name}={shlex.quote(value)}" for name, value in selection.items()]
    if platform.vendor:  # So that JAX fails without its GPU, and does not go on with the CPU.
        words.append(f"JAX_PLATFORMS={shlex.quote(platform.jax_platforms)}")
    return " ".join([*words, "python", shlex.quote(str(folder / TRAINING_EXAMPLE))])
