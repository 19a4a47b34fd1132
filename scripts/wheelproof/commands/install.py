"""Build a set as your own venv."""

import argparse
import shlex
import shutil
from pathlib import Path

from wheelproof.commands import _options
from wheelproof.commands._evidence import warn_of_faults
from wheelproof.display.progress import Progress
from wheelproof.errors import BadInput, WheelproofError
from wheelproof.report.recipe import settings
from wheelproof.running.fresh import build_venv
from wheelproof.sets import moving
from wheelproof.sets.install import InstallFailed
from wheelproof.sets.model import Package, WheelSet
from wheelproof.sets.validation import find_set
from wheelproof.terminal import Terminal, print_json
from wheelproof.workspace import Workspace, expand_home


def run(args: argparse.Namespace) -> int:
    """Install the set into a new folder, and print how to use it."""
    workspace, out = Workspace.find(), Terminal(stderr=args.json)
    wheel_set = _options.changes_from(args).applied_to(find_set(workspace, args.name))
    venv = expand_home(args.venv).absolute()
    if _is_taken(venv):
        raise BadInput(
            f"{args.venv}: it exists already", "Choose another folder. Nothing was changed."
        )
    warn_of_faults(workspace, wheel_set, out)
    wheel_set, _ = moving.pin_newest(wheel_set)
    try:
        wheel_set, packages = _build_or_leave_nothing(wheel_set, venv, out)
    except InstallFailed as failure:
        problem = f"{wheel_set.name} does not install: {failure}"
        raise WheelproofError(problem, failure.finding.fix) from None
    activate = shlex.quote(str(venv / "bin/activate"))
    commands = [f"source {activate}", *settings(wheel_set, linked=True)]
    out.say(f"Installed {wheel_set.name}. To use it:", "ok")
    out.verbatim("\n" + "\n".join(commands) + "\n")
    out.say(f"Then `jaxcheck --platform {wheel_set.platform}` tests it.")
    if args.json:
        print_json({"venv": venv, "commands": commands, "packages": packages})
    return 0


def _is_taken(path: Path) -> bool:
    """Say whether anything but an empty folder is at this path."""
    if path.is_symlink():
        return True
    if path.is_dir():
        return any(path.iterdir())
    return path.exists()


def _build_or_leave_nothing(
    wheel_set: WheelSet, venv: Path, out: Terminal
) -> tuple[WheelSet, list[Package]]:
    """Build the venv, or put the folder back as it was: half a venv would block the next try."""
    existed = venv.exists()
    try:
        return build_venv(wheel_set, venv, Progress(out))
    except BaseException:
        shutil.rmtree(venv, ignore_errors=True)
        if existed:
            venv.mkdir()
        raise
