"""Defects in slicing, updating and gathering."""

from typing import Any

from ..check import Check
from ..inputs import whole
from ..libs import jax, jnp, np
from ..registry import defect


@defect("https://github.com/openxla/xla/issues/49121")
def nested_slices(check: Check) -> None:
    """A dynamic slice of a dynamic slice reads the wrong window when a start must be clamped."""
    line = whole(20)

    def slice_twice(line: Any, first: Any, second: Any) -> Any:
        window = jax.lax.dynamic_slice_in_dim(line, first, 8)
        return jax.lax.dynamic_slice_in_dim(window, second, 3)

    got = check.run(slice_twice, line, np.int32(2), np.int32(11))
    check.equal("the slice", got, line[2:10][-3:])


@defect("https://github.com/openxla/xla/issues/49176")
def shift_then_reshape(check: Check) -> None:
    """Shifting an array's rows down and then reshaping it repeats rows that were overwritten."""
    grid = whole(12, 16).astype(np.int32)

    def shift(grid: Any) -> Any:
        doubled = grid * 2
        return jax.lax.dynamic_update_slice(doubled, doubled[:-1], (1, 0)).reshape(1, 12, 16)

    want = 2 * np.concatenate([grid[:1], grid[:-1]])
    check.equal("the rows", check.run(shift, grid), want[None])


@defect("https://github.com/jax-ml/jax/issues/33479")
def constant_gather(check: Check) -> None:
    """Columns that are gathered from a constant while compiling come out in the wrong order."""
    table = whole(3, 7).astype(np.int32)
    got = check.run(lambda: jnp.asarray(table)[:, jnp.arange(7)] + 5)
    check.equal("the columns", got, table + 5)
