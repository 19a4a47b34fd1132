"""hipFFT, on NumPy's FFT. Neither direction divides by the length."""

import enum
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from wheelproof.emulator.libraries.arrays import Array, Pointer, packed_steps
from wheelproof.emulator.libraries.caller import Unsupported
from wheelproof.emulator.libraries.signatures import (
    Arguments,
    Ints,
    Sizes,
    Word,
    describe,
    fixed,
    query,
    work,
)


class Transform(enum.IntEnum):
    """From real or complex numbers to either. D and Z are R and C in double precision."""

    C2C = 0x29
    R2C = 0x2A
    C2R = 0x2C
    Z2Z = 0x69
    D2Z = 0x6A
    Z2D = 0x6C


class Direction(enum.IntEnum):
    FORWARD = -1
    BACKWARD = 1


_DTYPES = {"R": "float32", "D": "float64", "C": "complex64", "Z": "complex128"}


@dataclass(frozen=True)
class FftPlan:
    transform: Transform
    batch: int
    lengths: list[int]
    source_steps: list[int]
    result_steps: list[int]


Embedding = Annotated[
    tuple[Pointer, int, int], lambda it: (it.pointer("int32"), it.integer(), it.integer())
]
"""The sizes of the array in which the data lie, the step in that, and the step to the next one."""


@query("hipfftMakePlanMany")
def make_plan(
    plan: Word,
    rank: int,
    lengths: Ints,
    source: Embedding,
    result: Embedding,
    transform: Transform,
    batch: int,
    work_area: Sizes,
) -> None:
    def steps(sizes: Pointer, step: int, batch_step: int) -> list[int]:
        if not sizes.address:
            raise Unsupported("the default layout")  # XLA always gives one.
        return [batch_step, *(step * it for it in packed_steps(sizes.numbers(rank)))]

    describe(plan, FftPlan(transform, batch, lengths.numbers(rank), steps(*source), steps(*result)))
    work_area.write(0)


def execute(
    transform: Transform,
    plan: Annotated[FftPlan, Arguments.description],
    source: Word,
    result: Word,
    direction: Direction,
) -> None:
    if transform is not plan.transform:
        raise Unsupported(f"a plan for {plan.transform.name}")
    before = Pointer(source, _DTYPES[transform.name[0]])
    after = Pointer(result, _DTYPES[transform.name[-1]])
    *outer, last = plan.lengths
    is_to_real = after.dtype.startswith("float")
    shape = (plan.batch, *outer, last // 2 + 1 if is_to_real else last)
    values: Array = before.read(*shape, steps=plan.source_steps)
    axes = range(1, values.ndim)
    if direction is Direction.FORWARD:
        values = (np.fft.rfftn if np.isrealobj(values) else np.fft.fftn)(values, axes=axes)
    else:
        invert = np.fft.irfftn if is_to_real else np.fft.ifftn
        values = invert(values, plan.lengths, axes, norm="forward")
    after.write(values, plan.result_steps)


for _transform, _direction in {
    Transform.C2C: {},
    Transform.Z2Z: {},
    Transform.R2C: {"direction": fixed(Direction.FORWARD)},
    Transform.D2Z: {"direction": fixed(Direction.FORWARD)},
    Transform.C2R: {"direction": fixed(Direction.BACKWARD)},
    Transform.Z2D: {"direction": fixed(Direction.BACKWARD)},
}.items():
    work(f"hipfftExec{_transform.name}", transform=fixed(_transform), **_direction)(execute)
