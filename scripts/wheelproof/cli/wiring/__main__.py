"""Start nox or invoke for scripts/run: `python -m wheelproof.cli.wiring TOOL [ARGUMENT ...]`.

Both print before they load the project's file for them, and nox also looks for the working
directory and the home. So that file would be too late to prevent a traceback.
"""

import runpy
import sys
from pathlib import Path

from wheelproof.cli.wiring import tool
from wheelproof.errors import BadInput, CannotJudge
from wheelproof.workspace import require_working_directory

del sys.argv[0]
tool.through_launcher = True
tool.protect_streams()
if sys.argv[0] == "nox":
    try:
        require_working_directory()
        Path.home()
    except BadInput as error:
        sys.exit(tool.report(error))
    except RuntimeError:
        problem = "nox needs a home folder, and this user has none"
        sys.exit(tool.report(CannotJudge(problem, "Set HOME to a folder that you can write.")))
runpy.run_module(sys.argv[0], run_name="__main__")
