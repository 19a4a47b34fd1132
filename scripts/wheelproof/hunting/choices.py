"""The numbers that decide a step. They are kept by name, so that shrinking can lower each one."""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from wheelproof.hunting.values import Input, Shape, Value, require

T = TypeVar("T")

OPERAND_BOUND = 3
MOST_LENGTH = 4097
MOST_CONSTANT_ELEMENTS = 4096
"""The compiler works on constants element by element, and takes long over large ones."""
_FORMS = ("plain", "plain", "plain", "broadcast", "transposed", "earlier", "earlier")
_INPUT_NAMES = "abcdefghijklmnopqrstu"


def _random_length(rng: random.Random, most: int) -> int:
    if rng.random() < 0.55:
        return rng.randint(1, min(most, 8))
    return min(length_near(rng, 2 ** rng.uniform(0, math.log2(most))), most)


def length_near(rng: random.Random, length: float) -> int:
    """Return about this length. Tiles and vectors end at powers of two, so it favours those."""
    if length > 8 and rng.random() < 0.6:
        return (1 << round(math.log2(length))) + rng.choice((-1, 0, 0, 1))
    return max(round(length), 1)


@dataclass
class Choices:
    """Answers an operation's questions: as given, or else at random if it has a generator.

    The lowest answer is always the simplest. One that is out of range is brought into it, so a
    step still means something after the steps before it have changed.
    """

    given: Mapping[str, int]
    earlier: Sequence[Value]
    inputs: list[Input]
    """The program's inputs, from `x` on. Those that the step needs are appended."""
    rng: random.Random | None
    made: dict[str, int] = field(default_factory=dict)

    def number(self, name: str, most: int, *, chance: float = 1.0) -> int:
        """Choose from 0 to `most`; or, except by this chance, just 0."""

        def draw(rng: random.Random) -> int:
            return rng.randint(0, most) if rng.random() < chance else 0

        return self._answer(name, most, draw)

    def signed(self, name: str, most: int, *, chance: float = 1.0) -> int:
        magnitude = self.number(name, most, chance=chance)
        return -magnitude if self.flag(f"{name} is negative", 0.4) else magnitude

    def flag(self, name: str, chance: float = 0.5) -> bool:
        return bool(self._answer(name, 1, lambda rng: int(rng.random() < chance)))

    def one_of(self, name: str, options: Sequence[T]) -> T:
        """Choose among options, of which the simplest comes first."""
        return options[self.number(name, len(options) - 1)]

    def axis(self, value: Value, name: str = "axis") -> int:
        return self.number(name, value.rank - 1)

    def length(self, name: str, most: int) -> int:
        return 1 + self._answer(name, most - 1, lambda rng: _random_length(rng, most) - 1)

    def operand(self, name: str, shape: Shape) -> Value:
        form = self.one_of(f"{name} form", _FORMS)
        fitting = [value for value in self.earlier if value.shape == shape]
        if form == "earlier" and fitting:
            return self.one_of(f"{name} value", fitting)
        if form == "broadcast" and shape:
            lengths = []
            for axis, length in enumerate(shape):
                lengths.append(1 if self.flag(f"{name} repeats {axis}") else length)
            small = self.input(name, tuple(lengths))
            view = f"xp.broadcast_to({{}}, {shape})"
            return Value(small.name, shape, small.bound, view, math.prod(shape) // small.size)
        if form == "transposed" and len(shape) > 1:
            return Value(self.input(name, shape[::-1]).name, shape, OPERAND_BOUND, "{}.T")
        return self.input(name, shape)

    def input(self, name: str, shape: Shape) -> Value:
        added = self._add(name, shape, -OPERAND_BOUND, OPERAND_BOUND, is_index=False)
        return Value(added, shape, OPERAND_BOUND)

    def indices(self, name: str, shape: Shape, most: int) -> str:
        return self._add(name, shape, 0, most, is_index=True)

    def start(self, name: str, most: int) -> str:
        """Add one index up to `most`, and return its name. If it is mapped, rows differ in it."""
        index = self.number(name, most)
        return self._add(name, (), max(index - 2, 0), index, is_index=True)

    def _add(self, name: str, shape: Shape, low: int, high: int, *, is_index: bool) -> str:
        require(len(self.inputs) <= len(_INPUT_NAMES))
        is_small = math.prod(shape) <= MOST_CONSTANT_ELEMENTS
        is_constant = self.flag(f"{name} is constant", 0.2) and is_small
        is_mapped = self.flag(f"{name} is mapped", 0.3) and not is_constant
        letter = _INPUT_NAMES[len(self.inputs) - 1]
        self.inputs.append(Input(letter, shape, low, high, is_index, is_constant, is_mapped))
        return letter

    def _answer(self, name: str, most: int, draw: Callable[[random.Random], int]) -> int:
        require(most >= 0)
        if self.rng is None or name in self.given:
            self.made[name] = min(self.given.get(name, 0), most)
        else:
            self.made[name] = draw(self.rng)
        return self.made[name]
