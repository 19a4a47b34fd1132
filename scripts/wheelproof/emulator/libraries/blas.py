"""rocBLAS and hipBLAS: complex products, rank-k updates, triangular solves and scaling."""

import enum

import numpy as np
from scipy.linalg import get_blas_funcs

from wheelproof.emulator.libraries.arrays import Array, Matrices
from wheelproof.emulator.libraries.signatures import (
    ABSENT,
    ONE,
    Matrix,
    Scalar,
    Values,
    Word,
    listed,
    strided,
    work,
)


class Operation(enum.IntEnum):
    PLAIN = 111
    TRANSPOSED = 112
    ADJOINT = 113

    def read(self, matrices: Matrices, batch: int, rows: int, columns: int) -> Array:
        """Return matrices that have these sizes after the operation."""
        if self is Operation.PLAIN:
            return matrices.read(batch, rows, columns)
        turned = matrices.read(batch, columns, rows).mT
        return turned.conj() if self is Operation.ADJOINT else turned


class Triangle(enum.IntEnum):
    UPPER = 121
    LOWER = 122


class Diagonal(enum.IntEnum):
    GENERAL = 131
    UNIT = 132


class Side(enum.IntEnum):
    LEFT = 141
    RIGHT = 142


@work("rocblas_{x}gemm", batch=ONE, d=ABSENT)
@work("rocblas_{x}gemm_strided_batched", a=strided, b=strided, c=strided, d=ABSENT)
@work("hipblasLtMatmul ({x})", a=strided, b=strided, c=strided, d=strided)
def gemm(
    _handle: Word,
    on_a: Operation,
    on_b: Operation,
    m: int,
    n: int,
    k: int,
    alpha: Scalar,
    a: Matrix,
    b: Matrix,
    beta: Scalar,
    c: Matrix,
    batch: int,
    d: Matrix,
) -> None:
    product = alpha * (on_a.read(a, batch, m, k) @ on_b.read(b, batch, k, n))
    (d or c).write(product + beta * c.read(batch, m, n) if beta else product)


@work("hipblas{X}syrk")
def syrk(
    _handle: Word,
    triangle: Triangle,
    on_a: Operation,
    n: int,
    k: int,
    alpha: Scalar,
    a: Matrix,
    beta: Scalar,
    c: Matrix,
) -> None:
    factor, before = on_a.read(a, 1, n, k), c.read(1, n, n)
    after = alpha * (factor @ factor.mT) + (beta * before if beta else 0)
    lower: Array = np.tri(n, dtype=bool)
    c.write(np.where(lower if triangle is Triangle.LOWER else lower.T, after, before))


@work("rocblas_{x}trsm", batch=ONE)
@work("rocblas_{x}trsm_batched", a=listed, b=listed)
def trsm(
    _handle: Word,
    side: Side,
    triangle: Triangle,
    on_a: Operation,
    diagonal: Diagonal,
    m: int,
    n: int,
    alpha: Scalar,
    a: Matrix,
    b: Matrix,
    batch: int,
) -> None:
    order = m if side is Side.LEFT else n
    factors, solutions = a.read(batch, order, order), b.read(batch, m, n)
    solve = get_blas_funcs("trsm", dtype=factors.dtype)
    way = (side is Side.RIGHT, triangle is Triangle.LOWER, on_a - Operation.PLAIN)
    for factor, solution in zip(factors, solutions, strict=True):
        if solution.size:
            solution[...] = solve(alpha, factor, solution, *way, diagonal is Diagonal.UNIT)
    b.write(solutions)


@work("rocblas_{x}scal")
def scal(_handle: Word, n: int, alpha: Scalar, x: Values, step: int) -> None:
    """XLA scales each inverse FFT with it."""
    x.write(alpha * x.read(n, steps=[step]), [step])
