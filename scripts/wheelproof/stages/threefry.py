"""JAX's random generator written in NumPy, and the settings under which the two agree."""

from typing import Any

from .libs import jax, np


def threefry_key(data: Any) -> Any:
    """Return JAX's key for two words, whichever generator is the default."""
    return jax.random.wrap_key_data(data, impl="threefry2x32")


def use_partitionable_threefry() -> None:
    """Have JAX number its counters as the reference does, which old releases do only if asked."""
    if not getattr(jax.config, "jax_threefry_partitionable", True):
        jax.config.update("jax_threefry_partitionable", True)


def _threefry(key: Any, count: int) -> tuple[Any, Any]:
    """Return both words of Threefry-2x32 with 20 rounds (Salmon et al., 2011) for each counter."""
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
    return a, b


def threefry_bits(key: Any, count: int) -> Any:
    """Return what `jax.random.bits` gives."""
    a, b = _threefry(key, count)
    return a ^ b


def threefry_permutation(key: Any, length: int) -> Any:
    """Return what `jax.random.permutation` gives: it sorts by fresh random bits, in as many
    rounds as make a tie in all of them unlikely."""
    rounds = int(np.ceil(3 * np.log(length) / np.log(2**32 - 1)))
    order = np.arange(length)
    for _ in range(rounds):
        key, subkey = np.stack(_threefry(key, 2), axis=1)
        order = order[np.argsort(threefry_bits(subkey, length), kind="stable")]
    return order
