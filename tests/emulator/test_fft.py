"""hipFFT on the host, against the sums that define a Fourier transform."""

import math

import numpy as np
import pytest

from emulator.harness.device import Stopped
from emulator.harness.matrices import ELEMENTS, encoded, random

pytestmark = pytest.mark.wheels

TRANSFORMS = {"C2C": 0x29, "R2C": 0x2A, "C2R": 0x2C, "Z2Z": 0x69, "D2Z": 0x6A, "Z2D": 0x6C}
TYPES = {"R": "f32", "D": "f64", "C": "c64", "Z": "c128"}
FORWARD, BACKWARD = -1, 1


def fourier(values, sign):
    for axis, length in enumerate(values.shape[1:], 1):
        turns = np.outer(range(length), range(length)) % length / length
        summed = np.tensordot(values, np.exp(sign * 2j * np.pi * turns), (axis, 0))
        values = np.moveaxis(summed, -1, axis)
    return values


class Embedded:
    """A batch within a larger array, whose other elements must stay as they are."""

    def __init__(self, device, values, type_, step):
        sizes = [size + 1 for size in values.shape[1:]]
        self._device = device
        self._stored = encoded(np.full((len(values), *sizes, step), 77), type_)
        self._inside = (*map(slice, values.shape), 0)
        self._stored[self._inside] = values
        self.address = device.upload(self._stored)
        self.layout = (np.int32(sizes), step, math.prod(sizes) * step)

    def require(self, values, type_):
        expected = self._stored.astype(complex)
        expected[self._inside] = values
        found = self._device.download(self.address, expected.shape, self._stored.dtype)
        allowed = 16 * ELEMENTS[type_].precision * np.abs(values).max()
        np.testing.assert_allclose(found, expected, 0, allowed)


def plan_for(device, name, lengths, source, result, batch):
    plan, work_area = device.create("hipfftCreate"), np.uint64([77])
    layouts = [*source.layout, *result.layout]
    sizes = [len(lengths), np.int32(lengths)]
    device.hipfftMakePlanMany(plan, *sizes, *layouts, TRANSFORMS[name], batch, work_area)
    assert work_area == 0
    return plan


@pytest.mark.parametrize("lengths", [(1,), (8,), (7,), (3, 6), (4, 3, 5)], ids=str)
@pytest.mark.parametrize(
    ("name", "direction"),
    [(name, FORWARD) for name in ("C2C", "Z2Z", "R2C", "D2Z")]
    + [(name, BACKWARD) for name in ("C2C", "Z2Z", "C2R", "Z2D")],
)
def test_a_transform(device, rng, name, direction, lengths):
    before, after, kept = TYPES[name[0]], TYPES[name[-1]], slice(lengths[-1] // 2 + 1)
    if after.startswith("f"):
        signal = rng.normal(size=(2, *lengths))
        given, expected = fourier(signal, FORWARD)[..., kept], signal * math.prod(lengths)
    else:
        given = random(rng, before, 2, *lengths)
        expected = fourier(given, direction)[..., kept if before.startswith("f") else slice(None)]
    source, result = Embedded(device, given, before, 2), Embedded(device, expected * 0, after, 3)
    plan = plan_for(device, name, lengths, source, result, 2)
    rest = [direction] * (before == after)
    device.call(f"hipfftExec{name}", plan, source.address, result.address, *rest)
    result.require(expected, after)


def test_a_transform_in_place(device, rng):
    given = random(rng, "c64", 3, 4, 5)
    data = Embedded(device, given, "c64", 1)
    plan = plan_for(device, "C2C", (4, 5), data, data, 3)
    device.hipfftExecC2C(plan, data.address, data.address, FORWARD)
    data.require(fourier(given, FORWARD), "c64")

    with pytest.raises(Stopped) as stop:
        device.hipfftExecZ2Z(plan, data.address, data.address, FORWARD)
    assert stop.value.messages.not_emulated == "hipfftExecZ2Z with a plan for C2C"
