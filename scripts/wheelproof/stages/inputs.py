"""Seeded inputs, made by NumPy so that the device has no hand in them."""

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
