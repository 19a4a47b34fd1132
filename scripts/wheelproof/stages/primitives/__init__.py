"""The test cases for primitives in JAX's own wheel, on the device against the CPU back end.

A case can end its process, so a stage leaves the cases to a worker (cases.py), starts another
after any that does (workers.py), and counts how each ended (tally.py). comparing.py judges the
results, with NumPy's from interpreter.py and invariants.py. Only a worker imports those and
cases.py, which need NumPy as they load.
"""

from collections.abc import Callable

from ..check import Check, NotOffered
from ..registry import Role, StageFunction, stage
from .families import Family
from .workers import run_in_workers


def _family_stage(time_factor: int = 4) -> Callable[[StageFunction], StageFunction]:
    return stage(
        Role("Primitives", is_weighed=False),
        suite="primitives",
        imports=("jax", "absl", "scipy"),
        can_compile=False,
        has_cases=True,
        time_factor=time_factor,
    )


@_family_stage()
def prim_elementwise(check: Check) -> None:
    """JAX's own cases of elementwise functions, conversions and random numbers."""
    _run(check, "elementwise")


@_family_stage()
def prim_indexing(check: Check) -> None:
    """JAX's own cases of gathers, slices, padding and changes of shape."""
    _run(check, "indexing")


@_family_stage(time_factor=24)  # It has six times as many cases as most.
def prim_scatter(check: Check) -> None:
    """JAX's own cases of scatters."""
    _run(check, "scatter")


@_family_stage()
def prim_reductions(check: Check) -> None:
    """JAX's own cases of reductions, windows, running totals and sorts."""
    _run(check, "reductions")


@_family_stage()
def prim_linalg(check: Check) -> None:
    """JAX's own cases of products, convolutions, FFTs, factorisations and solvers."""
    _run(check, "linalg")


def _run(check: Check, family: Family) -> None:
    """For a sample, the stage takes `matching`, a pattern for the cases' names, and `every`."""
    if check.platform == "cpu":
        raise NotOffered("it compares a GPU with the CPU, and this set has only the CPU")
    if "start" in check.params:
        from .cases import run_cases

        run_cases(check, family)
    else:
        run_in_workers(check)
