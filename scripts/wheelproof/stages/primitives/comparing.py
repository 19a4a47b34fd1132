"""Compare a case's results on the device with the CPU's, and ask NumPy where they differ."""

import math
import re
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np

from .families import family_of
from .interpreter import evaluate, is_inexact, widened
from .invariants import INVARIANTS
from .tally import CaseEnding, Result

_EXACT = re.compile(
    "(scatter|reduce|reduce_window)_(min|max)|scatter|cum(min|max)|sort|(approx_)?top_k|min|max"
    "|neg|ceil|floor|round|clamp|nextafter|real|imag|conj|complex|bitcast_convert_type"
)
_SERIES = re.compile(r"igammac?|regularized_incomplete_beta|[dl]i?gamma|bessel_.*|erf_inv")
_MAY_BE_NAN = re.compile("out_of_bounds|inf_nan")
_PRODUCTS = ("dot_general", "conv_general_dilated")
_TF32_EPS = 2.0**-10
_MARGIN = 4
"""A value is proven wrong only if it is this many tolerances from NumPy's."""
_NUDGES = 4


@dataclass(frozen=True)
class _Tolerance:
    relative: float
    """Zero if results are exact."""
    term: float | None = None
    """For sums, the size of the largest term, since one that cancels is only that precise."""
    may_flush: bool = True
    """A device may make zeros of subnormal numbers."""

    def around(self, want: Any) -> Any:
        sizes = np.where(np.isfinite(want), np.abs(want), 0)
        if self.term is not None:
            return self.relative * max(sizes.max(initial=0), self.term)
        # Near its zeros, a function is only as precise as its usual values.
        return self.relative * (sizes + (min(np.median(sizes), 1) if sizes.size else 0))


def compare(
    case: Any, arguments: list[Any], results: list[Any], cpu_results: list[Any], may_use_tf32: bool
) -> Result:
    tolerance = _tolerance(case, [*arguments, *cpu_results], arguments, may_use_tf32)
    dtypes = [np.asarray(each).dtype for each in cpu_results]
    got, cpu, want = [widened(x) for x in results], [widened(x) for x in cpu_results], None
    if invariants := INVARIANTS.get(case.group_name):
        wide = [widened(each) for each in arguments]
        got, want = zip(*invariants(case.params, wide, got), strict=True)  # type: ignore[assignment]
        cpu = [value for value, _ in invariants(case.params, wide, cpu)]
        dtypes = dtypes[:1] * len(cpu)
    with np.errstate(all="ignore"):
        differing = [
            ~_is_near(ours, theirs, tolerance.around(theirs), dtype, tolerance.may_flush)
            for ours, theirs, dtype in zip(got, cpu, dtypes, strict=True)
        ]
        if not any(mask.any() for mask in differing):
            return Result(CaseEnding.AGREED)
        if reason := _why_it_may_differ(case):
            if _has_new_nan(got, cpu) and not _MAY_BE_NAN.search(case.name):
                return Result(CaseEnding.UNSETTLED, f"only the device gives NaN, though {reason}")
            return Result(CaseEnding.MAY_DIFFER, reason)
        try:
            references = _references(case, arguments, tolerance, want)
        except NotImplementedError as error:
            index = next(index for index, mask in enumerate(differing) if mask.any())
            difference = _describe(differing[index], device=got[index], CPU=cpu[index])
            return Result(CaseEnding.UNSETTLED, f"{difference}; either may be wrong, and {error}")
        settled = [
            _settle(*each, may_flush=tolerance.may_flush)
            for each in zip(differing, got, cpu, references, dtypes, strict=True)
            if each[0].any()
        ]
    return min(settled, key=lambda result: list(CaseEnding).index(result.ending))


def _tolerance(case: Any, arrays: list[Any], arguments: list[Any], tf32: bool) -> _Tolerance:
    """Allow what vendors and JAX's tests publish for GPUs, in the least precise type involved."""
    group, family = case.group_name, family_of(case.group_name)
    types = [each.dtype for each in map(np.asarray, arrays) if is_inexact(each.dtype)]
    if not types or family == "indexing" or _EXACT.fullmatch(group):
        return _Tolerance(0, may_flush=group != "bitcast_convert_type")
    eps = max(float(jnp.finfo(dtype).eps) for dtype in types)
    is_single = eps == np.finfo(np.float32).eps
    if tf32 and is_single and group in _PRODUCTS and "HIGHEST" not in case.name:
        eps = _TF32_EPS
    iterates = _SERIES.fullmatch(group) or (family == "linalg" and group not in _PRODUCTS)
    relative = eps * (4 if eps >= _TF32_EPS else 1024 if iterates else 128)
    if group == "igammac":  # XLA may compute it as one minus igamma.
        return _Tolerance(relative, term=1)
    if family == "elementwise":
        return _Tolerance(relative)
    if group.endswith(("prod", "mul")):  # Nothing cancels, but each factor adds a rounding.
        return _Tolerance(2 * relative)
    if group in INVARIANTS:
        return _Tolerance(relative, term=0)
    largest = [float(np.abs(widened(each)).max(initial=0)) for each in arguments]
    term = math.prod(largest) if group in _PRODUCTS else max(largest, default=0)
    return _Tolerance(relative, term)


