"""From a recipe to a program, with the limits that keep it exact and quick."""

import math
import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

from wheelproof.hunting.choices import MOST_CONSTANT_ELEMENTS, OPERAND_BOUND, Choices
from wheelproof.hunting.operations import OPERATIONS
from wheelproof.hunting.values import Input, Shape, Step, Value, require

Transform = Literal["vmap", "scan", "grad"]

MOST_ELEMENTS = 2**21 + 2**16
MOST_WORK = 2**23
MOST_RANK = 8
_EXACT_UP_TO = {
    "float32": 2**24,
    "float64": 2**40,
    "int32": 2**31 - 1,
    "float16": 2**11,
    "bfloat16": 2**8,
}
_ROUNDS_BACK_UP_TO = 2**12
"""With values this small, an error of one part in 10,000 still rounds to the right number."""
_MOST_GRADIENT = 2**24
"""So that the gradient's product with a direction is exact in float64."""


class RecipeLine(NamedTuple):
    operation: str
    choices: Mapping[str, int]


@dataclass(frozen=True)
class Recipe:
    """All that decides a program. Shrinking edits this."""

    seed: int
    """For the values of its inputs."""
    dtype: str
    shape: Shape
    """That of the first input, `x`."""
    bound: int = OPERAND_BOUND
    is_constant: bool = False
    """The program closes over `x`."""
    transform: Transform | None = None
    rows: int = 1
    """The length of the axis that `vmap` or `scan` goes over."""
    returns_more: bool = False
    """The program also returns the value before its last."""
    lines: tuple[RecipeLine, ...] = ()


@dataclass(frozen=True)
class Program:
    """A chain of steps, each of which takes the value before it."""

    recipe: Recipe
    inputs: tuple[Input, ...]
    values: tuple[Value, ...]
    """`x`, and the result of each step."""
    steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        """Follow a recipe. Raises Rejected if it makes no valid program."""
        require(recipe.transform is None or not (recipe.is_constant or recipe.returns_more))
        require(recipe.transform != "grad" or recipe.dtype in ("float32", "float64"))
        first = Input("x", recipe.shape, -recipe.bound, recipe.bound, is_mapped=True)
        first = replace(first, is_constant=recipe.is_constant)
        x = Value("x", recipe.shape, recipe.bound)
        program = cls(replace(recipe, lines=()), (first,), (x,))
        program._require_room(x.shape)
        for line in recipe.lines:
            program = program.then(line)
        return program

    def then(self, line: RecipeLine, rng: random.Random | None = None) -> Self:
        """Return this program with one more step, or raise Rejected. `rng` makes its choices."""
        choices = Choices(line.choices, self.values, list(self.inputs), rng)
        step = OPERATIONS[line.operation](self.values[-1], choices)
        value = Value(f"v{len(self.values)}", step.shape, step.bound)
        require(value.rank <= MOST_RANK and step.work * self.recipe.rows <= MOST_WORK)
        self._require_room(value.shape)
        for given in choices.inputs:
            self._require_room(given.shape)
        for operand, _ in step.gains or ():
            self._require_room(operand.shape)
        if self.recipe.is_constant:
            require(step.work <= 8 * MOST_CONSTANT_ELEMENTS)
        lines = (*self.recipe.lines, RecipeLine(line.operation, choices.made))
        longer = replace(
            self,
            recipe=replace(self.recipe, lines=lines),
            inputs=tuple(choices.inputs),
            values=(*self.values, value),
            steps=(*self.steps, step),
        )
        longer._require_exact()
        return longer

    @property
    def is_approximate(self) -> bool:
        return any(step.is_approximate for step in self.steps)

    @property
    def operations(self) -> list[str]:
        names = [line.operation for line in self.recipe.lines]
        if self.recipe.transform:
            names.append(self.recipe.transform)
        return names

    def gradient_bounds(self) -> Counter[str]:
        """Return a bound on the gradient by each array, of a sum with small whole weights."""
        bounds = Counter({self.values[-1].name: OPERAND_BOUND})
        for step, value in zip(self.steps[::-1], self.values[::-1], strict=False):
            require(step.gains)
            for operand, gain in step.gains or ():
                bounds[operand.name] += bounds[value.name] * gain * operand.copies
        return bounds

    def _require_room(self, shape: Shape) -> None:
        most = MOST_CONSTANT_ELEMENTS if self.recipe.is_constant else MOST_ELEMENTS
        if self.recipe.transform == "grad":
            most //= 8  # Its reference is in complex numbers.
        require(0 < math.prod(shape) * self.recipe.rows <= most)

    def _require_exact(self) -> None:
        recipe = self.recipe
        largest = max(value.bound for value in self.values)
        if recipe.dtype in ("float16", "bfloat16"):
            # No sums or products of arrays: gfx11's adder is inexact even on small numbers.
            require(largest <= max(recipe.bound, OPERAND_BOUND) and recipe.transform != "scan")
            require(self.steps[-1].bound <= max(self.values[-2].bound, OPERAND_BOUND))
        if recipe.transform == "scan":
            largest = max(largest, self.values[-1].bound * recipe.rows)
        if recipe.transform == "grad":
            largest = max(largest, *self.gradient_bounds().values())
            require(largest <= _MOST_GRADIENT)
        if self.is_approximate:
            # MIOpen has no convolution in float64, and a healthy build aborts on one.
            require(largest <= _ROUNDS_BACK_UP_TO and recipe.dtype == "float32")
        require(largest <= _EXACT_UP_TO[recipe.dtype])
