"""What only some people use, and not every device has: f64, and kernels written in Pallas."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from .check import Check, NotOffered, architecture, rounding
from .libs import jax, jnp, np, pallas_api
from .reference import indices, product, whole
from .registry import EXTRAS, stage

F64_FUNCTIONS = ("reciprocal", "sqrt", "exp", "log", "sin")
BLOCK = 64
TRITON = "jax.experimental.pallas.triton"


@stage(EXTRAS, suite="full")
def f64(check: Check) -> None:
    """A product, sums, a scatter and five elementary functions in f64. Skipped on Apple's GPUs."""
    x = np.random.default_rng(0).uniform(0.5, 3, (128, 128))
    where = indices(1000, *x.shape)

    def compute(x: Any, where: Any) -> Any:
        return {
            "x @ x": x @ x,
            "row sums": x.sum(1),
            "scattered sums": jnp.zeros(1000).at[where].add(x),
            **{name: getattr(jnp, name)(x) for name in F64_FUNCTIONS},
        }

    want = {
        "x @ x": product(x, x)[0],
        "row sums": x.sum(1),
        "scattered sums": np.bincount(where.ravel(), x.ravel(), 1000),
        **{name: getattr(np, name)(x) for name in F64_FUNCTIONS},
    }
    # No terms cancel, as all are positive. NumPy rounds as much as the device does.
    relative = 2 * rounding(np.float64, 128)
    with check.in_f64():
        for got in check.runs(compute, x, where):
            for name, values in want.items():
                check.close(name, got[name], values, relative * np.abs(values))


@stage(EXTRAS, suite="full")
def pallas(check: Check) -> None:
    """A Pallas kernel over a grid of blocks, never interpreted. Skipped where JAX has no
    compiler for it, as on the CPU."""
    check_kernel = _choose_back_end(check)
    try:
        with check.naming_the_gpu():
            check_kernel(check)
    except RuntimeError as error:
        # JAX 0.11.0 and 0.11.1 serve a list of NVIDIA's models, which has one GeForce.
        if check.platform == "cuda" and "No supported GPU devices found" in str(error):
            raise NotOffered(f"Pallas does not know this GPU in JAX {jax.__version__}") from error
        raise


def _choose_back_end(check: Check) -> Callable[[Check], None]:
    """Take Triton where JAX has it, as it serves the most GPUs. The limits are JAX's own tests'."""
    if check.platform not in ("rocm", "cuda"):
        raise NotOffered(f"JAX has no Pallas compiler for {check.platform}")
    has_triton = find_spec(TRITON) is not None
    if check.platform == "rocm" and not has_triton:
        raise NotOffered(f"JAX {jax.__version__} has no Pallas compiler for AMD's GPUs")
    least = 8 if has_triton else 9
    if check.platform == "cuda" and float(architecture(check.devices()[0])) < least:
        raise NotOffered(f"Pallas needs compute capability {least}.0 in JAX {jax.__version__}")
    check.details["compiler"] = "Triton" if has_triton else "Mosaic GPU"
    return _check_triton if has_triton else _check_mosaic


def _check_triton(check: Check) -> None:
    a = whole(4 * BLOCK, BLOCK, most=7).astype(np.float16)
    b = whole(BLOCK, 2 * BLOCK, seed=1, most=7).astype(np.float16)

    def kernel(a: Any, b: Any, out: Any) -> None:
        block = jnp.dot(a[...], b[...], preferred_element_type=np.float32)
        out[...] = block - block.max(axis=1, keepdims=True)

    # Without Triton's settings, some releases choose Mosaic GPU. Old ones name them otherwise.
    triton = import_module(TRITON)
    settings = getattr(triton, "CompilerParams", None) or triton.TritonCompilerParams
    multiply = pallas_api.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct((4 * BLOCK, 2 * BLOCK), np.float32),
        grid=(4, 2),
        in_specs=[
            pallas_api.BlockSpec((BLOCK, BLOCK), lambda row, column: (row, 0)),
            pallas_api.BlockSpec((BLOCK, BLOCK), lambda row, column: (0, column)),
        ],
        out_specs=pallas_api.BlockSpec((BLOCK, BLOCK), lambda row, column: (row, column)),
        compiler_params=settings(),
    )
    blocks = product(a, b)[0].reshape(-1, BLOCK)
    want = (blocks - blocks.max(axis=1, keepdims=True)).reshape(4 * BLOCK, -1)
    for got in check.runs(multiply, a, b, precision=None):
        check.equal("each block's product, less its rows' maxima", got, want)


def _check_mosaic(check: Check) -> None:
    x, y = whole(2, 8 * 256)

    def kernel(x: Any, y: Any, out: Any) -> None:
        block = pallas_api.ds(jax.lax.axis_index("block") * 256, 256)
        out[block] = x[block] * y[block] + x[block]

    multiply_add = import_module("jax.experimental.pallas.mosaic_gpu").kernel(
        kernel, out_type=jax.ShapeDtypeStruct(x.shape, x.dtype), grid=(8,), grid_names=("block",)
    )
    for got in check.runs(multiply_add, x, y, precision=None):
        check.equal("x * y + x", got, x * y + x)
