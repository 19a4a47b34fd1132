"""Reductions, loops, sorting, random numbers and sharding: what XLA generates itself."""

import importlib
from typing import Any

from .check import Check, rounding
from .inputs import shuffled, whole
from .libs import jax, jnp, np, scipy_special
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
    got = check.run(reduce, x)
    for name, want in reduce(x.astype(np.float64)).items():
        check.equal(name, got[name], want)


@stage("Math")
def loops(check: Check) -> None:
    """A `while_loop` and a `scan` around a matrix product, called twice."""
    mixer = whole(32, 32, seed=9, most=2)

    def advance(x: Any) -> Any:
        return (x @ mixer + 1) % 17

    def program(x: Any, steps: Any) -> Any:
        start = (jnp.zeros_like(steps), x)
        x = jax.lax.while_loop(lambda c: c[0] < steps, lambda c: (c[0] + 1, advance(c[1])), start)[
            1
        ]
        return jax.lax.scan(lambda x, _: (advance(x), x), x, length=20)[1]

    compiled = check.compile(program, whole(32, 32), np.int32(0))
    for steps in (10, 25):
        states = [whole(32, 32, seed=steps, most=8)]
        got = check.call(compiled, states[0], np.int32(steps))
        for _ in range(steps + 19):
            states.append(advance(states[-1]))
        check.equal(f"{steps} steps of while_loop, then scan", got, states[steps:])


@stage("Math")
def sort(check: Check) -> None:
    """`sort`, `argsort` and `top_k`, on rows shorter and longer than a wave."""
    for rows, length in ((64, 33), (8, 1000), (1, 70_000)):
        x = shuffled(rows, length).astype(np.float32)
        values, order, (top, where) = check.run(
            lambda x: (jnp.sort(x), jnp.argsort(x), jax.lax.top_k(x, 8)), x
        )
        check.equal(f"sort of {length}", values, np.sort(x))
        check.equal(f"argsort of {length}", order, np.argsort(x))
        check.equal(f"top_k of {length}", top, -np.sort(-x)[:, :8])
        check.equal(f"top_k indices of {length}", where, np.argsort(-x)[:, :8])


def _threefry_bits(key: Any, count: int) -> Any:
    """Threefry-2x32 with 20 rounds (Salmon et al., 2011) of a counter, its two halves combined."""
    keys = np.array([key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDA], np.uint32)
    a = np.full(count, keys[0])
    b = np.arange(count, dtype=np.uint32) + keys[1]
    for block in range(1, 6):
        for shift in (13, 15, 26, 6) if block % 2 else (17, 29, 16, 24):
            a += b
            b = (b << shift | b >> (32 - shift)) ^ a
        a += keys[block % 3]
        b += keys[(block + 1) % 3]
        b += block
    return a ^ b


@stage("Math")
def random(check: Check) -> None:
    """Random bits, uniforms and normals, against Threefry written in NumPy."""

    def draw(data: Any) -> Any:
        key = jax.random.wrap_key_data(data, impl="threefry2x32")
        return (
            jax.random.bits(key, (10_000,), np.uint32),
            jax.random.uniform(key, (10_000,), np.float32),
            jax.random.normal(key, (10_000,), np.float32),
        )

    if not getattr(jax.config, "jax_threefry_partitionable", True):
        jax.config.update("jax_threefry_partitionable", True)
    key = np.array([2026, 1151], np.uint32)
    bits, uniforms, normals = check.run(draw, key)
    want = _threefry_bits(key, 10_000)
    check.equal("bits", bits, want)
    fractions = (want >> 9) / 2**23
    check.equal("uniform", uniforms, fractions)
    z = scipy_special.ndtri(fractions + 2**-25)
    # In the tails, the inverse distribution function magnifies each rounding by this much.
    check.close("normal", normals, z, 2 * rounding(np.float32) * np.exp(z**2 / 2))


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
    check.equal("2 * x + psum(x)", check.run(sharded, x), 2 * x + x.sum(0))
