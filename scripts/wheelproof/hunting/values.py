"""What generated programs are made of. The checker has no NumPy, so a value is only described."""

import math
from dataclasses import dataclass

Shape = tuple[int, ...]


class Rejected(Exception):
    """These choices make no valid program, or one that is too large or not exact."""


def require(condition: object) -> None:
    if not condition:
        raise Rejected


def with_length(shape: Shape, axis: int, *lengths: int) -> Shape:
    """Return the shape with these lengths, of which there may be none, in place of one axis."""
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


@dataclass(frozen=True)
class Value:
    """An array of whole numbers, none of which is larger in magnitude than `bound`."""

    name: str
    shape: Shape
    bound: int
    view: str = "{}"
    """How it is made from the array of that name, with `xp` for jax.numpy or NumPy."""
    copies: int = 1
    """How often the view holds each element of that array."""

    def __str__(self) -> str:
        return self.view.format(self.name)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)


@dataclass(frozen=True)
class Input:
    """An array of random whole numbers from `low` to `high`."""

    name: str
    shape: Shape
    low: int
    high: int
    is_index: bool = False
    is_constant: bool = False
    """The program closes over it, so the compiler sees its values."""
    is_mapped: bool = False
    """Under `vmap` or `scan`, each row has one of its own."""


@dataclass(frozen=True)
class Step:
    jax: str
    """The line's expression. `xp` stands for jax.numpy, and in the reference for NumPy."""
    shape: Shape
    bound: int
    """No result, and no partial sum in any order, is larger in magnitude."""
    gains: tuple[tuple[Value, int], ...] | None
    """For each operand, a bound on the sum of the magnitudes of the derivatives by one of its
    elements. None if the step is no polynomial, and so has no exact gradient."""
    numpy: str | None = None
    """The expression for the reference, if that differs."""
    work: int = 0
    """How many terms it adds up or compares, if that is far more than it has results."""
    is_approximate: bool = False
    """A GPU may compute it with transforms that round, even on whole numbers."""
