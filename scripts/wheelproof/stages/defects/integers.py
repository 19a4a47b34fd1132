"""Defects in how XLA reasons about whole numbers: counters, indices and overflow."""

from typing import Any

from ..check import Check
from ..libs import jax, jnp, np
from ..reference import whole
from ..registry import defect


@defect("https://github.com/openxla/xla/pull/48454")
def skipped_loop(check: Check) -> None:
    """A `while_loop` that counts from 0 to 1 in a larger step never runs, instead of once."""
    start = whole(6)

    def loop(values: Any) -> Any:
        def step(state: Any) -> Any:
            counter, values = state
            return counter + 3, values * 2 + 1

        return jax.lax.while_loop(lambda state: state[0] < 1, step, (jnp.int32(0), values))[1]

    check.equal("the values", check.run(loop, start), start * 2 + 1)


@defect("https://github.com/openxla/xla/issues/48718")
def narrow_scatter_index(check: Check) -> None:
    """A scatter with an 8-bit index into an array of over 128 elements drops its update."""
    line, index = whole(200), np.array([70], np.int8)

    def add_at(line: Any, index: Any) -> Any:
        # Indexing with `at` would widen the index first.
        along_the_line = jax.lax.ScatterDimensionNumbers((), (0,), (0,))
        return jax.lax.scatter_add(line, index, np.float32(5), along_the_line)

    want = line.copy()
    want[70] += 5
    check.equal("the array", check.run(add_at, line, index), want)


@defect("https://github.com/openxla/xla/pull/46628")
def wrapped_square(check: Check) -> None:
    """The absolute value of an integer's square is negative where the square has wrapped around."""
    x = np.arange(5, 40, dtype=np.int32) * 3001
    check.equal("the absolute values", check.run(lambda x: jnp.abs(x * x), x), np.abs(x * x))
