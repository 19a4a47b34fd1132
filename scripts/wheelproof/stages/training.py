"""Gradient descent on a network, and an optimiser with over a thousand buffers, against NumPy."""

import itertools
from typing import Any

from .check import Check, rounding
from .libs import jax, jnp, np
from .reference import indices, normal, softmax
from .registry import stage

ADAM_ARRAYS = 402
ADAM_STEPS = 4
ADAM_RATE = 0.01
MEAN_DECAY = 0.9
SQUARE_DECAY = 0.999

STEPS = 50
BATCH = 64
RATE = 0.01
LOSS_SCALE = 1024.0
"""Keeps f16 gradients from underflowing, as mixed-precision training does."""


@stage("Neural", suite="full")
def optimiser(check: Check) -> None:
    """Four Adam steps over 402 arrays of 20 shapes, each step on the device's own last results.

    On gfx1100, JAX 0.10.2 is reported to fail in the second call of such a step while command
    buffers are on. This stage has not been shown to trigger that.
    """
    weights, gradients = _adam_inputs()
    zeros = [np.zeros_like(weight) for weight in weights]
    state = {"weights": weights, "mean": zeros, "mean square": zeros}
    compiled = check.compile(_adam_step, state, gradients[0], _adam_rate(1))

    want = {name: [array.astype(np.float64) for array in state[name]] for name in state}
    for step, slopes in enumerate(gradients, 1):
        check.phase("running")
        state = compiled(state, slopes, _adam_rate(step))
        got = check.fetch(state)
        want = _adam_step(want, [slope.astype(np.float64) for slope in slopes], _adam_rate(step))
        for index, square in enumerate(want["mean square"]):
            # The mean and the weights are sums whose terms may cancel; these bound the terms.
            magnitudes = {
                "weights": np.abs(weights[index]) + 4 * step * ADAM_RATE,
                "mean": 8 * np.sqrt(square),
                "mean square": square,
            }
            for name, magnitude in magnitudes.items():
                what = f"step {step}, {name} of array {index}"
                tolerance = step * rounding(np.float32) * magnitude
                check.close(what, got[name][index], want[name][index], tolerance)


def _adam_inputs() -> tuple[list[Any], list[list[Any]]]:
    shapes: list[tuple[int, ...]] = [(1,), (7,), (33, 65), (3, 3, 16, 16), (128, 128)]
    for width in (96, 257, 512, 1024, 2560):
        shapes += [(width,), (width, 8), (2, 8, width)]
    weights, gradients = [], []
    for seed, shape in zip(range(ADAM_ARRAYS), itertools.cycle(shapes)):
        weight, *slopes = normal(1 + ADAM_STEPS, *shape, seed=seed)
        weights.append(weight)
        gradients.append(slopes)
    return weights, [list(slopes) for slopes in zip(*gradients, strict=True)]


def _adam_rate(step: int) -> Any:
    """Return the rate with Adam's bias correction, which cancels too much to leave to f32."""
    return np.float32(ADAM_RATE * (1 - SQUARE_DECAY**step) ** 0.5 / (1 - MEAN_DECAY**step))


def _adam_step(state: Any, slopes: Any, rate: Any) -> dict[str, list[Any]]:
    """Take one step. It uses only operators, so that JAX and NumPy can each evaluate it."""
    moved: dict[str, list[Any]] = {name: [] for name in state}
    for index, slope in enumerate(slopes):
        mean = MEAN_DECAY * state["mean"][index] + (1 - MEAN_DECAY) * slope
        square = SQUARE_DECAY * state["mean square"][index] + (1 - SQUARE_DECAY) * slope**2
        moved["weights"].append(state["weights"][index] - rate * mean / (square**0.5 + 1e-8))
        moved["mean"].append(mean)
        moved["mean square"].append(square)
    return moved


@stage("Neural", suite="full")
def train_f32(check: Check) -> None:
    """50 training steps of a 1024-4096-10 GELU network in f32: every loss and every weight."""
    _check_training(check, np.float32, rounding(np.float32, 4096 * STEPS))


@stage("Neural", suite="full")
def train_f16(check: Check) -> None:
    """The same, computed in f16 with f32 weights."""
    _check_training(check, np.float16, rounding(np.float16, STEPS))


def _check_training(check: Check, dtype: Any, relative: float) -> None:
    def scaled_loss(weights: Any, x: Any, labels: Any) -> Any:
        first, second, x = (array.astype(dtype) for array in (*weights, x))
        logits = (jax.nn.gelu(x @ first) @ second).astype(np.float32)
        return -jnp.sum(labels * jax.nn.log_softmax(logits)) * (LOSS_SCALE / BATCH)

    def step(weights: Any, x: Any, labels: Any) -> Any:
        loss, slopes = jax.value_and_grad(scaled_loss)(weights, x, labels)
        moved = [w - RATE / LOSS_SCALE * slope for w, slope in zip(weights, slopes, strict=True)]
        return moved, loss / LOSS_SCALE

    start = [normal(1024, 4096) / 32, normal(4096, 10, seed=1) / 64]
    x, labels = normal(BATCH, 1024, seed=2), np.eye(10, dtype=np.float32)[indices(10, BATCH)]
    compiled = check.compile(step, start, x, labels)
    check.phase("running")
    weights, losses = start, []
    for _ in range(STEPS):
        weights, loss = compiled(weights, x, labels)
        losses.append(loss)
    weights, losses = check.fetch((weights, losses))
    want_weights, want_losses = _train_in_numpy(start, x, labels)
    check.close("losses", losses, want_losses, relative * want_losses[0])
    for layer, (got, want, before) in enumerate(zip(weights, want_weights, start, strict=True)):
        stored = rounding(np.float32, STEPS) * np.abs(want).max()
        check.close(f"layer {layer}", got, want, relative * np.abs(want - before).max() + stored)


def _train_in_numpy(start: Any, x: Any, labels: Any) -> tuple[list[Any], list[float]]:
    first, second, x = (array.astype(np.float64) for array in (*start, x))
    root, cubic = (2 / np.pi) ** 0.5, 0.044715  # GELU's tanh form, which is JAX's default.
    losses = []
    for _ in range(STEPS):
        z = x @ first
        tanh = np.tanh(root * z * (1 + cubic * z * z))
        hidden = z * (1 + tanh) / 2
        logs = np.log(softmax(hidden @ second))
        losses.append(-np.sum(labels * logs) / BATCH)
        error = RATE * (np.exp(logs) - labels) / BATCH
        slope = (1 + tanh + z * (1 - tanh * tanh) * root * (1 + 3 * cubic * z * z)) / 2
        first -= x.T @ (error @ second.T * slope)
        second -= hidden.T @ error
    return [first, second], losses
