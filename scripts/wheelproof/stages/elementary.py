"""The functions of one and two numbers, over the whole range of f32, f16 and bf16.

docs/measurements.md compares the limits with the accuracy that the vendors, XLA and JAX publish.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .check import Check
from .libs import jax, jnp, np
from .reference import erf, erf_inv, erfc, indices, logistic, normal, shuffled
from .registry import stage

HALF_ULPS = 4
"""The most that any function may be off in f16 and bf16."""


class Elementary(NamedTuple):
    """A function, and what a healthy device must make of it."""

    on_device: Callable[..., Any]
    reference: Callable[..., Any]
    ulps: int = 16
    """The error allowed in f32, as a multiple of `eps * |result|`, which is one or two ULPs."""
    operands: int = 1
    where: Callable[..., Any] | None = None
    """Selects the arguments to try, if healthy devices disagree on some."""


class ElementaryCase(NamedTuple):
    """A function's arguments in one type, with the results that they must give."""

    arguments: list[Any]
    want: Any
    tolerance: Any


@stage("Math")
def elementwise(check: Check) -> None:
    """The functions of one and two numbers in f32, f16 and bf16, to the ends of their domains.
    Those of one number get every normal 16-bit value, both zeros, the infinities and NaN."""
    functions = _elementary_functions()

    def apply_all(arguments: Any) -> Any:
        return {name: functions[name].on_device(*arguments[name]) for name in functions}

    for dtype in (np.float32, np.float16, jnp.bfloat16):
        cases = _elementary_cases(dtype)
        for got in check.runs(apply_all, {name: case.arguments for name, case in cases.items()}):
            for name, case in cases.items():
                _check_elementary(check, f"{np.dtype(dtype).name} {name}", got[name], case)


def _elementary_functions() -> dict[str, Elementary]:
    def like_numpy(names: str, **options: Any) -> dict[str, Elementary]:
        return {
            name: Elementary(getattr(jnp, name), getattr(np, name), **options)
            for name in names.split()
        }

    def ordinary(x: Any, y: Any) -> Any:
        return np.isfinite(x) & np.isfinite(y) & (x != 0) & (y != 0)

    def invertible(*arguments: Any) -> Any:
        # A GPU may multiply by the divisor's reciprocal, and flush that if it is subnormal.
        return ~np.isfinite(arguments[-1]) | (np.abs(arguments[-1]) < 2.0**126)

    return {
        **like_numpy("negative abs sign floor ceil rint", ulps=0),
        **like_numpy("sqrt exp expm1 log log2 log10 log1p"),
        **like_numpy("sin cos tan arcsin arccos arctan tanh arcsinh arccosh arctanh"),
        **like_numpy("reciprocal", where=invertible),
        # XLA may round an exponent inside these, which magnifies the error.
        **like_numpy("cbrt sinh cosh", ulps=64),
        "erfc": Elementary(jax.lax.erfc, erfc, ulps=128),
        "erf": Elementary(jax.lax.erf, erf),
        "erf_inv": Elementary(jax.lax.erf_inv, erf_inv, ulps=128, where=lambda x: np.abs(x) <= 1),
        "logistic": Elementary(jax.lax.logistic, logistic),
        # XLA's own tests let a GPU get this function's special values wrong.
        "rsqrt": Elementary(
            jax.lax.rsqrt, lambda x: x**-0.5, where=lambda x: (x > 0) & (x < np.inf)
        ),
        **like_numpy("add subtract multiply", ulps=2, operands=2),
        **like_numpy("maximum minimum", ulps=0, operands=2, where=ordinary),
        **like_numpy("divide", operands=2, where=invertible),
        **like_numpy("fmod arctan2", operands=2, where=ordinary),
        **like_numpy("power", ulps=32, operands=2, where=ordinary),
    }


def _elementary_arguments(dtype: Any) -> dict[int, list[Any]]:
    info = jnp.finfo(dtype)
    eps = float(info.eps)
    ends = np.array([0, float(info.tiny), 0.5, 1 - eps / 2, 1, 1 + eps, 2, float(info.max), np.inf])
    ends = np.concatenate([ends, -ends, [np.nan]]).astype(dtype)
    if info.bits == 16:
        every = np.arange(2**16, dtype=np.uint16).view(dtype)
    else:
        low_bits = indices(2**16, 2**16).astype(np.uint32)
        every = (np.arange(2**16, dtype=np.uint32) << 16 | low_bits).view(dtype)
    every = every[~np.isnan(every.astype(np.float32))]
    # Most pairs of arbitrary values differ vastly in size, so pairs of like size are added.
    arbitrary = every[shuffled(2, len(every))[:, :16_384]]
    alike = (4 * normal(2, 16_384)).astype(dtype)
    pairs_of_ends = np.stack([np.repeat(ends, len(ends)), np.tile(ends, len(ends))])
    return {
        1: [np.concatenate([ends, every])],
        2: list(np.hstack([pairs_of_ends, arbitrary, alike])),
    }


def _elementary_cases(dtype: Any) -> dict[str, ElementaryCase]:
    with np.errstate(all="ignore"):
        arguments = _elementary_arguments(dtype)
        return {
            name: _elementary_case(function, arguments[function.operands], jnp.finfo(dtype))
            for name, function in _elementary_functions().items()
        }


def _elementary_case(function: Elementary, arguments: list[Any], info: Any) -> ElementaryCase:
    """Keep the arguments on which healthy devices agree, and work out their results."""
    eps, tiny, largest = float(info.eps), float(info.tiny), float(info.max)
    ulps = function.ulps if info.bits == 32 else min(function.ulps, HALF_ULPS)
    wide = [argument.astype(np.float64) for argument in arguments]
    want = function.reference(*wide)

    # A result that is within its tolerance of the largest number may overflow or not.
    keep = ~(np.abs(np.abs(want) - largest) < ulps * eps * largest)
    for argument in wide:
        keep &= (argument == 0) | ~(np.abs(argument) < tiny)  # A device may flush a subnormal.
    if function.where:
        keep &= function.where(*wide)
    want = np.where(np.abs(want) > largest, want * np.inf, want)[keep]

    tolerance = ulps * eps * np.abs(want)
    if ulps:
        tolerance += 4 * tiny  # It may also flush a result, or half of one on the way there.
    tolerance[~np.isfinite(want)] = 0
    return ElementaryCase([argument[keep] for argument in arguments], want, tolerance)


def _check_elementary(check: Check, name: str, got: Any, case: ElementaryCase) -> None:
    """Compare, taking an expected infinity or NaN as right, and name the first wrong argument."""
    with np.errstate(invalid="ignore"):
        got = got.astype(np.float64)
        same = (got == case.want) | (np.isnan(got) & np.isnan(case.want))
        first_wrong = np.argmin(same | (np.abs(got - case.want) <= case.tolerance))
    at = ", ".join(f"{float(argument[first_wrong]):.9g}" for argument in case.arguments)
    check.close(
        f"{name}({at})", np.where(same, 0, got), np.where(same, 0, case.want), case.tolerance
    )
