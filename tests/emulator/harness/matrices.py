"""Batches of matrices in the device's memory, laid out as BLAS has them."""

from typing import NamedTuple

import numpy as np

PLAIN, TRANSPOSED, ADJOINT = 111, 112, 113
UPPER, LOWER = 121, 122


class Element(NamedTuple):
    dtype: type
    in_rocblas: int
    in_hip: int
    precision: float


ELEMENTS = {
    "f16": Element(np.float16, 150, 2, 2**-10),
    "f32": Element(np.float32, 151, 0, 2**-23),
    "f64": Element(np.float64, 152, 1, 2**-52),
    "bf16": Element(np.uint16, 168, 14, 2**-7),
    "i8": Element(np.int8, 160, 3, 0),
    "i32": Element(np.int32, 162, 10, 0),
    "c64": Element(np.complex64, 154, 4, 2**-23),
    "c128": Element(np.complex128, 155, 5, 2**-52),
}
LETTERS = {"f32": "S", "f64": "D", "c64": "C", "c128": "Z"}


def random(rng, type_, *shape):
    real, imaginary = rng.normal(size=(2, *shape))
    return real + 1j * imaginary if type_.startswith("c") else real


def turned(matrices, turn):
    return {PLAIN: matrices, TRANSPOSED: matrices.mT, ADJOINT: matrices.conj().mT}[turn]


def encoded(values, type_):
    if type_ == "bf16":
        return (np.float32(values).view(np.uint32) >> 16).astype(np.uint16)
    return np.asarray(values).astype(ELEMENTS[type_].dtype)


def decoded(stored, type_):
    if type_ == "bf16":
        stored = (stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(complex if type_.startswith("c") else float)


class Matrices:
    """Each column is followed by a gap, which no call may change, and each matrix by `gap` more."""

    def __init__(self, device, values, type_, gap=1):
        self._device, self.type = device, type_
        batch, self.rows, self.columns = values.shape
        self.step = self.rows + 3
        self.stride = self.step * (self.columns + gap)
        self._stored = encoded(np.full((batch, self.columns + gap, self.step), 77), type_)
        self._inside(self._stored)[...] = encoded(values, type_)
        self.values = decoded(self._inside(self._stored), type_)
        """As they were first stored."""
        self.address = device.upload(self._stored)

    def _inside(self, stored):
        return stored[:, : self.columns, : self.rows].mT

    def pointers(self):
        offsets = np.arange(len(self.values), dtype=np.uint64) * self._stored[0].nbytes
        return self._device.upload(self.address + offsets)

    def read(self):
        stored = self._device.download(self.address, self._stored.shape, self._stored.dtype)
        values = decoded(self._inside(stored).copy(), self.type)
        self._inside(stored)[...] = self._inside(self._stored)
        assert stored.tobytes() == self._stored.tobytes(), "a gap was written"
        return values

    def require(self, expected, found=None, ulps=8):
        """They hold `expected`, to a few units of precision of its largest element."""
        allowed = ulps * ELEMENTS[self.type].precision * np.abs(expected).max()
        np.testing.assert_allclose(self.read() if found is None else found, expected, 0, allowed)
