"""Run what JAX gives to AMD's libraries, and compare the results with the CPU back end's.

Run it with the Python of a venv whose GPU is emulated. Arguments choose cases by the start of
their names. Where a factor is unique only up to a sign, a case returns what is free of that.
"""

import functools
import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.numpy import linalg

F16, BF16, F32, F64 = jnp.float16, jnp.bfloat16, jnp.float32, jnp.float64
C64, C128 = jnp.complex64, jnp.complex128


def agree(got, want):
    """Floats may differ by 64 roundings, or by 1% if that is less, but always by 4."""
    if not jnp.issubdtype(want.dtype, np.inexact):
        return np.array_equal(got, want)
    epsilon = float(jnp.finfo(want.dtype).eps)
    relative = min(64 * epsilon, max(4 * epsilon, 0.01))
    got, want = got.astype(complex), want.astype(complex)
    # A sum that cancels is only as precise as its terms.
    largest = np.abs(want[np.isfinite(want)]).max(initial=0)
    return np.allclose(got, want, relative, relative * largest / 4, equal_nan=True)


def adjoint(a):
    return a.conj().mT


def definite(a):
    return a @ adjoint(a) + a.shape[-1] * jnp.eye(a.shape[-1], dtype=a.dtype)


def eigh(a):
    values, vectors = linalg.eigh(a)
    return values, vectors * values[..., None, :] @ adjoint(vectors)


def svd(a, **options):
    u, s, vh = lax.linalg.svd(a, **options)
    k = s.shape[-1]
    return s, u[..., :k] * s[..., None, :] @ vh[..., :k, :], adjoint(u) @ u, vh @ adjoint(vh)


def qr_multiply(a, c):
    if not hasattr(lax.linalg, "ormqr"):  # JAX 0.9.
        return linalg.qr(a, "complete").Q @ c
    reflectors, scales = linalg.qr(a, "raw")
    return lax.linalg.ormqr(reflectors.mT, scales, c, transpose=True)


def tridiagonal_solve(below, on, above, b):
    return lax.linalg.tridiagonal_solve(
        below.at[..., 0].set(0), on + 5, above.at[..., -1].set(0), b
    )


def with_gradients(function):
    def run(*arguments):
        result, pull_back = jax.vjp(function, *arguments)
        return result, pull_back(result)

    return run


def convolution(strides, padding, layouts=None, **options):
    convolve = functools.partial(lax.conv_general_dilated, dimension_numbers=layouts, **options)
    return with_gradients(lambda x, w: convolve(x, w, strides, padding))


def layer(x, w, bias):
    return jax.nn.relu(lax.conv_general_dilated(x, w, (1, 1), "SAME", None, None, FLAX) + bias)


def repeated(a, b):
    """XLA captures the body of a loop into a graph."""
    return lax.fori_loop(0, 3, lambda _, x: linalg.solve(definite(a), a @ x + b) * 2, b)


