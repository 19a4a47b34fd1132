"""hipSOLVER, and the solvers of hipBLAS, rocSOLVER and hipSPARSE, on SciPy's LAPACK.

LAPACK leaves its results as they do: factors in place, pivots that count from 1, and a status in
`info`. The eigenvalue and singular value solvers differ only in method, so one serves for each.
"""

import enum
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from scipy.linalg import get_lapack_funcs

from wheelproof.emulator.libraries.arrays import Array, Matrices, Pointer
from wheelproof.emulator.libraries.blas import Operation, Side, Triangle
from wheelproof.emulator.libraries.caller import Unsupported
from wheelproof.emulator.libraries.signatures import (
    ABSENT,
    ONE,
    Arguments,
    Ints,
    Matrix,
    Reals,
    Values,
    Word,
    Workspace,
    listed,
    needs_no_workspace,
    work,
)

_BLOCK = 64
"""LAPACK works on this many columns at once, if it is given the room."""
_NOT_CONVERGED = 1

# Which argument of each is the answer. JAX wants a size that it can allocate.
for _name, _position in {
    "{X}getrf": 5,
    "{X}potrf": 5,
    "{X}geqrf": 5,
    "{X}{or}gqr": 7,
    "{X}{or}mqr": 11,
    "{X}{sy}evd": 7,
    "{X}{sy}evj": 7,
    "{X}{sy}evjBatched": 7,
    "Dn{X}{sy}trd": 8,
    "{X}gesvd": 5,
    "{X}gesvdj": 12,
    "{X}gesvdjBatched": 11,
}.items():
    needs_no_workspace(f"hipsolver{_name}_bufferSize", _position, "int32", size=8)
needs_no_workspace("hipsparse{X}gtsv2_bufferSizeExt", 8, "uint64", size=8)
needs_no_workspace("hipsparse{X}gtsv2StridedBatch_bufferSizeExt", 8, "uint64", size=8)


def _lapack(name: str, like: Array, if_complex: str | None = None) -> Callable[..., Any]:
    name = if_complex if if_complex and np.iscomplexobj(like) else name
    routine: Callable[..., Any] = get_lapack_funcs(name, dtype=like.dtype)
    return routine


def _for_each(name: str, matrices: Array, **options: object) -> list[Array]:
    """Return each result of a routine, for the whole batch."""
    routine = _lapack(name, matrices)
    results = [routine(matrix, **options) for matrix in matrices]
    return [np.array(result) for result in zip(*results, strict=True)]


def _nonempty(matrices: Array) -> Array:
    """JAX computes nothing for an empty matrix, and SciPy's wrappers refuse most."""
    if not matrices.size:
        raise Unsupported("an empty matrix")
    return matrices


# LU and Cholesky.


@work("hipsolver{X}getrf", batch=ONE)
def getrf(
    _handle: Word, m: int, n: int, a: Matrix, _: Workspace, pivots: Ints, info: Ints, batch: int
) -> None:
    if not pivots.address:
        raise Unsupported("no pivoting")
    factors, rows, statuses = _for_each("getrf", _nonempty(a.read(batch, m, n)))
    a.write(factors)
    pivots.write(rows + 1)  # SciPy counts them from 0.
    info.write(statuses)


@work("hipblas{X}getrfBatched", a=listed)
def getrf_of_squares(handle: Word, n: int, a: Matrix, pivots: Ints, info: Ints, batch: int) -> None:
    getrf(handle, n, n, a, None, pivots, info, batch)


@work("hipsolver{X}potrf", batch=ONE)
@work("hipsolver{X}potrfBatched", a=listed)
@work("hipsolverDn{X}potrfBatched", a=listed, _=ABSENT)
def potrf(
    _handle: Word, triangle: Triangle, n: int, a: Matrix, _: Workspace, info: Ints, batch: int
) -> None:
    matrices = _nonempty(a.read(batch, n, n))
    factors, statuses = _for_each("potrf", matrices, lower=triangle is Triangle.LOWER, clean=False)
    a.write(factors)
    info.write(statuses)


# QR.


