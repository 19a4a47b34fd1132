"""NumPy references that several stages use."""

from typing import Any

from .libs import np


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