FLAX = ("NHWC", "HWIO", "NHWC")
SVD = lax.linalg.SvdAlgorithm
HALVES = getattr(SVD, "DIVIDE_AND_CONQUER", None)  # JAX 0.9 lacks it.
CASES = {
    "conv 1-D": (convolution([2], [(1, 2)]), F32, (2, 3, 11), (4, 3, 3)),
    "conv 2-D": (convolution([2, 1], "SAME", FLAX), F16, (2, 7, 6, 3), (3, 2, 3, 4)),
    "conv 3-D": (convolution([1, 2, 1], "VALID"), F32, (2, 2, 4, 5, 3), (3, 2, 2, 3, 2)),
    "conv dilated": (
        convolution([1, 1], [(2, 2), (0, 1)], lhs_dilation=(2, 1), rhs_dilation=(1, 2)),
        BF16,
        *[(2, 3, 5, 7), (4, 3, 3, 2)],
    ),
    "conv depthwise": (
        convolution([1, 1], "SAME", FLAX, feature_group_count=4),
        F32,
        *[(2, 6, 5, 4), (3, 3, 1, 8)],
    ),
    "conv with bias and relu": (layer, F32, (2, 6, 6, 4), (3, 3, 4, 8), (8,)),
    "fft": (lambda x: (jnp.fft.fft(x), jnp.fft.ifftn(x)), C64, (3, 5, 6)),
    "fft double": (lambda x: (jnp.fft.fft2(x), jnp.fft.ifft(x)), C128, (3, 5, 6)),
    "fft real": (with_gradients(jnp.fft.rfft2), F32, (2, 5, 7)),
    "fft back to real": (lambda x: jnp.fft.irfftn(jnp.fft.rfftn(x) ** 2), F64, (3, 4, 6)),
    "product": (lambda a, b: a @ b, C64, (19, 33), (33, 17)),
    "product batched": (lambda a, b: adjoint(a) @ b, C128, (3, 33, 19), (3, 33, 17)),
    "cholesky": (lambda a: linalg.cholesky(definite(a)), C64, (6, 6)),
    "cholesky batched": (lambda a: linalg.cholesky(definite(a)), F64, (3, 6, 6)),
    "cholesky indefinite": (lambda a: linalg.cholesky(-definite(a)), F32, (4, 4)),
    "lu": (lax.linalg.lu, F32, (7, 5)),
    "lu batched": (lambda a: linalg.inv(definite(a)), C128, (3, 5, 5)),
    "lu in a loop": (repeated, C64, (17, 17), (17, 17)),
    "qr": (lambda a: linalg.qr(a, "complete"), C64, (7, 4)),
    "qr batched": (linalg.qr, F32, (3, 4, 6)),
    "qr multiply": (qr_multiply, C128, (6, 4), (6, 3)),
    "eigh": (eigh, C64, (6, 6)),
    "eigh batched": (eigh, F32, (3, 5, 5)),
    "eigh large": (eigh, F64, (40, 40)),
    "eigh of NaN": (lambda a: linalg.eigh(a * jnp.nan), F32, (4, 4)),
    "eig": (lambda a: jnp.sort(abs(linalg.eigvals(a))), F64, (5, 5)),
    "svd": (svd, F32, (7, 4)),
    "svd wide": (functools.partial(svd, full_matrices=False), C64, (2, 4, 7)),
    "svd values": (functools.partial(linalg.svd, compute_uv=False), F64, (5, 3)),
    "svd by QR": (functools.partial(svd, algorithm=SVD.QR), C128, (4, 6)),
    "svd by halves": (functools.partial(svd, algorithm=HALVES), C64, (2, 4, 6)),
    "tridiagonal": (lambda a: lax.linalg.tridiagonal(a + adjoint(a)), C128, (2, 5, 5)),
    "tridiagonal solve": (tridiagonal_solve, F32, (6,), (6,), (6,), (6, 2)),
    "tridiagonal solve batched": (tridiagonal_solve, F64, (3, 6), (3, 6), (3, 6), (3, 6, 1)),
}


def results_on(platform, function, dtype, *shapes):
    rng = np.random.default_rng(0)

    def values(shape):
        real, imaginary = rng.normal(size=(2, *shape))
        return (real + 1j * imaginary if dtype in (C64, C128) else real).astype(dtype)

    arguments = jax.device_put([values(shape) for shape in shapes], jax.devices(platform)[0])
    return [np.asarray(result) for result in jax.tree.leaves(jax.jit(function)(*arguments))]


def main():
    jax.config.update("jax_enable_x64", True)
    chosen = [name for name in CASES if name.startswith(tuple(sys.argv[1:]) or "")]
    agreeing = 0
    for name in chosen:
        print(name, end=": ", flush=True)
        pairs = zip(results_on("rocm", *CASES[name]), results_on("cpu", *CASES[name]), strict=True)
        is_same = all(agree(got, want) for got, want in pairs)
        print("agrees" if is_same else "DIFFERS")
        agreeing += is_same
    print(f"{agreeing} of {len(chosen)} cases agree")
    return agreeing != len(chosen)


if __name__ == "__main__":
    sys.exit(main())
