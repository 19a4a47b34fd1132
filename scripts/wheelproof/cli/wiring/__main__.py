"""Start nox or invoke for scripts/run: `python -m wheelproof.cli.wiring TOOL [ARGUMENT ...]`.

Both print before they load the project's file for them, and nox also looks for the working
directory and the home. So that file would be too late to prevent a traceback.
"""

import runpy
import sys
from pathlib import Path

from wheelproof.cli.wiring import tool
from wheelproof.errors import CannotJudge, WheelproofError
from wheelproof.workspace import require_working_directory


def main() -> None:
    """Run the tool that the first argument names, with the other arguments."""
    del sys.argv[0]
    tool.through_launcher = True
    tool.protect_streams()
    try:
        if sys.argv[0] == "nox":
            require_working_directory()
            _require_home()
    except WheelproofError as error:
        tool.report(error)
        sys.exit(error.exit_status)
    runpy.run_module(sys.argv[0], run_name="__main__")


def _require_home() -> None:
    """Refuse to start nox where it cannot even be imported."""
    try:
        Path.home()
    except RuntimeError:
        raise CannotJudge(
            "nox needs a home folder, and this user has none",
            "Set HOME to a folder that you can write.",
        ) from None


main()
