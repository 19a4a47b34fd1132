"""Defects in how XLA fuses products, broadcasts and sums."""

from ..check import Check
from ..inputs import whole
from ..libs import jnp, np
from ..registry import defect


@defect("https://github.com/tensorflow/tensorflow/issues/126812")
def broadcast_sum(check: Check) -> None:
    """The sum of a column that is broadcast to two million elements differs from call to call."""
    column = whole(1024, 1, most=3) + 4
    want = 2048 * column.sum(dtype=np.float64)
    for got in check.runs(lambda c: jnp.broadcast_to(c, (2, 1024, 1024)).sum(), column, calls=200):
        check.equal("the sum", got, want)
