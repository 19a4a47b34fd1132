"""The user's own program as a stage."""

import runpy
import sys
from pathlib import Path

from .check import Check
from .registry import Role, stage


@stage(
    Role("Script", published=False),
    suite=None,
    needs=(),
    imports=(),
    works_until_exit=True,
    can_compile=False,
)
def script(check: Check) -> None:
    """The program given with `--script` ends normally, and if it used JAX, on the right device."""
    path = check.params["path"]
    sys.argv = [path]
    sys.path.insert(0, str(Path(path).parent))
    check.phase("running")
    try:
        runpy.run_path(path, run_name="__main__")
    except SystemExit as end:
        if end.code not in (None, 0):
            raise
    if getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None):
        check.devices()
