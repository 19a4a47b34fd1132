"""Arrays in the caller's memory. Floats are read as doubles, and rounded when they are written."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from wheelproof.emulator.libraries import caller
from wheelproof.emulator.libraries.caller import Unsupported

Array: TypeAlias = Any
"""NumPy's, whose types wheelproof does not install."""


@dataclass(frozen=True)
class Pointer:
    """To one array, or to each of a batch. `steps` count elements; without them it is packed."""

    address: int
    dtype: str
    is_list: bool = False
    """Then what is at `address` is the address of each array along the first axis."""

    def read(self, *shape: int, steps: Sequence[int] = ()) -> Array:
        starts, stored, view = self._lay_out(shape, steps)
        if view.size:
            self._fill(stored, starts)
        return view.astype(complex if stored.dtype.kind == "c" else float)

    def numbers(self, count: int = 1) -> list[Any]:
        """Return a few values, with integers as such."""
        size = count * np.dtype(self.dtype).itemsize
        return list(np.frombuffer(caller.read([self.address], size), self.dtype).tolist())

    def write(self, values: Array, steps: Sequence[int] = ()) -> None:
        starts, stored, view = self._lay_out(np.shape(values), steps)
        if view.size:
            if view.size < stored.size:  # The gaps keep what they hold.
                self._fill(stored, starts)
            view[...] = values
            caller.write(starts, stored.tobytes())

    def _lay_out(
        self, shape: Sequence[int], steps: Sequence[int]
    ) -> tuple[list[int], Array, Array]:
        """Return where each piece starts, room for the pieces, and the array as a view of that."""
        steps = list(steps or packed_steps(shape))
        if min([*shape, *steps], default=0) < 0:
            raise Unsupported(f"the sizes {list(shape)} and the steps {steps}")
        starts = [self.address]
        if self.is_list:
            starts, steps[0] = Pointer(self.address, "uint64").numbers(shape[0]), 0
        last = sum((size - 1) * step for size, step in zip(shape, steps, strict=True))
        stored: Array = np.empty((len(starts), last + 1 if all(shape) else 0), self.dtype)
        if self.is_list:
            steps[0] = stored.shape[1]
        strides = [step * stored.itemsize for step in steps]
        return starts, stored, np.ndarray(shape, self.dtype, stored, strides=strides)

    def _fill(self, stored: Array, starts: list[int]) -> None:
        stored.view(np.uint8).data.cast("B")[:] = caller.read(starts, stored[0].nbytes)


def packed_steps(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


@dataclass(frozen=True)
class Matrices:
    """A batch, stored column by column as BLAS has it."""

    pointer: Pointer
    column_step: int
    batch_step: int | None = None
    """Without one, each matrix follows the one before."""

    def read(self, batch: int, rows: int, columns: int) -> Array:
        return self.pointer.read(batch, rows, columns, steps=self._steps(rows, columns))

    def write(self, values: Array) -> None:
        self.pointer.write(values, self._steps(*values.shape[1:]))

    def _steps(self, rows: int, columns: int) -> list[int]:
        if self.column_step < rows:
            raise Unsupported(f"a leading dimension of {self.column_step} for {rows} rows")
        batch_step = self.column_step * columns if self.batch_step is None else self.batch_step
        return [batch_step, 1, self.column_step]
