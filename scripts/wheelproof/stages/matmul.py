"""Matrix products in the shapes and types that take other kernels than the basic one."""

from typing import Any

from .check import Check, rounding
from .inputs import normal
from .libs import jnp, np
from .reference import product
from .registry import stage


def _check_product(
    check: Check, rows: int, inner: int, columns: int, dtype: Any, calls: int = 3
) -> None:
    a, b = normal(rows, inner).astype(dtype), normal(inner, columns, seed=1).astype(dtype)
    want, magnitude = product(a, b)
    # Half types are summed in f32, but a kernel may round partial sums, which are about this size.
    partial_sums = np.abs(want) + inner**0.5
    tolerance = rounding(np.float32, inner) * magnitude + 4 * _eps(dtype) * partial_sums
    for got in check.runs(jnp.matmul, a, b, calls=calls):
        check.close("a @ b", got, want, tolerance)


def _eps(dtype: Any) -> float:
    return float(jnp.finfo(dtype).eps)


@stage("Math")
def matmul_tall(check: Check) -> None:
    """An f32 product with more than 2^19 rows."""
    _check_product(check, 2**19 + 1000, 16, 16, np.float32)


@stage("Math")
def matmul_bf16(check: Check) -> None:
    """A 512 x 512 product in bf16."""
    _check_product(check, 512, 512, 512, jnp.bfloat16)


@stage("Math")
def matmul_f16(check: Check) -> None:
    """A 512 x 512 product in f16."""
    _check_product(check, 512, 512, 512, np.float16)


@stage("Math", suite="full")
def matmul_large(check: Check) -> None:
    """A 4096 x 4096 product in f32."""
    _check_product(check, 4096, 4096, 4096, np.float32, calls=1)