def _factor_qr(m: int, n: int, a: Matrices, tau: Pointer, batch: int) -> None:
    factors, scales, *_ = _for_each("geqrf", _nonempty(a.read(batch, m, n)), lwork=_BLOCK * n)
    a.write(factors)
    tau.write(scales)


@work("hipsolver{X}geqrf")
def geqrf(_handle: Word, m: int, n: int, a: Matrix, tau: Values, _: Workspace, info: Ints) -> None:
    _factor_qr(m, n, a, tau, 1)
    info.write(0)


@work(
    "hipblas{X}geqrfBatched",
    a=listed,
    tau=lambda it: it.pointer(is_list=True),
    _info=lambda it: it.pointer("int32").write(0),  # On the host, and set before the call returns.
)
def geqrf_of_batch(
    _handle: Word, m: int, n: int, a: Matrix, tau: Values, _info: None, batch: int
) -> None:
    _factor_qr(m, n, a, tau, batch)


@work("hipsolver{X}{or}gqr")
def orgqr(
    _handle: Word, m: int, n: int, k: int, a: Matrix, tau: Values, _: Workspace, info: Ints
) -> None:
    """A reflector whose scale is 0 does nothing, so those after the first k are given as such."""
    (reflectors,) = _nonempty(a.read(1, m, n))
    reflectors[:, k:] = 0
    scales = np.pad(tau.read(k), (0, n - k))
    q, _, status = _lapack("orgqr", reflectors, "ungqr")(reflectors, scales, _BLOCK * n)
    a.write(q[None])
    info.write(status)


@work("hipsolver{X}{or}mqr")
def ormqr(
    _handle: Word,
    side: Side,
    on_q: Operation,
    m: int,
    n: int,
    k: int,
    a: Matrix,
    tau: Values,
    c: Matrix,
    _: Workspace,
    info: Ints,
) -> None:
    (reflectors,), (before,) = a.read(1, m if side is Side.LEFT else n, k), c.read(1, m, n)
    if on_q is (Operation.TRANSPOSED if np.iscomplexobj(before) else Operation.ADJOINT):
        raise Unsupported(f"Operation {on_q:d}")
    if k and before.size:
        way = (side.name[0], "NTC"[on_q - Operation.PLAIN])
        multiply = _lapack("ormqr", before, "unmqr")
        c.write(multiply(*way, reflectors, tau.read(k), before, _BLOCK * max(m, n))[0][None])
    info.write(0)


# Hermitian matrices.


class EigenMode(enum.IntEnum):
    VALUES = 201
    VECTORS = 202


@work("hipsolver{X}{sy}evd", _settings=ABSENT, batch=ONE)
@work("hipsolver{X}{sy}evj", batch=ONE)
@work("hipsolver{X}{sy}evjBatched")
def syev(
    _handle: Word,
    mode: EigenMode,
    triangle: Triangle,
    n: int,
    a: Matrix,
    w: Reals,
    _: Workspace,
    info: Ints,
    _settings: Word,
    batch: int,
) -> None:
    matrices = a.read(batch, n, n)
    lower = np.tril(matrices if triangle is Triangle.LOWER else matrices.conj().mT)
    values, vectors = _if_finite(np.linalg.eigh, lower, info)
    w.write(values)
    if mode is EigenMode.VECTORS:
        a.write(vectors)


def _if_finite(solve: Callable[[Array], Any], matrices: Array, info: Pointer) -> list[Array]:
    """No iteration converges on NaN or infinity, and some of LAPACK's then never end."""
    fails = ~np.isfinite(matrices).all((1, 2))
    matrices[fails] = 0
    results = list(solve(matrices))
    for result in results:
        result[fails] = np.nan
    info.write(fails * _NOT_CONVERGED)
    return results


@work("hipsolverDn{X}{sy}trd")
def sytrd(
    _handle: Word,
    triangle: Triangle,
    n: int,
    a: Matrix,
    d: Reals,
    e: Reals,
    tau: Values,
    _: Workspace,
    info: Ints,
) -> None:
    (matrix,) = _nonempty(a.read(1, n, n))
    reduced, *rest = _lapack("sytrd", matrix, "hetrd")(matrix, triangle is Triangle.LOWER)
    a.write(reduced[None])
    for pointer, values in zip((d, e, tau, info), rest, strict=True):
        pointer.write(values)


