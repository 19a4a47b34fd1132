"""The device, and the smallest programs: a matrix product, scatters and a cross product."""

from typing import Any

from .check import Check, rounding
from .libs import jax, jnp, np
from .reference import indices, normal, product, shuffled, whole
from .registry import LOAD, Role, stage


@stage(Role(LOAD, basic=True), needs=(), can_compile=False)
def devices(check: Check) -> None:
    """JAX's default devices are the intended ones, and an array survives a round trip to each."""
    found = check.devices()
    memory = found[0].memory_stats() if found[0].platform == "gpu" else None
    check.details.update(
        devices=[device.device_kind for device in found],
        runtime=" ".join(found[0].client.platform_version.split()),
        memory_limit=(memory or {}).get("bytes_limit"),
    )
    values = whole(1024)
    check.phase("running")
    for device in found:
        check.equal(f"a copy on {device}", check.fetch(jax.device_put(values, device)), values)


@stage(Role("Math", basic=True))
def matmul(check: Check) -> None:
    """`sin(x) @ x.T` on 512 x 512 f32."""
    x = normal(512, 512)
    want, magnitude = product(np.sin(x.astype(np.float64)), x.T)
    for got in check.runs(lambda x: jnp.sin(x) @ x.T, x):
        check.close("sin(x) @ x.T", got, want, rounding(np.float32, 512) * magnitude)


@stage("Scatter")
def scatter_set(check: Check) -> None:
    """Set every third element of a vector."""
    x, where, values = whole(3000), np.arange(0, 3000, 3, np.int32), whole(1000, seed=1)
    want = x.copy()
    want[where] = values
    for got in check.runs(lambda x, i, v: x.at[i].set(v), x, where, values):
        check.equal("x.at[i].set(v)", got, want)


@stage("Scatter")
def scatter_add(check: Check) -> None:
    """Add into a vector at indices that repeat."""
    x, where, values = whole(256), indices(256, 8192), whole(8192, seed=1)
    for got in check.runs(lambda x, i, v: x.at[i].add(v), x, where, values):
        check.equal("x.at[i].add(v)", got, x + np.bincount(where, values, minlength=256))


@stage("Scatter")
def scatter_2d(check: Check) -> None:
    """Set a slice of chosen rows of a matrix."""
    x, rows, values = whole(128, 96), shuffled(1, 128)[0, :40], whole(40, 50, seed=1)
    want = x.copy()
    want[rows, 7:57] = values
    for got in check.runs(lambda x, i, v: x.at[i, 7:57].set(v), x, rows, values):
        check.equal("x.at[i, 7:57].set(v)", got, want)


@stage("Scatter")
def scatter_vmap(check: Check) -> None:
    """Set elements under `vmap`, at other indices in each batch."""
    x, where, values = whole(64, 200), shuffled(64, 200)[:, :50], whole(64, 50, seed=1)
    want = x.copy()
    np.put_along_axis(want, where, values, axis=1)
    for got in check.runs(jax.vmap(lambda x, i, v: x.at[i].set(v)), x, where, values):
        check.equal("vmap(x.at[i].set(v))", got, want)


@stage("Scatter")
def scatter_oob(check: Check) -> None:
    """Set with `mode="drop"`, where indices up to 2^30 lie out of bounds."""
    beyond = np.array([1024, 1025, *(2**power for power in range(11, 31))], np.int32)
    where = np.concatenate([shuffled(1, 1024)[0, :100], beyond])
    x, values = whole(1024), whole(len(where), seed=1)
    want = x.copy()
    want[where[:100]] = values[:100]
    for got in check.runs(lambda x, i, v: x.at[i].set(v, mode="drop"), x, where, values):
        check.equal('x.at[i].set(v, mode="drop")', got, want)


@stage("Scatter")
def scatter_concat(check: Check) -> None:
    """A concatenate fused into a scatter. It is not known to trigger any defect."""

    def fused(a: Any, b: Any, i: Any) -> Any:
        joined = jnp.concatenate([2 * a, b[::-1] + 1, a[:3] - b[:3]])
        return jnp.concatenate([jnp.zeros(150, a.dtype).at[i].set(joined), b])

    a, b, where = whole(16, 49), whole(16, 20, seed=1), shuffled(16, 150)[:, :72]
    want = np.zeros((16, 150))
    np.put_along_axis(want, where, np.hstack([2 * a, b[:, ::-1] + 1, a[:, :3] - b[:, :3]]), axis=1)
    for got in check.runs(jax.vmap(fused), a, b, where):
        check.equal("a scatter of a concatenation", got, np.hstack([want, b]))


@stage("Math")
def cross_concat(check: Check) -> None:
    """A cross product fused into a concatenate, which JAX 0.9 miscompiles for AMD's GPUs: the
    defect behind its MJX fault.

    The size matters: 16 rows trigger it, and 1 or 64 do not.
    """
    a, b, c = whole(3, 16, 3)
    for got in check.runs(lambda a, b, c: jnp.concatenate([c, jnp.cross(a, b)], 1), a, b, c):
        check.equal("concatenate([c, cross(a, b)])", got, np.hstack([c, np.cross(a, b)]))
