"""Matrix products that take other kernels than the basic one; the vendor's solvers and FFTs.

The solvers' matrices are well conditioned by construction, so the error is that of one long sum.
"""

from typing import Any

from .check import Check, rounding
from .libs import jax, jnp, np
from .reference import lu_factors, normal, product, shuffled
from .registry import stage


def _check_product(
    check: Check, rows: int, inner: int, columns: int, dtype: Any, calls: int = 3
) -> None:
    a, b = normal(rows, inner).astype(dtype), normal(inner, columns, seed=1).astype(dtype)
    want, magnitude = product(a, b)
    # Half types are summed in f32, but a kernel may round partial sums, which are about this size.
    partial_sums = np.abs(want) + inner**0.5
    eps = float(jnp.finfo(dtype).eps)
    tolerance = rounding(np.float32, inner) * magnitude + 4 * eps * partial_sums
    for got in check.runs(jnp.matmul, a, b, calls=calls):
        check.close("a @ b", got, want, tolerance)


@stage("Math", is_library_work=True)
def matmul_tall(check: Check) -> None:
    """An f32 product with more than 2^19 rows."""
    _check_product(check, 2**19 + 1000, 16, 16, np.float32)


@stage("Math", is_library_work=True)
def matmul_bf16(check: Check) -> None:
    """A 512 x 512 product in bf16."""
    _check_product(check, 512, 512, 512, jnp.bfloat16)


@stage("Math", is_library_work=True)
def matmul_f16(check: Check) -> None:
    """A 512 x 512 product in f16."""
    _check_product(check, 512, 512, 512, np.float16)


@stage("Math", suite="full", is_library_work=True)
def matmul_large(check: Check) -> None:
    """A 4096 x 4096 product in f32."""
    _check_product(check, 4096, 4096, 4096, np.float32, calls=1)


@stage("Math", is_library_work=True)
def lu(check: Check) -> None:
    """The LU factors and pivots of a batch of 64 x 64 matrices."""
    # One large element a column, so that every correct solver picks the same pivots.
    matrices = (normal(4, 64, 64) + 64 * np.eye(64, dtype=np.float32))[:, shuffled(1, 64)[0]]
    want = [lu_factors(matrix) for matrix in matrices]
    for factors, pivots, order in check.runs(jax.lax.linalg.lu, matrices):
        check.equal("pivots", pivots, [pair[1] for pair in want])
        check.equal("row order", order, np.abs(matrices).argmax(axis=1))
        check.close("factors", factors, [pair[0] for pair in want], 128 * rounding(np.float32, 64))


@stage("Math", is_library_work=True)
def cholesky(check: Check) -> None:
    """The Cholesky factors of a batch of 64 x 64 matrices."""
    x = normal(4, 64, 64)
    matrices = x + x.transpose(0, 2, 1) + 64 * np.eye(64, dtype=np.float32)
    want = np.linalg.cholesky(matrices.astype(np.float64))
    for got in check.runs(jnp.linalg.cholesky, matrices):
        check.close("factors", got, want, 16 * rounding(np.float32, 64))


@stage("Math", is_library_work=True)
def eigh_complex(check: Check) -> None:
    """The eigenvalues and eigenvectors of a complex Hermitian matrix with 96 rows."""
    basis = np.linalg.qr(normal(96, 96) + 1j * normal(96, 96, seed=1))[0]
    matrix = ((basis * np.arange(1, 97)) @ basis.conj().T).astype(np.complex64)
    want_values, want_vectors = np.linalg.eigh(matrix.astype(np.complex128))
    # The norm is 96 and the eigenvalues lie 1 apart; a Jacobi solver rounds once for each rotation.
    tolerance = 96 * rounding(np.float32, 8 * 96**2)
    for values, vectors in check.runs(jnp.linalg.eigh, matrix):
        check.close("eigenvalues", values, want_values, tolerance)
        phases = np.exp(1j * np.angle(np.sum(want_vectors.conj() * vectors, axis=0)))
        check.close("eigenvectors", vectors, want_vectors * phases, tolerance)


@stage("Math", is_library_work=True)
def tridiagonal(check: Check) -> None:
    """A tridiagonal solve with 512 rows and four right-hand sides."""
    below, above = np.tanh(normal(2, 512))
    below[0] = above[-1] = 0
    diagonal, right = np.full(512, 4, np.float32), normal(512, 4, seed=1)
    dense = np.diag(diagonal) + np.diag(below[1:], -1) + np.diag(above[:-1], 1)
    want = np.linalg.solve(dense.astype(np.float64), right)
    for got in check.runs(jax.lax.linalg.tridiagonal_solve, below, diagonal, above, right):
        check.close("solution", got, want, 4 * rounding(np.float32, 512) * np.abs(want).max())


@stage("Math", is_library_work=True)
def fft(check: Check) -> None:
    """Forward, inverse and inverse real FFTs of length 1024."""
    x = (normal(8, 1024) + 1j * normal(8, 1024, seed=1)).astype(np.complex64)
    half = np.fft.rfft(x.real).astype(np.complex64)
    for name, signal in (("fft", x), ("ifft", x), ("irfft", half)):
        want = getattr(np.fft, name)(signal.astype(np.complex128))
        for got in check.runs(getattr(jnp.fft, name), signal):
            check.close(name, got, want, 2 * rounding(np.float32, 1024) * np.abs(want).max())
