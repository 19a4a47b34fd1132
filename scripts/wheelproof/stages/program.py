"""Reductions, loops and sharding: what XLA generates itself."""

import importlib
from typing import Any

from .check import Check
from .libs import jax, jnp, np
from .reference import whole
from .registry import stage


@stage("Math")
def reductions(check: Check) -> None:
    """Sums, maxima, `argmax` and running sums of a 1024 x 1000 matrix."""

    def reduce(x: Any) -> Any:
        return {
            "sum": x.sum(),
            "column sums": x.sum(0),
            "row sums": x.sum(1),
            "maxima": (x + x[:, :1]).max(1),
            "argmax": x.argmax(1),
            "cumsum": x.cumsum(1),
        }

    x = whole(1024, 1000, most=8)
    wants = reduce(x.astype(np.float64))
    for got in check.runs(reduce, x):
        for name, want in wants.items():
            check.equal(name, got[name], want)


@stage("Math")
def loops(check: Check) -> None:
    """A `while_loop` and a `scan` around a matrix product, called twice."""
    mixer = whole(32, 32, seed=9, most=2)

    def advance(x: Any) -> Any:
        return (x @ mixer + 1) % 17

    def program(x: Any, steps: Any) -> Any:
        start = (jnp.zeros_like(steps), x)
        end = jax.lax.while_loop(lambda c: c[0] < steps, lambda c: (c[0] + 1, advance(c[1])), start)
        return jax.lax.scan(lambda x, _: (advance(x), x), end[1], length=20)[1]

    compiled = check.compile(program, whole(32, 32), np.int32(0))
    for steps in (10, 25):
        states = [whole(32, 32, seed=steps, most=8)]
        got = check.call(compiled, states[0], np.int32(steps))
        for _ in range(steps + 19):
            states.append(advance(states[-1]))
        check.equal(f"{steps} steps of while_loop, then scan", got, states[steps:])


@stage("Math")
def shard_map(check: Check) -> None:
    """`shard_map` over all devices, with a sum across them."""
    devices = check.devices()
    check.details["devices"] = len(devices)
    home = (
        jax if hasattr(jax, "shard_map") else importlib.import_module("jax.experimental.shard_map")
    )
    rows = jax.sharding.PartitionSpec("rows")
    sharded = home.shard_map(
        lambda x: 2 * x + jax.lax.psum(x, "rows"),
        mesh=jax.sharding.Mesh(np.array(devices), ("rows",)),
        in_specs=rows,
        out_specs=rows,
    )
    x = whole(len(devices), 4096)
    for got in check.runs(sharded, x):
        check.equal("2 * x + psum(x)", got, 2 * x + x.sum(0))
