"""NumPy for the operations that it lacks. A program's text gets a copy of those that it calls."""

from typing import Any

from wheelproof.stages.libs import np


def lowest(dtype: Any) -> Any:
    """Return the value that no maximum is below."""
    return np.array(np.iinfo(dtype).min if dtype == np.int32 else -np.inf, dtype)


def padded(x: Any, fill: Any, widths: Any) -> Any:
    """Put `fill` before, after and between the elements of each axis. Negative widths crop."""
    for axis, (low, high, between) in enumerate(widths):
        if low or high or between:
            x = np.moveaxis(x, axis, 0)
            places = low + np.arange(len(x)) * (between + 1)
            out = np.full((places[-1] + 1 + high, *x.shape[1:]), fill, x.dtype)
            inside = (places >= 0) & (places < len(out))
            out[places[inside]] = x[inside]
            x = np.moveaxis(out, 0, axis)
    return x


def clamped(x: Any, start: Any, length: Any, axis: Any) -> Any:
    """Return the index of a slice, moved back as far as it needs to fit."""
    start = min(int(start), x.shape[axis] - length)
    return (slice(None),) * axis + (slice(start, start + length),)


def updated(x: Any, update: Any, start: Any, axis: Any) -> Any:
    """Return a copy with one slice overwritten."""
    out = x.astype(np.result_type(x, update))
    out[clamped(x, start, update.shape[axis], axis)] = update
    return out


def scattered(function: Any, base: Any, index: Any, x: Any) -> Any:
    """Return a copy into which `function` has combined `x`, at an index that may repeat."""
    out = base.astype(np.result_type(base, x))
    function.at(out, index, x)
    return out


def taps(
    x: Any, fill: Any, sizes: Any, strides: Any, padding: Any, base_dilation: Any, dilation: Any
) -> Any:
    """Return, for each element of a window, what it meets as the window slides."""
    x = padded(x, fill, [(*padding[n], base_dilation[n] - 1) for n in range(x.ndim)])
    spare = np.array(x.shape) - (np.array(sizes) - 1) * dilation
    starts = [np.array(offset) * dilation for offset in np.ndindex(*sizes)]
    return [x[tuple(map(slice, start, start + spare, strides))] for start in starts]


def convolved(
    x: Any, kernel: Any, strides: Any, padding: Any, base_dilation: Any, dilation: Any, groups: Any
) -> Any:
    """Convolve an array whose first axis is the batch, and whose last holds the features."""
    *sizes, _, outputs = kernel.shape
    group_of_output = np.arange(outputs) // (outputs // groups)
    kernel = np.concatenate([kernel * (group_of_output == n) for n in range(groups)], -2)
    sliding = (1, *strides, 1), [(0, 0), *padding, (0, 0)], (1, *base_dilation, 1)
    met = taps(x, 0, (1, *sizes, 1), *sliding, (1, *dilation, 1))
    return sum(met[n] @ kernel[offset] for n, offset in enumerate(np.ndindex(*sizes)))
