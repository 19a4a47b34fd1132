"""MIOpen's convolution and its gradients on the host, against direct loops."""

import numpy as np
import pytest

from emulator.harness.device import Stopped
from emulator.harness.matrices import ELEMENTS, decoded, encoded

pytestmark = pytest.mark.wheels

TYPES = {"f16": 0, "f32": 1, "bf16": 5, "f64": 6}
PROBLEMS = {
    # The sizes of x, w and y; the padding, strides and dilations; the groups.
    "1-D": ((2, 3, 9), (4, 3, 3), (2, 4, 5), [1], [2], [1], 1),
    "2-D": ((2, 2, 6, 5), (3, 2, 3, 2), (2, 3, 3, 3), [1, 0], [2, 1], [1, 2], 1),
    "3-D": ((1, 2, 3, 4, 5), (2, 2, 2, 1, 3), (1, 2, 4, 2, 3), [1, 0, 0], [1, 3, 1], [1] * 3, 1),
    "grouped": ((2, 4, 4, 3), (6, 2, 2, 2), (2, 6, 3, 6), [0, 2], [1, 1], [1, 1], 2),
    "depthwise": ((1, 3, 4, 4), (3, 1, 3, 3), (1, 3, 4, 4), [1, 1], [1, 1], [1, 1], 3),
}


class Tensor:
    """Its rows are followed by a gap, which no call may change."""

    def __init__(self, device, values, type_, channels_last=False):
        self._device, self._type = device, type_
        self._order = (0, *range(2, values.ndim), 1) if channels_last else range(values.ndim)
        *outer, last = values.transpose(self._order).shape
        self._stored = encoded(np.full((*outer, last + 1), 77), type_)
        inside = self._inside(self._stored)
        inside[...] = encoded(values, type_)
        self.values, self.steps = (
            decoded(inside, type_),
            np.array(inside.strides) // inside.itemsize,
        )
        self.descriptor = device.create("miopenCreateTensorDescriptor")
        name, integer = ("V2", np.uint64) if channels_last else ("", np.int32)
        layout = [
            (TYPES | {"i8": 3})[type_],
            values.ndim,
            integer(values.shape),
            integer(self.steps),
        ]
        device.call(f"miopenSetTensorDescriptor{name}", self.descriptor, *layout)
        self.arguments = (self.descriptor, device.upload(self._stored))

    def _inside(self, stored):
        return stored[..., :-1].transpose(np.argsort(self._order))

    def require(self, expected):
        stored = self._device.download(self.arguments[1], self._stored.shape, self._stored.dtype)
        assert np.array_equal(stored[..., -1], self._stored[..., -1])
        allowed = ELEMENTS[self._type].precision * np.abs(expected).max()
        allowed *= 8 if self._type == "f64" else 1
        np.testing.assert_allclose(decoded(self._inside(stored), self._type), expected, 0, allowed)


def window(device, padding, strides, dilations, groups):
    made = device.create("miopenCreateConvolutionDescriptor")
    arrays = map(np.int32, (padding, strides, dilations))
    device.miopenInitConvolutionNdDescriptor(made, len(padding), *arrays, 0)
    device.miopenSetConvolutionGroupCount(made, groups)
    return made


def terms(x, w, y, padding, strides, dilations, groups):
    """Yield the indices into x, w and y of each product that the convolution sums."""
    for item, output, *place in np.ndindex(y):
        for channel, *tap in np.ndindex(w[1:]):
            seen = np.multiply(place, strides) + np.multiply(tap, dilations) - padding
            if ((seen >= 0) & (seen < x[2:])).all():
                first = output // (w[0] // groups) * w[1]
                yield (
                    (item, first + channel, *seen),
                    (output, channel, *tap),
                    (item, output, *place),
                )


@pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)
def test_a_convolution_and_its_gradients(device, rng, problem):
    handle, convolution = device.create("miopenCreateWithStream", 0), window(device, *problem[3:])
    indices = list(terms(*problem))
    for type_, channels_last in zip(TYPES, [True, False, False, True], strict=True):
        x, w, dy, dx, dw, y = (
            Tensor(device, rng.normal(size=sizes), type_, channels_last)
            for sizes in problem[:3] * 2
        )
        for kind, first, second, result in [
            ("Forward", w, x, y),
            ("BackwardData", dy, w, dx),
            ("BackwardWeights", dy, x, dw),
        ]:
            arrays = [*first.arguments, *second.arguments, convolution, *result.arguments]
            device.call(f"miopenConvolution{kind}Immediate", handle, *arrays, 0, 0, 1)

        sums = [np.zeros(sizes) for sizes in problem[:3]]
        for in_x, in_w, in_y in indices:
            sums[0][in_x] += dy.values[in_y] * w.values[in_w]
            sums[1][in_w] += dy.values[in_y] * x.values[in_x]
            sums[2][in_y] += x.values[in_x] * w.values[in_w]
        for result, expected in zip((dx, dw, y), sums, strict=True):
            result.require(expected)


def test_a_result_of_the_wrong_size_is_never_written(device):
    x, w, y = (Tensor(device, np.ones((1, 1, size)), "f32").arguments for size in (5, 3, 4))
    handle, convolution = device.create("miopenCreate"), window(device, [0], [1], [1], 1)
    with pytest.raises(Stopped) as stop:
        device.miopenConvolutionForwardImmediate(handle, *w, *x, convolution, *y, 0, 0, 1)
    assert "with the sizes [1, 1, 5], [1, 1, 3] and [1, 1, 4]" in stop.value.messages.not_emulated


def test_8_bit_results_wrap_around(device):
    x, w, y = (Tensor(device, np.array([[it]]), "i8") for it in ([-11, 12, 99], [11], [0, 0, 0]))
    handle, plain = device.create("miopenCreate"), window(device, [0], [1], [1], 1)
    device.miopenConvolutionForwardImmediate(
        handle, *w.arguments, *x.arguments, plain, *y.arguments
    )
    y.require(np.array([[[-121, 132 - 256, 1089 - 1024]]]))


def test_descriptors_tell_what_was_set(device):
    tensor, found = Tensor(device, np.ones((2, 3, 4)), "bf16"), np.zeros((5, 3), np.int32)
    device.miopenGetTensorDescriptor(tensor.descriptor, *found[:3])
    assert found[:3].tolist() == [[5, 0, 0], [2, 3, 4], [15, 5, 1]]

    convolution, found[...] = window(device, [1, 2], [3, 4], [5, 6], 1), -1
    device.miopenGetConvolutionNdDescriptor(convolution, 0, found[0], 0, 0, 0, found[4])
    assert found[:, 0].tolist() == [2, -1, -1, -1, 0]
    device.miopenGetConvolutionNdDescriptor(convolution, 2, *found)
    assert found[1:4].tolist() == [[1, 2, -1], [3, 4, -1], [5, 6, -1]]


def test_there_is_one_algorithm_and_it_needs_no_workspace(device):
    problem, answers = [0] * 5, np.full((4, 1), 77, np.uint64)
    solutions = np.ones(2, np.dtype("f4, u8, u8, i4", align=True))
    device.miopenConvolutionForwardGetSolutionCount(*problem, answers[0])
    device.miopenConvolutionForwardGetSolution(*problem, 2, answers[1], solutions)
    device.miopenConvolutionForwardGetWorkSpaceSize(*problem, answers[2])
    device.miopenConvolutionForwardGetSolutionWorkspaceSize(*problem, 1, answers[3])
    assert answers.ravel().tolist() == [1, 1, 0, 0]
    assert solutions.tolist() == [(1, 0, 1, 0), (1, 1, 1, 1)]

    count, found = np.int32([77]), np.ones(2, np.dtype("i4, f4, u8", align=True))
    device.miopenFindConvolutionForwardAlgorithm(*[0] * 8, 2, count, found, 0, 0, 0)
    assert (count, found.tolist()) == (1, [(0, 1, 0), (1, 1, 1)])
