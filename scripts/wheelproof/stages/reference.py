"""Seeded inputs and references, made by NumPy so that the device has no hand in them.

SciPy is not to be had: JAX 0.12.2 does not install it.
"""

import math
import statistics
from typing import Any

from .libs import np


def normal(*shape: int, seed: int = 0) -> Any:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def whole(*shape: int, seed: int = 0, most: int = 1000) -> Any:
    """Small whole numbers as f32. Their sums are exact in any order, so no tolerance is needed."""
    return np.random.default_rng(seed).integers(-most, most + 1, shape).astype(np.float32)


def indices(below: int, *shape: int, seed: int = 0) -> Any:
    return np.random.default_rng(seed).integers(0, below, shape, np.int32)


def shuffled(rows: int, length: int, seed: int = 0) -> Any:
    """Each row holds 0 to length - 1 once."""
    ordered = np.tile(np.arange(length, dtype=np.int32), (rows, 1))
    return np.random.default_rng(seed).permuted(ordered, axis=1)


def product(a: Any, b: Any) -> tuple[Any, Any]:
    """`a @ b` in f64, and a bound on the sum of the magnitudes of each element's terms."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    return a @ b, np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=0))


def windows(images: Any) -> Any:
    """The zero-padded 3 x 3 neighbourhood of each pixel: NCHW becomes NCHWij."""
    padded = np.pad(images.astype(np.float64), [(0, 0), (0, 0), (1, 1), (1, 1)])
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))


def convolved(images: Any, filters: Any) -> Any:
    return np.einsum("nchwij,ocij->nohw", windows(images), filters, optimize=True)


def typical_size(want: Any) -> Any:
    """Return the size to which each element's error is proportional, after a chain of products.

    That is its own size, and the array's root mean square for the terms that cancelled in it.
    """
    return np.abs(want) + np.sqrt(np.mean(np.square(want)))


def softmax(x: Any) -> Any:
    """Along the last axis."""
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def logistic(x: Any) -> Any:
    return np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))


def erf(x: Any) -> Any:
    return np.vectorize(math.erf)(x)


def erfc(x: Any) -> Any:
    return np.vectorize(math.erfc)(x)


def erf_inv(x: Any) -> Any:
    quantile = statistics.NormalDist(sigma=0.5**0.5).inv_cdf

    def of(value: float) -> float:
        if abs(value) < 1e-6:  # 1 - value would lose its digits, and the function is straight.
            return value * math.sqrt(math.pi) / 2
        if abs(value) < 1:
            return math.copysign(quantile((1 - abs(value)) / 2), value)
        return value * math.inf if abs(value) == 1 else math.nan

    return np.vectorize(of)(x)


def lu_factors(matrix: Any) -> tuple[Any, list[int]]:
    """Both factors in one matrix, and the row with which each step swapped, as in LAPACK."""
    factors, pivots = matrix.astype(np.float64), []
    for step in range(len(factors)):
        pivots.append(step + int(np.abs(factors[step:, step]).argmax()))
        factors[[step, pivots[-1]]] = factors[[pivots[-1], step]]
        rest = slice(step + 1, None)
        factors[rest, step] /= factors[step, step]
        factors[rest, rest] -= np.outer(factors[rest, step], factors[step, rest])
    return factors, pivots