# Singular values.


class SingularVectors(enum.IntEnum):
    """Which are wanted, by rocSOLVER's numbers."""

    ALL = 191
    LEADING = 192
    NONE = 194


def _by_letter(arguments: Arguments) -> SingularVectors:
    choices = {"A": SingularVectors.ALL, "S": SingularVectors.LEADING, "N": SingularVectors.NONE}
    if (letter := chr(arguments.word() % 256)) not in choices:
        raise Unsupported(f"the job {letter!r}")
    return choices[letter]


def _decompose(
    matrices: Array, left: SingularVectors, right: SingularVectors, s: Pointer, info: Pointer
) -> tuple[Array, Array]:
    """Write the values. Return the columns of U and the rows of V's adjoint that are wanted."""
    is_full = SingularVectors.ALL in (left, right)
    u, values, vh = _if_finite(lambda it: np.linalg.svd(it, is_full), matrices, info)
    s.write(values)
    counts = {SingularVectors.LEADING: values.shape[1], SingularVectors.NONE: 0}
    return u[:, :, : counts.get(left)], vh[:, : counts.get(right)]


@work("hipsolver{X}gesvd", left=_by_letter, right=_by_letter)
@work("rocsolver_{x}gesdd", _=ABSENT, _real_workspace=ABSENT)
def gesvd(
    _handle: Word,
    left: SingularVectors,
    right: SingularVectors,
    m: int,
    n: int,
    a: Matrix,
    s: Reals,
    u: Matrix,
    vh: Matrix,
    _: Workspace,
    _real_workspace: Word,
    info: Ints,
) -> None:
    columns, rows = _decompose(a.read(1, m, n), left, right, s, info)
    u.write(columns)
    vh.write(rows)


@work("hipsolver{X}gesvdj", batch=ONE)
@work("hipsolver{X}gesvdjBatched", is_economical=ABSENT)
def gesvdj(
    _handle: Word,
    mode: EigenMode,
    is_economical: int,
    m: int,
    n: int,
    a: Matrix,
    s: Reals,
    u: Matrix,
    v: Matrix,
    _: Workspace,
    info: Ints,
    _settings: Word,
    batch: int,
) -> None:
    wanted = SingularVectors.LEADING if is_economical else SingularVectors.ALL
    if mode is EigenMode.VALUES:
        wanted = SingularVectors.NONE
    columns, rows = _decompose(a.read(batch, m, n), wanted, wanted, s, info)
    u.write(columns)
    v.write(rows.conj().mT)


# Tridiagonal systems.

Diagonals = Annotated[list[Pointer], lambda it: [it.pointer() for _ in range(3)]]
"""Below, on and above. Each has an element for every row, whether that is in the matrix or not."""


def _solve_tridiagonal(below: Array, on: Array, above: Array, right_sides: Array) -> Array:
    """hipSPARSE has no status for a singular matrix: it divides by zero."""
    if len(on) < 2:
        raise Unsupported("fewer than two rows")
    *_, solutions, status = _lapack("gtsv", on)(below[1:], on, above[:-1], right_sides)
    return solutions * np.nan if status else solutions


@work("hipsparse{X}gtsv2")
def gtsv(_handle: Word, m: int, n: int, diagonals: Diagonals, b: Matrix) -> None:
    below, on, above = (it.read(m) for it in diagonals)
    b.write(_solve_tridiagonal(below, on, above, b.read(1, m, n)[0])[None])


@work("hipsparse{X}gtsv2StridedBatch")
def gtsv_of_batch(
    _handle: Word, m: int, diagonals: Diagonals, x: Values, batch: int, step: int
) -> None:
    systems = zip(*(it.read(batch, m, steps=[step, 1]) for it in (*diagonals, x)), strict=True)
    x.write(np.reshape([_solve_tridiagonal(*system) for system in systems], (batch, m)), [step, 1])
