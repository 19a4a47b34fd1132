"""Defects in JAX's own NumPy and SciPy functions. They do not depend on the device."""

from typing import Any

from ..check import Check
from ..libs import jax, jnp, np
from ..reference import whole
from ..registry import defect


@defect("https://github.com/jax-ml/jax/pull/40338")
def partition_minimum(check: Check) -> None:
    """`jnp.partition` loses the most negative integer, and repeats another element instead."""
    values = whole(11).astype(np.int16)
    values[4] = np.iinfo(np.int16).min
    got = check.run(lambda values: jnp.partition(values, 3), values)
    # The order on each side of the pivot is not specified.
    ordered = np.concatenate([np.sort(got[:3]), got[3:4], np.sort(got[4:])])
    check.equal("the elements", ordered, np.sort(values))


@defect("https://github.com/jax-ml/jax/issues/39905")
def small_determinant(check: Check) -> None:
    """The determinant of a 3 x 3 matrix of large, similar entries has no correct digit."""
    matrices = 20011 + whole(8, 3, 3, most=1) + 6 * np.eye(3, dtype=np.float32)
    want = np.linalg.det(matrices.astype(np.float64))
    # The condition numbers are near 2e4, so a stable method in f32 is within about 1%.
    check.close("the determinants", check.run(jnp.linalg.det, matrices), want, 0.1 * np.abs(want))


@defect("https://github.com/jax-ml/jax/issues/37992")
def ldexp_gradient(check: Check) -> None:
    """The gradient of `jnp.ldexp` at zero is 1, whatever the exponent."""
    x, exponents = np.arange(-3, 4, dtype=np.float32), np.arange(1, 8, dtype=np.int32)
    got = check.run(jax.grad(lambda x, exponents: jnp.ldexp(x, exponents).sum()), x, exponents)
    want = 2.0**exponents
    check.close("the gradient", got, want, 1e-3 * want)


@defect("https://github.com/jax-ml/jax/issues/22398")
def logsumexp_gradient(check: Check) -> None:
    """The gradient of `logsumexp` with respect to a weight that is zero comes out as zero."""
    weights = np.array([2, 0, 1, 3], np.float32)
    logits = np.array([0.5, 0.25, -1, -0.5], np.float32)

    def weighted(weights: Any, logits: Any) -> Any:
        return jax.scipy.special.logsumexp(logits, b=weights)

    want = np.exp(logits) / (weights @ np.exp(logits))
    check.close("the gradient", check.run(jax.grad(weighted), weights, logits), want, 1e-3)
