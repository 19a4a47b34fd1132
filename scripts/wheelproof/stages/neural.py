"""The layers of neural networks."""

from typing import Any

from .check import Check, rounding
from .libs import jax, jnp, np
from .reference import convolved, normal, softmax, typical_size, windows
from .registry import stage


@stage("Neural", is_library_work=True)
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
    wants, magnitudes = expected(*inputs), expected(*map(np.abs, inputs))
    terms = {"output": 16 * 9, "input gradient": 32 * 9, "filter gradient": 8 * 20 * 20}
    for results in check.runs(with_gradients, *inputs):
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
        want = softmax(q @ k.T)
        name = np.dtype(dtype).name
        check.close(f"{name} softmax", weights, want, rounding(dtype) * want)
        check.close(f"{name} attention", output, want @ v, rounding(dtype) * (want @ np.abs(v)))


@stage("Neural")
def convnet(check: Check) -> None:
    """The loss and gradient of a convolution, a flatten and a dense layer, tiny and at MNIST's
    size.

    On gfx1100, JAX 0.9.2 is reported to crash while it compiles such a gradient at the tiny size.
    This stage has not been shown to trigger that.
    """

    def loss(weights: Any, images: Any, targets: Any) -> Any:
        features = jax.lax.conv(images, weights["filters"], (1, 1), "SAME")
        features += weights["filter bias"][:, None, None]
        outputs = features.reshape(len(images), -1) @ weights["dense"].T + weights["dense bias"]
        return jnp.sum((outputs - targets) ** 2) / (2 * len(images))

    # The longest sum is a filter's gradient, and the factor is the one that `convolution` allows.
    relative = 8 * rounding(np.float32, 32 * 28 * 28)
    for batch, side, channels, classes in ((2, 4, 2, 3), (32, 28, 16, 10)):
        flat = channels * side * side
        weights = {
            "filters": normal(channels, 1, 3, 3) / 3,
            "filter bias": normal(channels, seed=1),
            "dense": normal(classes, flat, seed=2) / flat**0.5,
            "dense bias": normal(classes, seed=3),
        }
        inputs = weights, normal(batch, 1, side, side, seed=4), normal(batch, classes, seed=5)
        want_loss, wants = _convnet_in_numpy(*inputs)
        for got_loss, got in check.runs(jax.value_and_grad(loss), *inputs):
            check.close(f"{side} x {side}: loss", got_loss, want_loss, relative * want_loss)
            for name, want in wants.items():
                what = f"{side} x {side}: gradient of the {name}"
                check.close(what, got[name], want, relative * typical_size(want))


def _convnet_in_numpy(weights: Any, images: Any, targets: Any) -> tuple[Any, dict[str, Any]]:
    features = convolved(images, weights["filters"]) + weights["filter bias"][:, None, None]
    flat = features.reshape(len(images), -1)
    errors = flat @ weights["dense"].T + weights["dense bias"] - targets
    d_outputs = errors / len(images)
    d_features = (d_outputs @ weights["dense"]).reshape(features.shape)
    return np.sum(errors * d_outputs) / 2, {
        "filters": np.einsum("nchwij,nohw->ocij", windows(images), d_features, optimize=True),
        "filter bias": d_features.sum((0, 2, 3)),
        "dense": d_outputs.T @ flat,
        "dense bias": d_outputs.sum(0),
    }
