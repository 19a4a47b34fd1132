"""Defects of GPUs that show only now and then, so that their programs are called many times.

A CPU is not known to have them, and would take too long. It gets two calls of a smaller program.
"""

import time
from collections.abc import Iterator
from typing import Any

from ..check import Check, rounding
from ..libs import jax, jnp, np
from ..reference import indices, normal, softmax, whole
from ..registry import defect

MOST_SECONDS = 60
"""After this long no further call begins, so that a slow device is not taken to hang."""
STEPS_A_ROUND = 50
RATE = 0.05


def _size(check: Check, reported: int) -> int:
    return reported // 16 if check.platform == "cpu" else reported


def _rounds(check: Check, most: int) -> Iterator[int]:
    """Count from 1 while there is time, and note how far that went."""
    deadline = time.monotonic() + MOST_SECONDS
    for number in range(1, (2 if check.platform == "cpu" else most) + 1):
        check.details["rounds"] = number
        yield number
        if time.monotonic() > deadline:
            return


@defect("https://github.com/ROCm/jax/issues/895")
def sort_with_row_numbers(check: Check) -> None:
    """A sort of three million rows with s32 keys, f64 values and row numbers repeats some of the
    numbers in one call of five (reported on gfx950, not reproduced)."""
    rows = _size(check, 3 << 20)
    keys, values = indices(rows // 16, rows), np.arange(rows) / 4

    def sort(keys: Any, values: Any) -> Any:
        # XLA fuses the row numbers into the sort, and breaks ties by them.
        return jax.lax.sort([keys, values, jnp.arange(rows, dtype=np.int32)], is_stable=True)

    order = np.argsort(keys, kind="stable")
    want = {"keys": keys[order], "values": values[order], "row numbers": order}
    with check.in_f64():
        compiled = check.compile(sort, keys, values)
        for call in _rounds(check, 100):
            for name, got in zip(want, check.call(compiled, keys, values), strict=True):
                check.equal(f"the {name} in call {call}", got, want[name])


@defect("https://github.com/ROCm/jax/issues/896")
def deterministic_scatter(check: Check) -> None:
    """With XLA's deterministic scatter, one in several thousand additions of three million f64
    values is off by up to 20% (reported on gfx950, not reproduced)."""
    side = _size(check, 256)
    fields = whole(3, side, side).astype(np.float64)
    winds = indices(7, 4, 2, side, side, 1, 1) - 3

    def targets(wind: Any) -> Any:
        """Each cell is spread evenly over a 4 x 4 patch, near where the wind takes it."""
        row, column, down, across = np.ogrid[:side, :side, :4, :4]
        return (row + down + wind[0]) % side, (column + across + wind[1]) % side

    def spread(fields: Any, wind: Any) -> Any:
        rows, columns = targets(wind)
        return jnp.zeros_like(fields).at[:, rows, columns].add(fields[..., None, None] / 16), None

    want = fields  # Sixteenths of whole numbers add up exactly.
    for wind in winds:
        shares, want = want[..., None, None] / 16, np.zeros_like(want)
        np.add.at(want, (slice(None), *targets(wind)), shares)
    # --xla_gpu_deterministic_ops has the defect too, but may add in a loop that takes hours.
    options = {"xla_gpu_enable_scatter_determinism_expander": True}
    with check.in_f64():
        compiled = check.compile(
            lambda *start: jax.lax.scan(spread, *start)[0], fields, winds, xla_options=options
        )
        for call in _rounds(check, 5000):
            check.equal(f"the fields in call {call}", check.call(compiled, fields, winds), want)


@defect(
    "https://github.com/brettkoonce/lean4-mlir/tree/126ab67b297d2b87610fa6b35aa28a93464e1e2e"
    "/upstream-issues/2026-08-jax-rocm-command-buffer-launchgraph-segv"
)
def many_small_steps(check: Check) -> None:
    """Training a small network kills the process within 5,200 steps (reported on gfx1100 with
    ROCm 7.2.0, not reproduced)."""
    inputs, hidden = _size(check, 784), _size(check, 512)
    shapes = [(inputs, hidden), (hidden, hidden), (hidden, 10)]
    start = [(normal(*s, seed=n) / s[0] ** 0.5, normal(s[1]) / 8) for n, s in enumerate(shapes)]
    batches = normal(STEPS_A_ROUND, 128, inputs, seed=3)
    labels = np.eye(10, dtype=np.float32)[batches[..., :10].argmax(-1)]

    def loss(layers: Any, x: Any, labels: Any) -> Any:
        for weights, bias in layers:
            logits = x @ weights + bias
            x = jnp.tanh(logits)  # At ReLU's kink, a rounding error would change the gradient.
        return -jnp.sum(labels * jax.nn.log_softmax(logits)) / len(x)

    def step(layers: Any, x: Any, labels: Any) -> Any:
        slopes = jax.grad(loss)(layers, x, labels)
        return jax.tree.map(lambda old, slope: old - RATE * slope, layers, slopes)

    want = jax.tree.leaves(_train_in_numpy(start, batches, labels))
    compiled = check.compile(step, start, batches[0], labels[0])
    # Each round starts afresh, so one reference serves for all 6,000 steps.
    for number in _rounds(check, 120):
        check.phase("running")
        layers = start
        for batch in zip(batches, labels, strict=True):
            layers = compiled(layers, *batch)
        for got, array in zip(jax.tree.leaves(check.fetch(layers)), want, strict=True):
            allowed = rounding(np.float32, inputs * STEPS_A_ROUND) * np.abs(array).max()
            check.close(f"the weights after {number * STEPS_A_ROUND} steps", got, array, allowed)


def _train_in_numpy(start: Any, batches: Any, all_labels: Any) -> Any:
    layers = [[array.astype(np.float64) for array in layer] for layer in start]
    for batch, labels in zip(batches, all_labels, strict=True):
        inputs = [batch]
        for weights, bias in layers[:-1]:
            inputs.append(np.tanh(inputs[-1] @ weights + bias))
        logits = inputs[-1] @ layers[-1][0] + layers[-1][1]
        error = RATE * (softmax(logits) - labels) / len(batch)
        for x, (weights, bias) in zip(inputs[::-1], layers[::-1], strict=True):
            below = error @ weights.T * (1 - x * x)
            weights -= x.T @ error
            bias -= error.sum(0)
            error = below
    return layers
