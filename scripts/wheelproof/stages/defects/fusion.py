"""Defects in how XLA fuses products, broadcasts and sums."""

from typing import Any

from ..check import Check
from ..libs import jax, jnp, np
from ..reference import whole
from ..registry import defect


@defect("https://github.com/tensorflow/tensorflow/issues/126812")
def broadcast_sum(check: Check) -> None:
    """The sum of a column that is broadcast to two million elements differs from call to call."""
    column = whole(1024, 1, most=3) + 4
    want = 2048 * column.sum(dtype=np.float64)
    for got in check.runs(lambda c: jnp.broadcast_to(c, (2, 1024, 1024)).sum(), column, calls=200):
        check.equal("the sum", got, want)


@defect(None)
def broadcast_dot_sum(check: Check) -> None:
    """The row sums of a matrix times a broadcast column are wrong."""
    matrix = whole(4, 2, most=3).astype(np.float64) + 4
    column = whole(2, 1, seed=1, most=3).astype(np.float64) + 4
    with check.in_f64():
        got = check.run(lambda m, c: (m @ jnp.broadcast_to(c, (2, 1025))).sum(1), matrix, column)
    check.equal("the row sums", got, 1025 * (matrix @ column)[:, 0])


@defect(None)
def batched_tensordot_sum(check: Check) -> None:
    """A `tensordot` that is followed by a sum, under `vmap`, is wrong."""
    batch, weights = whole(4, 5, 19, 5, 33, most=3), whole(4, 5, 3, seed=1, most=3)

    def contract(batch: Any, weights: Any) -> Any:
        return jax.vmap(lambda x, w: jnp.tensordot(x, w, (0, 0)).sum(2))(batch, weights)

    want = np.einsum("bkijl,bkm->bijm", batch, weights)
    check.equal("the sums", check.run(contract, batch, weights), want)


@defect("https://github.com/jax-ml/jax/issues/39103")
def last_row_norm(check: Check) -> None:
    """A 3 x 3 product and a sum of squares, under `vmap`, are wrong in the last of many rows."""
    points, basis = whole(32769, 3, most=3) + 4, whole(3, 3, seed=1, most=3) + 4

    def squared_norms(points: Any, basis: Any) -> Any:
        return jax.vmap(lambda point: jnp.square(basis @ point).sum())(points)

    got = check.run(squared_norms, points, basis)
    check.equal("the squared norms", got, np.square(points @ basis.T).sum(1))


@defect("https://github.com/jax-ml/jax/issues/39257")
def high_rank_sum(check: Check) -> None:
    """Multiplying arrays of eight dimensions and summing along one kills the process."""
    weights, table = whole(6, 3, 5, most=7), whole(6, 3, 5, 7, 7, 7, 7, 7, seed=1, most=7)

    def weighted_sum(weights: Any, table: Any) -> Any:
        return (weights.reshape(6, 3, 5, 1, 1, 1, 1, 1) * table).sum(2)

    check.equal("the sums", check.run(weighted_sum, weights, table), weighted_sum(weights, table))


@defect("https://github.com/jax-ml/jax/issues/39887")
def minimum_with_nan(check: Check) -> None:
    """The minimum of a long vector that ends in NaNs is not NaN."""
    vector = whole(12001)
    vector[-900:] = np.nan
    # A comparison takes only finite numbers, so NaN becomes one that the vector does not hold.
    got = check.run(lambda vector: jnp.nan_to_num(vector.min(), nan=0.5), vector)
    check.equal("the minimum, with 0.5 for NaN", got, 0.5)


@defect(None)
def bf16_weight_gradient(check: Check) -> None:
    """The gradient of a bf16 layer's weights, over a batch of sequences, loses much of its sum."""
    x = np.ones((16, 128, 256), jnp.bfloat16)
    slopes = (1 + np.abs(whole(16, 128, 576, most=3))).astype(jnp.bfloat16)
    slopes[:, ::8] *= 16  # A running sum in bf16 then drops the small terms.

    def gradient(x: Any, weights: Any, slopes: Any) -> Any:
        return jax.vjp(lambda weights: x @ weights, weights)[1](slopes)[0]

    got = check.run(gradient, x, np.ones((256, 576), jnp.bfloat16), slopes)
    want = np.tile(slopes.astype(np.float64).sum((0, 1)), (256, 1))
    check.close("the gradient", got, want, 0.05 * want)  # A GPU may round partial sums to bf16.
