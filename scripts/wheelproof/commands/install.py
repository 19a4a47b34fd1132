"""Build a set as your own venv."""

import argparse
import shlex
import shutil
from pathlib import Path

from wheelproof.commands import _options
from wheelproof.commands.run import warn_of_faults
from wheelproof.errors import BadInput, WheelproofError
from wheelproof.report.recipe import settings
from wheelproof.running.progress import Progress
from wheelproof.running.session import build_venv
from wheelproof.sets import nightly
from wheelproof.sets.install import InstallFailed
from wheelproof.sets.validation import find_set
from wheelproof.terminal import print_json
from wheelproof.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", help="the set")
    parser.add_argument(
        "--venv", type=Path, required=True, metavar="DIR", help="a folder that does not exist yet"
    )
    _options.add_variant_options(parser)


def run(args: argparse.Namespace) -> int:
    workspace, progress = Workspace.find(), Progress(stderr=args.json)
    wheel_set, _ = _options.variant_from(args, find_set(workspace, args.name))
    venv = args.venv.expanduser().absolute()
    existed = venv.is_symlink() or venv.exists()
    if existed and (venv.is_symlink() or not venv.is_dir() or any(venv.iterdir())):
        raise BadInput(
            f"{args.venv}: it exists already", "Choose another folder. Nothing was changed."
        )
    warn_of_faults(workspace, wheel_set, progress)
    try:
        wheel_set, packages = build_venv(
            nightly.newest(wheel_set)[1] if wheel_set.nightly else wheel_set, venv, progress
        )
    except BaseException as error:
        shutil.rmtree(venv, ignore_errors=True)  # Half a venv would block the next try.
        if existed:
            venv.mkdir()
        if isinstance(error, InstallFailed):
            raise WheelproofError(
                f"{wheel_set.name} does not install: {error}", error.finding.fix
            ) from None
        raise
    commands = [
        f"source {shlex.quote(str(venv / 'bin/activate'))}",
        *settings(wheel_set, linked=True),
    ]
    progress.say(f"Installed {wheel_set.name}. To use it:", "ok")
    progress.verbatim("\n" + "\n".join(commands) + "\n")
    progress.say(f"Then `jaxcheck --platform {wheel_set.platform}` tests it.")
    if args.json:
        print_json({"venv": venv, "commands": commands, "packages": packages})
    return 0
