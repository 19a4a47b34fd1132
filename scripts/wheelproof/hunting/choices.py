"""The numbers that decide a step. They are kept by name, so that shrinking can lower each one."""

import math
import random
from collections.abc import Mapping, Sequence
from typing import TypeVar

from wheelproof.hunting.values import Input, Shape, Value, require

T = TypeVar("T")

OPERAND_BOUND = 3
MOST_CONSTANT_ELEMENTS = 4096
"""The compiler works on constants element by element, and takes long over large ones."""
_FORMS = ("plain", "plain", "plain", "broadcast", "transposed", "earlier", "earlier")


def random_length(rng: random.Random, most: int) -> int:
    """Return a length that is often tiny, and otherwise often next to a power of two."""
    if rng.random() < 0.55:
        return rng.randint(1, min(most, 8))
    return min(near(rng, 2 ** rng.uniform(0, math.log2(most))), most)


def near(rng: random.Random, length: float) -> int:
    """Return about this length. Tiles and vectors end at powers of two, so it favours those."""
    if length > 8 and rng.random() < 0.6:
        return (1 << round(math.log2(length))) + rng.choice((-1, 0, 0, 1))
    return max(round(length), 1)


class Choices:
    """Answers an operation's questions: as given, or else at random if it has a generator.

    The lowest answer is always the simplest. One that is out of range is brought into it, so a
    step still means something after the steps before it have changed.
    """

    def __init__(
        self,
        given: Mapping[str, int],
        earlier: Sequence[Value],
        names: Sequence[str],
        rng: random.Random | None = None,
    ) -> None:
        """`earlier` holds the program's values so far, and `names` those free for new inputs."""
        self.made: dict[str, int] = {}
        self.inputs: list[Input] = []
        self._given = given
        self._earlier = earlier
        self._names = names
        self._rng = rng

    def number(self, name: str, most: int, *, chance: float = 1.0) -> int:
        """Choose from 0 to `most`; or, except by this chance, just 0."""
        require(most >= 0)
        if self._rng is None or name in self._given:
            self.made[name] = min(self._given.get(name, 0), most)
        elif self._rng.random() < chance:
            self.made[name] = self._rng.randint(0, most)
        else:
            self.made[name] = 0
        return self.made[name]

    def signed(self, name: str, most: int, *, chance: float = 1.0) -> int:
        """Choose from `-most` to `most`; or, except by this chance, just 0."""
        magnitude = self.number(name, most, chance=chance)
        return -magnitude if self.flag(f"{name} is negative", 0.4) else magnitude

    def flag(self, name: str, chance: float = 0.5) -> bool:
        """Choose yes by this chance."""
        if self._rng is None:
            return bool(self.number(name, 1))
        self.made[name] = int(self._rng.random() < chance)
        return bool(self.made[name])

    def one_of(self, name: str, options: Sequence[T]) -> T:
        """Choose among options, of which the simplest comes first."""
        return options[self.number(name, len(options) - 1)]

    def axis(self, value: Value, name: str = "axis") -> int:
        return self.number(name, value.rank - 1)

    def length(self, name: str, most: int) -> int:
        """Choose the length of an axis, from 1 to `most`."""
        require(most >= 1)
        if self._rng is None:
            return self.number(name, most - 1) + 1
        self.made[name] = random_length(self._rng, most) - 1
        return self.made[name] + 1

    def operand(self, name: str, shape: Shape) -> Value:
        """Choose an array of this shape: an input, a view of one, or an earlier value."""
        form = self.one_of(f"{name} form", _FORMS)
        fitting = [value for value in self._earlier if value.shape == shape]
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
        """Add an input of small whole numbers."""
        added = self._add(name, shape, -OPERAND_BOUND, OPERAND_BOUND, is_index=False)
        return Value(added, shape, OPERAND_BOUND)

    def indices(self, name: str, shape: Shape, most: int) -> str:
        """Add an input of indices from 0 to `most`, and return its name."""
        return self._add(name, shape, 0, most, is_index=True)

    def start(self, name: str, most: int) -> str:
        """Add one index up to `most`, and return its name. If it is mapped, rows differ in it."""
        index = self.number(name, most)
        return self._add(name, (), max(index - 2, 0), index, is_index=True)

    def _add(self, name: str, shape: Shape, low: int, high: int, *, is_index: bool) -> str:
        require(len(self.inputs) < len(self._names))
        is_small = math.prod(shape) <= MOST_CONSTANT_ELEMENTS
        is_constant = self.flag(f"{name} is constant", 0.2) and is_small
        is_mapped = self.flag(f"{name} is mapped", 0.3) and not is_constant
        free = self._names[len(self.inputs)]
        self.inputs.append(Input(free, shape, low, high, is_index, is_constant, is_mapped))
        return free
