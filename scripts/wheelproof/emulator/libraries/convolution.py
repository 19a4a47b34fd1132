"""MIOpen's convolution and its two gradients, as one matrix product for each tap of the filter.

MIOpen lists sizes as batch, channels and space for data, and as outputs, inputs and space for
filters, whatever their order in memory. Like every such library, it does not flip the filter.
"""

import enum
import struct
from dataclasses import dataclass, replace
from typing import Annotated

import ml_dtypes  # noqa: F401  # It gives NumPy its bfloat16.
import numpy as np

from wheelproof.emulator.libraries import caller
from wheelproof.emulator.libraries.arrays import Array, Pointer, packed_steps
from wheelproof.emulator.libraries.caller import Unsupported
from wheelproof.emulator.libraries.signatures import (
    Arguments,
    Ints,
    Sizes,
    Word,
    describe,
    description_in,
    needs_no_workspace,
    query,
    work,
)

# Descriptors.


class ElementType(enum.IntEnum):
    FLOAT16 = 0
    FLOAT32 = 1
    INT32 = 2
    INT8 = 3
    BFLOAT16 = 5
    FLOAT64 = 6


class ConvolutionMode(enum.IntEnum):
    CONVOLUTION = 0


@dataclass(frozen=True)
class Tensor:
    dtype: str
    sizes: list[int]
    steps: list[int]
    address: int = 0

    def read(self) -> Array:
        return Pointer(self.address, self.dtype).read(*self.sizes, steps=self.steps)

    def write(self, values: Array) -> None:
        if self.dtype == "int8":  # Whole numbers wrap, as in MIOpen's naive_conv.
            values = values.astype(np.int64)
        Pointer(self.address, self.dtype).write(values, self.steps)


@dataclass(frozen=True)
class Window:
    padding: list[int]
    strides: list[int]
    dilations: list[int]
    groups: int = 1


def _sizes(arguments: Arguments) -> Pointer:
    return arguments.pointer("uint64")


@query("miopenSetTensorDescriptor")
@query("miopenSetTensorDescriptorV2", sizes=_sizes, steps=_sizes)
def set_tensor(descriptor: Word, type_: ElementType, rank: int, sizes: Ints, steps: Ints) -> None:
    shape = sizes.numbers(rank)
    layout = steps.numbers(rank) if steps.address else packed_steps(shape)
    describe(descriptor, Tensor(type_.name.lower(), shape, layout))


@query("miopenGetTensorDescriptor")
def get_tensor(descriptor: Word, type_: Ints, sizes: Ints, steps: Ints) -> None:
    tensor = description_in(descriptor)
    _tell((type_, ElementType[tensor.dtype.upper()]), (sizes, tensor.sizes), (steps, tensor.steps))


@query("miopenInitConvolutionNdDescriptor")
def set_window(
    descriptor: Word, rank: int, padding: Ints, strides: Ints, dilations: Ints, _: ConvolutionMode
) -> None:
    describe(
        descriptor, Window(padding.numbers(rank), strides.numbers(rank), dilations.numbers(rank))
    )


@query("miopenSetConvolutionGroupCount")
def set_groups(descriptor: Word, groups: int) -> None:
    describe(descriptor, replace(description_in(descriptor), groups=groups))


@query("miopenGetConvolutionNdDescriptor")
def get_window(
    descriptor: Word,
    room: int,
    rank: Ints,
    padding: Ints,
    strides: Ints,
    dilations: Ints,
    mode: Ints,
) -> None:
    window = description_in(descriptor)
    _tell((rank, len(window.padding)), (mode, ConvolutionMode.CONVOLUTION))
    _tell((padding, window.padding[:room]), (strides, window.strides[:room]))
    _tell((dilations, window.dilations[:room]))


def _tell(*answers: tuple[Pointer, object]) -> None:
    for pointer, value in answers:
        if pointer.address:
            pointer.write(np.array(value))


# Choosing an algorithm. There is one, and it needs no workspace.

Problem = Annotated[object, lambda it: [it.word() for _ in range(5)]]
"""A handle and four descriptors."""
_SOLUTION = struct.pack("fQQi4x", 1, 0, 1, 0)
"""miopenConvSolution_t: milliseconds, workspace, its number, and its algorithm, which is GEMM."""

_PERFORMANCE = struct.pack("ifQ", 0, 1, 0)
"""miopenConvAlgoPerf_t: the algorithm, milliseconds and workspace."""


def find_algorithm(
    _: Annotated[object, lambda it: [it.word() for _ in range(8)]],
    room: int,
    count: Ints,
    found: Word,
) -> None:
    """Before `room` come a handle, four descriptors, and three arrays to try algorithms on."""
    count.write(min(room, 1))
    caller.write([found], _PERFORMANCE * min(room, 1))


