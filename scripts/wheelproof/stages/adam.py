"""An optimiser's step: one program with more than a thousand buffers, called again and again."""

import itertools
from typing import Any

from .check import Check, rounding
from .inputs import normal
from .libs import np
from .registry import stage

ADAM_ARRAYS = 402
ADAM_STEPS = 4
ADAM_RATE = 0.01
MEAN_DECAY = 0.9
SQUARE_DECAY = 0.999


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
    """Return weights shaped like adapters, gains and kernels, and each step's gradients."""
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
