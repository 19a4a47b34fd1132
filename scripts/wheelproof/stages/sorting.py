"""Sorts, at the sizes at which XLA changes its algorithm.

On a GPU, XLA sorts a row of up to 4,096 elements in one tile of shared memory, and merges the tiles
of a longer one with further kernels. Above 16,384 elements in all it calls CUB's or hipCUB's radix
sort; recent NVIDIA GPUs have limits of their own, from 4,096 to 32,768 for one row of 32-bit keys.
"""

from typing import Any

from .check import Check
from .inputs import shuffled
from .libs import jax, jnp, np
from .registry import stage
from .threefry import threefry_key, threefry_permutation, use_partitionable_threefry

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
PERMUTATION_LENGTHS = (1000, 4608, 8192, 16_384, 32_768)
SORT_CALLS = 4
"""Each has other values, as the reported defect spoils only some inputs."""


@stage("Math")
def sort(check: Check) -> None:
    """`sort`, `argsort`, `top_k` and `random.permutation`, on one row and several, of 33 to
    70,000 elements.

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
