"""The layers of neural networks."""

from typing import Any

from .check import Check, rounding
from .inputs import normal
from .libs import jax, jnp, np, scipy_special
from .reference import convolved, windows
from .registry import stage


@stage("Neural")
def convolution(check: Check) -> None:
    """A batched 3 x 3 convolution and both its gradients, three times, as wrong values have
    varied by run."""

    def with_gradients(x: Any, w: Any, dy: Any) -> Any:
        y, backward = jax.vjp(lambda x, w: jax.lax.conv(x, w, (1, 1), "SAME"), x, w)
        return y, *backward(dy)

    def expected(x: Any, w: Any, dy: Any) -> Any:
        dx = convolved(dy, w.transpose(1, 0, 2, 3)[..., ::-1, ::-1])
        return convolved(x, w), dx, np.einsum("nchwij,nohw->ocij", windows(x), dy, optimize=True)

    inputs = normal(8, 16, 20, 20), normal(32, 16, 3, 3, seed=1), normal(8, 32, 20, 20, seed=2)
    compiled = check.compile(with_gradients, *inputs)
    wants, magnitudes = expected(*inputs), expected(*map(np.abs, inputs))
    terms = {"output": 16 * 9, "input gradient": 32 * 9, "filter gradient": 8 * 20 * 20}
    for _ in range(3):
        results = check.call(compiled, *inputs)
        for name, got, want, magnitude in zip(terms, results, wants, magnitudes, strict=True):
            # The factor is for Winograd and FFT kernels, which round more than a plain sum.
            check.close(name, got, want, 8 * rounding(np.float32, terms[name]) * magnitude.max())


@stage("Neural")
def attention(check: Check) -> None:
    """Softmax and attention over 4096 positions, in bf16 and in f16."""

    def attend(q: Any, k: Any, v: Any) -> Any:
        weights = jax.nn.softmax(q @ k.T)
        return weights, weights @ v

    for dtype in (jnp.bfloat16, np.float16):
        # Small scores keep every weight a normal f16, as some GPUs flush smaller ones to zero.
        q, k = (0.22 * np.tanh(normal(2, 4096, 64))).astype(dtype)
        v = (normal(4096, 64, seed=1) + normal(64, seed=2)).astype(dtype)
        weights, output = check.run(attend, q, k, v)
        q, k, v = (array.astype(np.float32) for array in (q, k, v))
        want = scipy_special.softmax(q @ k.T, axis=1)
        name = np.dtype(dtype).name
        check.close(f"{name} softmax", weights, want, rounding(dtype) * want)
        check.close(f"{name} attention", output, want @ v, rounding(dtype) * (want @ np.abs(v)))
