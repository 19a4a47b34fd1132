"""The user's own program as a stage.

It runs as it would from a shell. hook/sitecustomize.py calls the stage's function inside it, as
soon as JAX has opened its devices.
"""

from .check import Check
from .registry import Role, stage

_own_program = stage(
    Role("Script", published=False),
    suite=None,
    needs=(),
    imports=(),
    is_program=True,
    can_compile=False,
)


@_own_program
def script(check: Check) -> None:
    """The program given with `--script` ends normally, and if it used JAX, on the right device."""
    check.proven(check.params["devices"])


@_own_program
def command(check: Check) -> None:
    """The command given with `--command` ends normally, and if it used JAX, on the right device."""
    check.proven(check.params["devices"])
