"""A program that `hunt` has generated, as a stage. hunting/source.py says what its text defines."""

import re
import time
from typing import Any

from .check import Check, StageFailure
from .libs import jax, np
from .registry import Role, stage

REPRODUCER_MARK = "# Found by wheelproof hunt"
"""How the file begins in which a finding's program is kept."""
_LEAST_CALLS = 3
_HARMLESS = ("wrong-result", "miscompile", "scan-incomplete")
"""The failures after which a process can take another program."""
_UNSUPPORTED = re.compile(
    r"UNIMPLEMENTED|not ?implemented|unsupported|not (yet )?supported|failed to legalize",
    re.IGNORECASE,
)


@stage(Role("Generated", published=False), suite=None, needs=(), shares_process=True)
def generated(check: Check) -> None:
    """A generated program on small whole numbers gives exactly what NumPy gives.

    It takes `source`; `calls` and `seconds`, which both limit how often the program is called;
    and `op_by_op`, to run it without compiling it whole. With `goes_on`, a failure that does the
    process no harm is only noted in the details, which spares a search the next start.
    """
    check.devices()
    check.details["programs"] = 0
    uses_x64 = jax.config.jax_enable_x64
    try:
        _try_program(check)
    except StageFailure as failure:
        if not (check.params.get("goes_on") and failure.cause in _HARMLESS):
            raise
        check.details.update(cause=failure.cause, error=str(failure))
    except Exception as error:
        if not (check.params.get("goes_on") and _UNSUPPORTED.search(repr(error))):
            raise
        check.details.update(cause="op-unsupported", error=str(error)[:300])
    finally:
        jax.config.update("jax_enable_x64", uses_x64)


def _try_program(check: Check) -> None:
    check.phase("checking")
    program: dict[str, Any] = {"__name__": "generated"}
    exec(check.params["source"], program)
    function, arguments = program["function"], program["arguments"]
    if not check.params["calls"]:
        check.compile(function, *arguments)
        return
    expected = program["expected"]()
    if check.params.get("op_by_op"):
        check.phase("running")
        with jax.disable_jit(), check.matmul_precision("highest"):
            result = jax.device_get(function(*jax.device_put(arguments)))
        _compare(check, "op by op", program["observed"](result), expected)
        return
    compiled = check.compile(function, *arguments)
    deadline = time.monotonic() + check.params["seconds"]
    for call in range(1, check.params["calls"] + 1):
        result = check.call(compiled, *arguments)
        _compare(check, f"call {call}", program["observed"](result), expected)
        if call >= _LEAST_CALLS and time.monotonic() > deadline:
            break


def _compare(check: Check, what: str, observed: list[Any], expected: list[Any]) -> None:
    for got, want in zip(observed, expected, strict=True):
        if np.shape(got) != np.shape(want):  # Tracing decides shapes, so the compiler did not err.
            raise ValueError(f"the reference has shape {np.shape(want)}, not {np.shape(got)}")
        if not np.array_equal(got, want):  # Far quicker than describing a difference.
            check.equal(what, got, want)
