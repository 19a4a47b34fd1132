"""What is unique about results that are not, such as eigenvectors or the order of ties.

Each function takes a case's parameters, arguments and results. It returns values that follow from
the results, each paired with what NumPy makes of the arguments alone.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Pairs = list[tuple[Any, Any]]


def _adjoint(matrix: Any) -> Any:
    return matrix.conj().swapaxes(-1, -2)


def _orthonormal(columns: Any) -> tuple[Any, Any]:
    products = _adjoint(columns) @ columns
    return products, np.broadcast_to(np.eye(columns.shape[-1]), products.shape)


def _cholesky(params: Any, arguments: list[Any], results: list[Any]) -> Pairs:
    return [(results[0] @ _adjoint(results[0]), arguments[0])]


def _qr(params: Any, arguments: list[Any], results: list[Any]) -> Pairs:
    q, r = results
    return [(q @ r, arguments[0]), _orthonormal(q), (np.tril(r, -1), np.zeros(r.shape))]


def _lu(params: Any, arguments: list[Any], results: list[Any]) -> Pairs:
    factors, _, permutation = results
    rows, rank = factors.shape[-2], min(factors.shape[-2:])
    product = (np.tril(factors, -1)[..., :rank] + np.eye(rows, rank)) @ np.triu(factors)[
        ..., :rank, :
    ]
    return [((permutation[..., None, :] == np.arange(rows)[:, None]) @ product, arguments[0])]


def _svd(params: Any, arguments: list[Any], results: list[Any]) -> Pairs:
    values, *vectors = results
    pairs = [(values, np.linalg.svd(arguments[0], compute_uv=False))]
    if vectors:
        (u, vh), rank = vectors, values.shape[-1]
        product = u[..., :rank] * values[..., None, :] @ vh[..., :rank, :]
        pairs += [(product, arguments[0]), _orthonormal(u), _orthonormal(_adjoint(vh))]
    return pairs


def _eigh(params: Any, arguments: list[Any], results: list[Any]) -> Pairs:
    vectors, values = results
    return [
        (values, np.linalg.eigvalsh(arguments[0])),
        (vectors * values[..., None, :] @ _adjoint(vectors), arguments[0]),
        _orthonormal(vectors),
    ]


def _sort(params: Any, arguments: list[Any], results: list[Any]) -> Pairs:
    """If ties may come in any order, the keys are still unique, and so is the set of rows."""
    axis, keys = params["dimension"], params["num_keys"]

    def in_order(arrays: list[Any], keys: int) -> list[Any]:
        order = np.lexsort(arrays[:keys][::-1], axis)
        return [np.take_along_axis(array, order, axis) for array in arrays]

    pairs = list(zip(results, in_order(arguments, keys), strict=True))
    if params["is_stable"]:
        return pairs
    rows = (in_order(arrays, len(arrays)) for arrays in (results, arguments))
    return [*pairs[:keys], *zip(*rows, strict=True)]


def _approx_top_k(params: Any, arguments: list[Any], results: list[Any]) -> Pairs:
    """Only a TPU approximates, but equal values may come with either's index."""
    (operand,), (values, indices) = arguments, results
    ranked = np.sort(operand)[..., :: -1 if params["is_max"] else 1][..., : values.shape[-1]]
    is_inside = (indices >= 0) & (indices < operand.shape[-1])
    found = np.where(is_inside, np.take_along_axis(operand, indices * is_inside, -1), np.nan)
    return [(values, ranked), (found, ranked)]


INVARIANTS: dict[str, Callable[[Any, list[Any], list[Any]], Pairs]] = {
    "approx_top_k": _approx_top_k,
    "cholesky": _cholesky,
    "eigh": _eigh,
    "lu": _lu,
    "qr": _qr,
    "sort": _sort,
    "svd": _svd,
}
