"""Sorts, at the sizes at which XLA changes its algorithm; and random numbers.

On a GPU, XLA sorts a row of up to 4,096 elements in one tile of shared memory, and merges the tiles
of a longer one with further kernels. Above 16,384 elements in all it calls CUB's or hipCUB's radix
sort; recent NVIDIA GPUs have limits of their own, from 4,096 to 32,768 for one row of 32-bit keys.
"""

from typing import Any

from .check import Check, rounding
from .libs import jax, jnp, np
from .reference import erf_inv, shuffled, whole
from .registry import Role, stage
from .threefry import threefry_bits, threefry_key, threefry_permutation, use_partitionable_threefry

# A length that is no power of two takes long to compile for a GPU, so there are few.
SORT_SHAPES = (
    (64, 33),  # Just longer than a wave.
    (8, 1000),
    (4096,),  # One full tile.
    (4608,),  # A tile and part of another.
    (2, 8192),
    (16_384,),  # The most that XLA sorts itself on AMD's GPUs.
    (4, 16_384),
    (70_000,),
)
TOP_K_SHAPES = ((64, 33), (8, 1000), (1, 70_000))
PERMUTATION_LENGTHS = (1000, 4608, 16_384, 32_768)
SORT_CALLS = 4
"""Each has other values, as the reported defect spoils only some inputs."""

MINIBATCHES = 32
BATCH_SIZE = 256
"""Playground's defaults for locomotion. Brax shuffles their product, 8,192 unrolls, whatever the
number of environments."""
SHUFFLES_A_CALL = 8


@stage(Role("Math", underlies_training=True))
def sort(check: Check) -> None:
    """`sort`, `argsort`, `top_k` and `random.permutation`, on one row and several, of 33 to
    70,000 elements; and 32 shuffles of 8,192 rows, as Brax's PPO makes them with Playground's
    defaults for locomotion.

    On gfx1201, JAX 0.11.0 is reported to sort one row of 4,608 to 16,384 elements wrongly, from one
    input in eight to every input. This stage has not been shown to trigger that.
    """
    for shape in SORT_SHAPES:
        _check_sorts(check, shape)
    for rows, length in TOP_K_SHAPES:
        _check_top_k(check, rows, length)
    use_partitionable_threefry()
    for length in PERMUTATION_LENGTHS:
        _check_permutation(check, length)
    _check_training_shuffle(check)


def _check_sorts(check: Check, shape: tuple[int, ...]) -> None:
    def keys(seed: int) -> tuple[Any, Any]:
        """Return distinct f32 keys, and i32 keys with ties, whose order `argsort` must keep."""
        count = int(np.prod(shape))
        distinct = shuffled(1, count, seed).reshape(shape) - count // 2
        return distinct.astype(np.float32), distinct // 4

    compiled = check.compile(lambda x, tied: (jnp.sort(x), jnp.argsort(tied)), *keys(0))
    size = " x ".join(map(str, shape))
    for seed in range(SORT_CALLS):
        x, tied = keys(seed)
        values, order = check.call(compiled, x, tied)
        check.equal(f"sort of {size}", values, np.sort(x))
        check.equal(f"argsort of {size}", order, np.argsort(tied, kind="stable"))


def _check_top_k(check: Check, rows: int, length: int) -> None:
    x = shuffled(rows, length).astype(np.float32)
    want = np.argsort(-x)[:, :8]
    for top, where in check.runs(lambda x: jax.lax.top_k(x, 8), x):
        check.equal(f"top_k of {rows} x {length}", top, np.take_along_axis(x, want, axis=1))
        check.equal(f"top_k indices of {rows} x {length}", where, want)


def _check_permutation(check: Check, length: int) -> None:
    keys = [np.array([length, seed], np.uint32) for seed in range(SORT_CALLS)]
    compiled = check.compile(lambda key: jax.random.permutation(threefry_key(key), length), keys[0])
    for key in keys:
        want = threefry_permutation(key, length)
        check.equal(f"permutation of {length}", check.call(compiled, key), want)


def _check_training_shuffle(check: Check) -> None:
    """Under `scan`, permute the rows of several arrays by one key, and cut them into batches."""
    rows = MINIBATCHES * BATCH_SIZE
    unrolls = {"rewards": shuffled(1, 2 * rows).reshape(rows, 2), "observations": whole(rows, 2, 3)}

    def in_batches(array: Any) -> Any:
        return array.reshape(MINIBATCHES, BATCH_SIZE, *array.shape[1:])

    def shuffle(keys: Any, unrolls: Any) -> Any:
        def once(data: Any) -> Any:
            key = threefry_key(data)
            return jax.tree.map(lambda x: in_batches(jax.random.permutation(key, x)), unrolls)

        return jax.lax.map(once, keys)

    all_keys = np.arange(SORT_CALLS * SHUFFLES_A_CALL * 2, dtype=np.uint32)
    all_keys = all_keys.reshape(SORT_CALLS, SHUFFLES_A_CALL, 2)
    compiled = check.compile(shuffle, all_keys[0], unrolls)
    for keys in all_keys:
        got = check.call(compiled, keys, unrolls)
        orders = [threefry_permutation(key, rows) for key in keys]
        for name, array in unrolls.items():
            want = [in_batches(array[order]) for order in orders]
            check.equal(f"training's shuffle of {rows} {name}", got[name], want)


@stage("Math")
def random(check: Check) -> None:
    """Random bits, uniforms and normals, against Threefry written in NumPy."""

    def draw(data: Any) -> Any:
        key = threefry_key(data)
        return (
            jax.random.bits(key, (10_000,), np.uint32),
            jax.random.uniform(key, (10_000,), np.float32),
            jax.random.normal(key, (10_000,), np.float32),
        )

    use_partitionable_threefry()
    key = np.array([2026, 1151], np.uint32)
    want = threefry_bits(key, 10_000)
    fractions = (want >> 9) / 2**23
    z = 2**0.5 * erf_inv(2 * fractions + 2**-24 - 1)
    for bits, uniforms, normals in check.runs(draw, key):
        check.equal("bits", bits, want)
        check.equal("uniform", uniforms, fractions)
        # In the tails, the inverse distribution function magnifies each rounding by this much.
        check.close("normal", normals, z, 2 * rounding(np.float32) * np.exp(z**2 / 2))