def _is_near(got: Any, want: Any, tolerance: Any, dtype: Any, may_flush: bool) -> Any:
    if not is_inexact(want.dtype) or not is_inexact(dtype):
        return np.asarray(got == want)
    limits = jnp.finfo(dtype)
    if np.iscomplexobj(want):  # C and XLA leave open which part of an infinity is NaN.
        alike = ~np.isfinite(got) & ~np.isfinite(want)
    else:
        alike = (got == want) | (np.isnan(got) & np.isnan(want))
        if np.any(tolerance):  # One more rounding may overflow.
            got, want = (np.clip(x, float(limits.min), float(limits.max)) for x in (got, want))
    flushed = float(limits.tiny) if may_flush else 0
    return np.asarray(alike | (np.abs(got - want) <= tolerance + flushed))


def _has_new_nan(got: Any, cpu: Any) -> bool:
    pairs = zip(got, cpu, strict=True)
    return any((np.isnan(ours) & np.isfinite(theirs)).any() for ours, theirs in pairs)


def _why_it_may_differ(case: Any) -> str | None:
    group, params = case.group_name, case.params
    if group in ("rng_bit_generator", "rng_uniform"):
        return "each back end may have its own generator"
    if group in ("random_gamma", "random_categorical"):
        return "one rounding can change which sample is drawn"
    if group == "fft" and params["fft_type"].name == "IRFFT":
        return "its input is not the transform of real numbers"
    if "out_of_bounds" in case.name and "PROMISE_IN_BOUNDS" in case.name:
        return "it breaks its promise that the indices are in bounds"
    if group == "select_and_gather_add" and np.dtype(case.dtype).itemsize == 8:
        return "on a GPU, JAX packs two values into 64 bits and warns of the lost digits"
    if group in ("min", "max") and "inf_nan_complex" in case.name:
        return "complex NaNs have no order"
    identity = {"reduce_window_add": 0, "reduce_window_mul": 1}.get(group)
    if (identity is not None and params["init_value"] != identity) or "gen_add" in case.name:
        return "XLA may apply the initial value any number of times"
    return None


def _references(
    case: Any, arguments: list[Any], tolerance: _Tolerance, known: Any
) -> list[tuple[Any, Any]]:
    """Return NumPy's results, each with how far from it a sound device may be.

    That includes how far the result moves with the last digits of the arguments, so that an
    ill-conditioned case raises no alarm. Raises NotImplementedError.
    """
    wanted = known or evaluate(case.dyn_fun, arguments, arguments)
    moved = [np.zeros(np.shape(want)) for want in wanted]
    random = np.random.RandomState(0)
    for _ in range(_NUDGES if tolerance.relative and not known else 0):
        nudged = evaluate(case.dyn_fun, arguments, [_nudged(each, random) for each in arguments])
        for index, want in enumerate(wanted):
            if is_inexact(want.dtype):
                moved[index] = np.fmax(moved[index], np.abs(nudged[index] - want))
    return [(want, tolerance.around(want) + by) for want, by in zip(wanted, moved, strict=True)]


def _nudged(array: Any, random: Any) -> Any:
    if not is_inexact(array.dtype):
        return array
    steps = random.choice([-2.0, 2.0], array.shape)
    return widened(array) * (1 + steps * float(jnp.finfo(array.dtype).eps))


def _settle(
    differing: Any, got: Any, cpu: Any, reference: tuple[Any, Any], dtype: Any, may_flush: bool
) -> Result:
    """A mistake in the reference proves nothing wrong, since the CPU has to agree with it."""
    want, allowed = reference
    values = {"device": got, "CPU": cpu, "NumPy": want}
    doubtful = differing & ~_is_near(got, want, allowed, dtype, may_flush)
    far = ~_is_near(got, want, _MARGIN * allowed, dtype, may_flush)
    if (wrong := doubtful & far & _is_near(cpu, want, allowed, dtype, may_flush)).any():
        return Result(CaseEnding.WRONG, _describe(wrong, **values))
    if doubtful.any():
        return Result(CaseEnding.UNSETTLED, f"{_describe(doubtful, **values)}; either may be wrong")
    return Result(CaseEnding.CPU_IS_OFF, _describe(differing, **values))


def _describe(mask: Any, **arrays: Any) -> str:
    at = np.unravel_index(mask.argmax(), mask.shape)
    values = ", ".join(f"{source} {np.asarray(array)[at]}" for source, array in arrays.items())
    return f"{mask.sum()} of {mask.size} elements differ; at {[int(i) for i in at]}: {values}"
