"""Print a set's or a record's exact wheels as a file for your own project."""

import argparse
import platform

from msgspec.structs import replace

from wheelproof.cli.terminal import Terminal
from wheelproof.cli.wheels import has_session_file, wheels_named
from wheelproof.errors import WheelproofError
from wheelproof.platforms import PLATFORMS
from wheelproof.sets.failures import InstallFailed
from wheelproof.sets.install import Installer
from wheelproof.sets.installing.export import as_pyproject, as_requirements
from wheelproof.sets.model import WheelSet
from wheelproof.sets.pythons import find_python
from wheelproof.text import printable


def run(args: argparse.Namespace, out: Terminal) -> int:
    """Print the file on standard output, and all else on standard error."""
    wheels = wheels_named(args)
    installer = _installer_for(wheels.wheel_set)
    try:
        wheel_set, packages = wheels.resolve(installer)
        wheel_set = replace(wheel_set, env=wheels.with_workarounds.env)
        origin = wheels.origin(packages)
        if args.format == "pyproject":
            text = as_pyproject(wheel_set, packages, origin)
        else:
            text = as_requirements(wheel_set, packages, origin, installer)
    except InstallFailed as failure:
        problem = f"{wheels.wheel_set.name} does not resolve: {failure}"
        raise WheelproofError(problem, failure.finding.fix) from None
    if wheels.run and not (wheels.session or has_session_file(wheels.run)):
        Terminal(stderr=True).warn(
            "no session file defines this record's set, so only the record vouches for it",
            "If it is a stranger's, read the addresses and the names before you install them.",
        )
    out.result({"format": args.format, "text": text, "packages": packages})
    if not args.json:
        print(printable(text), end="")
    return 0


def _installer_for(wheel_set: WheelSet) -> Installer:
    """Return one that resolves for this machine, unless the set is for another system."""
    if PLATFORMS[wheel_set.platform].system in (None, platform.system()):
        if wheel_set.python.endswith("t"):  # Only an interpreter tells uv that it is free-threaded.
            return Installer(["--python", find_python(wheel_set.python)])
        return Installer.for_version(wheel_set.python)
    return Installer.for_own_system(wheel_set)
