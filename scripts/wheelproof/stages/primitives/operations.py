"""JAX's primitives in NumPy and SciPy, written from XLA's "Operation semantics".

A function's keyword-only arguments are the primitive's parameters of those names, or
`operand_dtype`, which is the first operand's type before it was widened. The interpreter gives each
result its shape.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

Operation = Callable[..., Any]


def _divide(x: Any, y: Any) -> Any:
    return (x - np.fmod(x, y)) // y if x.dtype.kind in "iu" else x / y


def _round(x: Any, *, rounding_method: Any) -> Any:
    return np.rint(x) if rounding_method else np.trunc(x + np.copysign(0.5, x))


def _convert(x: Any, *, new_dtype: Any) -> Any:
    return (x if new_dtype.kind in "bc" else x.real).astype(new_dtype)


def _as_kind(kind: str, x: Any) -> Any:
    return x.view(f"{kind}{x.dtype.itemsize}")


def _broadcast(x: Any, *, shape: Any, broadcast_dimensions: Any) -> Any:
    added = [axis for axis in range(len(shape)) if axis not in broadcast_dimensions]
    return np.broadcast_to(np.expand_dims(x, added), shape)


def _slice(x: Any, *, start_indices: Any, limit_indices: Any, strides: Any) -> Any:
    return x[tuple(map(slice, start_indices, limit_indices, strides or [1] * x.ndim))]


def _window(shape: Any, starts: Any, sizes: Any) -> tuple[slice, ...]:
    """The start moves so that the window fits."""
    fitted = [
        min(max(int(start), 0), length - size)
        for start, length, size in zip(starts, shape, sizes, strict=True)
    ]
    return tuple(slice(start, start + size) for start, size in zip(fitted, sizes, strict=True))


def _update_slice(x: Any, update: Any, *starts: Any) -> Any:
    x = x.copy()
    x[_window(x.shape, starts, update.shape)] = update
    return x


def _pad(x: Any, fill: Any, *, padding_config: Any) -> Any:
    for axis, (low, high, between) in enumerate(padding_config):
        x = np.moveaxis(x, axis, 0)
        places = low + (between + 1) * np.arange(len(x))
        length = low + high + len(x) + between * max(len(x) - 1, 0)
        padded = np.full((length, *x.shape[1:]), fill, x.dtype)
        is_inside = (places >= 0) & (places < length)
        padded[places[is_inside]] = x[is_inside]
        x = np.moveaxis(padded, 0, axis)
    return x


def _starts(rank: int, indices: Any, at: Any, axes: Any, batching: Any) -> list[int]:
    """Where the window of a gather or a scatter starts, for the index vector at `at`."""
    starts = dict(zip(axes, indices[at], strict=True)) | {ours: at[its] for ours, its in batching}
    return [int(starts.get(axis, 0)) for axis in range(rank)]


def _gather(
    x: Any, indices: Any, *, dimension_numbers: Any, slice_sizes: Any, mode: Any, fill_value: Any
) -> Any:
    numbers, batch = dimension_numbers, indices.shape[:-1]
    batching = list(
        zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True)
    )
    windows = np.empty((*batch, *slice_sizes), x.dtype)
    for at in np.ndindex(batch):
        starts = _starts(x.ndim, indices, at, numbers.start_index_map, batching)
        window = _window(x.shape, starts, slice_sizes)
        is_filled = mode.name == "FILL_OR_DROP" and starts != [part.start for part in window]
        windows[at] = fill_value if is_filled else x[window]
    dropped = (*numbers.collapsed_slice_dims, *numbers.operand_batching_dims)
    windows = windows.squeeze(tuple(len(batch) + axis for axis in dropped))
    return np.moveaxis(windows, range(len(batch), windows.ndim), numbers.offset_dims)


def _scatter(combine: Operation) -> Operation:
    def scatter(x: Any, indices: Any, updates: Any, *, dimension_numbers: Any, mode: Any) -> Any:
        x, numbers, batch = x.copy(), dimension_numbers, indices.shape[:-1]
        batching = list(
            zip(numbers.operand_batching_dims, numbers.scatter_indices_batching_dims, strict=True)
        )
        updates = np.moveaxis(updates, numbers.update_window_dims, range(len(batch), updates.ndim))
        added = (*numbers.inserted_window_dims, *numbers.operand_batching_dims)
        for at in np.ndindex(batch):
            update = np.expand_dims(updates[at], added)
            starts = _starts(x.ndim, indices, at, numbers.scatter_dims_to_operand_dims, batching)
            window = _window(x.shape, starts, update.shape)
            if mode.name == "CLIP" or starts == [part.start for part in window]:
                x[window] = combine(x[window], update)
        return x

    return scatter


def _reduction(combine: Any) -> Operation:
    return lambda x, *, axes: combine.reduce(x, tuple(axes))


def _top_k(x: Any, *, k: int) -> Any:
    """Of equal values, the first comes first."""
    order = np.argsort(-x if x.dtype.kind == "f" else ~x, kind="stable")[..., :k]
    return np.take_along_axis(x, order, -1), order


def _running(combine: Any) -> Operation:
    def running(x: Any, *, axis: int, reverse: bool) -> Any:
        flipped = axis if reverse else ()
        return np.flip(combine.accumulate(np.flip(x, flipped), axis), flipped)

    return running


def _windows(x: Any, fill: Any, sizes: Any, strides: Any, padding: Any, *dilations: Any) -> Any:
    """Return the axes of `x`, which place a window, and then those within the window."""
    of_x, of_window = dilations
    config = [(*edges, step - 1) for edges, step in zip(padding, of_x, strict=True)]
    x = _pad(x, fill, padding_config=config)
    spans = [(size - 1) * step + 1 for size, step in zip(sizes, of_window, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, spans)
    return windows[tuple(slice(None, None, step) for step in (*strides, *of_window))]


def _window_reduction(combine: Any, identity: Operation) -> Operation:
    def reduce(
        x: Any,
        *,
        window_dimensions: Any,
        window_strides: Any,
        padding: Any,
        base_dilation: Any,
        window_dilation: Any,
    ) -> Any:
        layout = window_dimensions, window_strides, padding, base_dilation, window_dilation
        return combine.reduce(_windows(x, identity(x), *layout), tuple(range(-x.ndim, 0)))

    return reduce


def _dot(x: Any, y: Any, *, dimension_numbers: Any) -> Any:
    (x_summed, y_summed), (x_batch, y_batch) = dimension_numbers
    shared = dict(zip([*y_summed, *y_batch], [*x_summed, *x_batch], strict=True))
    x_axes = list(range(x.ndim))
    y_axes = [shared.get(axis, x.ndim + axis) for axis in range(y.ndim)]
    free = [axis for axis in x_axes + y_axes if axis not in shared.values()]
    integers = all(each.dtype.kind in "iu" for each in (x, y))
    dtype = np.int64 if integers else np.result_type(x, y)
    return np.einsum(x.astype(dtype), x_axes, y.astype(dtype), y_axes, [*x_batch, *free])


def _convolve(
    x: Any,
    kernel: Any,
    *,
    window_strides: Any,
    padding: Any,
    lhs_dilation: Any,
    rhs_dilation: Any,
    dimension_numbers: Any,
    feature_group_count: int,
    batch_group_count: int,
) -> Any:
    x_order, kernel_order, result_order = dimension_numbers
    x, kernel = x.transpose(x_order), kernel.transpose(kernel_order)
    x = x.astype(np.result_type(x, np.int64))
    parts = np.split(x, batch_group_count)
    parts = [each for part in parts for each in np.split(part, feature_group_count, 1)]
    results = []
    for part, filters in zip(parts, np.split(kernel, len(parts)), strict=True):
        sizes, strides = (1, 1, *kernel.shape[2:]), (1, 1, *window_strides)
        dilations = (1, 1, *lhs_dilation), (1, 1, *rhs_dilation)
        windows = _windows(part, 0, sizes, strides, [(0, 0), (0, 0), *padding], *dilations)
        windows = windows.squeeze((x.ndim, x.ndim + 1))
        summed = [1, *range(x.ndim, windows.ndim)], range(1, kernel.ndim)
        results.append(np.moveaxis(np.tensordot(windows, filters, summed), -1, 1))
    return np.concatenate(results, 1).transpose(np.argsort(result_order))


def _fft(x: Any, *, fft_type: Any, fft_lengths: Any) -> Any:
    transform = getattr(np.fft, f"{fft_type.name.lower()}n")
    return transform(x, fft_lengths, range(-len(fft_lengths), 0))


def _triangular_solve(
    a: Any,
    b: Any,
    *,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    conjugate_a: bool,
    unit_diagonal: bool,
) -> Any:
    a = np.tril(a) if lower else np.triu(a)
    a = np.where(np.eye(a.shape[-1]) * unit_diagonal, 1, a.conj() if conjugate_a else a)
    inverse = np.linalg.inv(a.swapaxes(-1, -2) if transpose_a else a)
    return inverse @ b if left_side else b @ inverse


_SAME_NAME = (
    "abs add cbrt ceil conj cos cosh exp exp2 expm1 floor imag log log1p log2 real sin sinh sqrt "
    "tan tanh"
)
_INVERTED = "cos cosh sin sinh tan tan2 tanh"
OPERATIONS: dict[str, Operation] = {
    **{name: getattr(np, name) for name in _SAME_NAME.split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in _INVERTED.split()},
    "add_any": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": _divide,
    "rem": np.fmod,
    "neg": np.negative,
    "pow": np.power,
    "integer_pow": lambda x, *, y: x**y,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "sign": lambda x: np.where(x == 0, 0, x / np.abs(x)) if np.iscomplexobj(x) else np.sign(x),
    "round": _round,
    "is_finite": np.isfinite,
    "nextafter": lambda x, y, *, operand_dtype: np.nextafter(
        x.astype(operand_dtype), y.astype(operand_dtype)
    ),
    "complex": lambda real, imaginary: real + 1j * imaginary,
    "min": np.minimum,
    "max": np.maximum,
    "clamp": lambda low, x, high: np.minimum(np.maximum(x, low), high),
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shift_left": np.left_shift,
    "shift_right_logical": lambda x, by: _as_kind("u", x) >> _as_kind("u", by),
    "shift_right_arithmetic": lambda x, by: _as_kind("i", x) >> _as_kind("i", by),
    "population_count": lambda x: np.vectorize(int.bit_count)(_as_kind("u", x).astype(object)),
    "erf": special.erf,
    "erfc": special.erfc,
    "erf_inv": special.erfinv,
    "lgamma": special.gammaln,
    "digamma": special.digamma,
    "igamma": special.gammainc,
    "igammac": special.gammaincc,
    "bessel_i0e": special.i0e,
    "bessel_i1e": special.i1e,
    "regularized_incomplete_beta": special.betainc,
    "convert_element_type": _convert,
    "bitcast_convert_type": lambda x, *, operand_dtype, new_dtype: x.astype(operand_dtype).view(
        new_dtype
    ),
    "stop_gradient": np.asarray,
    "device_put": lambda *arrays: arrays,
    "iota": lambda *, shape, dimension: np.indices(shape)[dimension],
    "select_n": lambda which, *choices: np.choose(which.astype(int), choices),
    "broadcast_in_dim": _broadcast,
    "reshape": lambda x, *, dimensions: x.transpose(dimensions) if dimensions else x,
    "squeeze": np.asarray,
    "transpose": lambda x, *, permutation: x.transpose(permutation),
    "rev": lambda x, *, dimensions: np.flip(x, dimensions),
    "concatenate": lambda *arrays, dimension: np.concatenate(arrays, dimension),
    "unstack": lambda x, *, axis: list(np.moveaxis(x, axis, 0)),
    "pad": _pad,
    "slice": _slice,
    "dynamic_slice": lambda x, *starts, slice_sizes: x[_window(x.shape, starts, slice_sizes)],
    "dynamic_update_slice": _update_slice,
    "gather": _gather,
    "scatter": _scatter(lambda old, new: new),
    "scatter-add": _scatter(np.add),
    "scatter-mul": _scatter(np.multiply),
    "scatter-min": _scatter(np.minimum),
    "scatter-max": _scatter(np.maximum),
    "reduce_sum": _reduction(np.add),
    "reduce_prod": _reduction(np.multiply),
    "reduce_min": _reduction(np.minimum),
    "reduce_max": _reduction(np.maximum),
    "reduce_and": _reduction(np.bitwise_and),
    "reduce_or": _reduction(np.bitwise_or),
    "argmin": lambda x, *, axes: x.argmin(*axes),
    "argmax": lambda x, *, axes: x.argmax(*axes),
    "top_k": _top_k,
    "cumsum": _running(np.add),
    "cumprod": _running(np.multiply),
    "cummin": _running(np.minimum),
    "cummax": _running(np.maximum),
    "cumlogsumexp": _running(np.logaddexp),
    "reduce_window_sum": _window_reduction(np.add, lambda x: 0),
    "reduce_window_min": _window_reduction(np.minimum, np.max),
    "reduce_window_max": _window_reduction(np.maximum, np.min),
    "dot_general": _dot,
    "conv_general_dilated": _convolve,
    "fft": _fft,
    "triangular_solve": _triangular_solve,
}