def count_solutions(_: Problem, count: Sizes) -> None:
    count.write(1)


def list_solutions(_: Problem, room: Word, count: Sizes, solutions: Word) -> None:
    count.write(min(room, 1))
    caller.write([solutions], _SOLUTION * min(room, 1))


for _kind in ("Forward", "BackwardData", "BackwardWeights"):
    query(f"miopenConvolution{_kind}GetSolutionCount")(count_solutions)
    query(f"miopenConvolution{_kind}GetSolution")(list_solutions)
    query(f"miopenFindConvolution{_kind}Algorithm")(find_algorithm)
    needs_no_workspace(f"miopenConvolution{_kind}GetWorkSpaceSize", 5, "uint64")
    needs_no_workspace(f"miopenConvolution{_kind}GetSolutionWorkspaceSize", 6, "uint64")


# Computing.

Data = Annotated[Tensor, lambda it: replace(it.description(), address=it.word())]
Convolution = Annotated[Window, Arguments.description]


@work("miopenConvolutionForwardImmediate")
def forward(_handle: Word, w: Data, x: Data, window: Convolution, y: Data) -> None:
    taps = _taps(window, x, w, y)
    inputs, filters = _grouped(_padded(x.read(), window), window), _filters(w.read(), window)
    total = sum(_rows(inputs[seen]) @ filters[tap] for tap, seen in taps)
    y.write(_ungrouped(total, y.sizes))


@work("miopenConvolutionBackwardDataImmediate")
def backward_data(_handle: Word, dy: Data, w: Data, window: Convolution, dx: Data) -> None:
    taps = _taps(window, dx, w, dy)
    outputs, filters = _rows(_grouped(dy.read(), window)), _filters(w.read(), window)
    total = _grouped(_padded(np.zeros(dx.sizes), window), window)
    for tap, seen in taps:
        total[seen] += (outputs @ filters[tap].mT).reshape(total[seen].shape)
    inside = [slice(pad, -pad or None) for pad in window.padding]
    dx.write(_ungrouped(total[:, :, *inside], dx.sizes))


@work("miopenConvolutionBackwardWeightsImmediate")
def backward_weights(_handle: Word, dy: Data, x: Data, window: Convolution, dw: Data) -> None:
    taps = _taps(window, x, dw, dy)
    inputs = _grouped(_padded(x.read(), window), window)
    outputs = _rows(_grouped(dy.read(), window))
    by_tap = [outputs.mT @ _rows(inputs[seen]) for _, seen in taps]
    dw.write(np.stack(by_tap, -1).reshape(dw.sizes))


def _taps(
    window: Window, x: Tensor, w: Tensor, y: Tensor
) -> list[tuple[tuple[int, ...], tuple[slice, ...]]]:
    """Return each tap's index in the filter, and the part of the padded input that it sees."""
    strides, dilations = np.array(window.strides), np.array(window.dilations)
    reach = dilations * (np.array(w.sizes[2:]) - 1) + 1
    counts = (np.array(x.sizes[2:]) + 2 * np.array(window.padding) - reach) // strides + 1
    fits = y.sizes == [x.sizes[0], w.sizes[0], *counts] and x.sizes[1] == w.sizes[1] * window.groups
    if not fits or min(window.padding) < 0:
        raise Unsupported(f"the sizes {x.sizes}, {w.sizes} and {y.sizes}, and {window}")

    def seen_from(starts: Array) -> tuple[slice, ...]:
        return slice(None), slice(None), *map(slice, starts, starts + counts * strides, strides)

    return [(tap, seen_from(tap * dilations)) for tap in np.ndindex(*w.sizes[2:])]


def _padded(data: Array, window: Window) -> Array:
    return np.pad(data, [(0, 0), (0, 0), *((pad, pad) for pad in window.padding)])


def _grouped(data: Array, window: Window) -> Array:
    """Return data whose axes are group, batch, space, and channel in the group."""
    split = data.reshape(len(data), window.groups, -1, *data.shape[2:])
    return np.ascontiguousarray(np.moveaxis(split, (1, 2), (0, -1)))


def _ungrouped(grouped: Array, sizes: list[int]) -> Array:
    spread = grouped.reshape(len(grouped), sizes[0], *sizes[2:], -1)
    return np.moveaxis(spread, (0, -1), (1, 2)).reshape(sizes)


def _rows(grouped: Array) -> Array:
    """Return a matrix for each group, with a row for each position in the batch and in space."""
    return grouped.reshape(len(grouped), -1, grouped.shape[-1])


def _filters(weights: Array, window: Window) -> Array:
    """Return weights whose axes are space, group, input and output."""
    split = weights.reshape(window.groups, -1, *weights.shape[1:])
    return np.ascontiguousarray(np.moveaxis(split, (0, 2, 1), (-3, -2, -1)))
