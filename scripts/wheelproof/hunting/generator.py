"""Draw programs at random. Nothing here knows of any particular defect."""

import contextlib
import math
import random
from typing import TypeVar

from wheelproof.hunting.choices import near
from wheelproof.hunting.operations import OPERATIONS
from wheelproof.hunting.program import MOST_ELEMENTS, Line, Program, Recipe, Transform
from wheelproof.hunting.values import Rejected, Shape

T = TypeVar("T")

_DTYPES = {"float32": 30, "float64": 5, "int32": 4, "bfloat16": 1, "float16": 1}
_TRANSFORMS: dict[Transform | None, int] = {None: 13, "vmap": 4, "scan": 1, "grad": 2}
_RANKS = {1: 4, 2: 10, 3: 6, 4: 5, 5: 1, 6: 1, 7: 1, 8: 1}
_STEPS = {1: 2, 2: 5, 3: 5, 4: 3, 5: 1}
_SIZES = {(2, 9): 3, (9, 15): 4, (15, 19): 3, (19, 21): 1}
"""Ranges of the binary logarithm of the first input's size. Libraries and threads take over from
generated loops only for large arrays, but small ones are quicker to try."""
_TRIES = 12


def generate(seed: int, number: int) -> Program:
    """Return the numbered program of a seed. It does not depend on the programs before it."""
    rng = random.Random(f"{seed} {number}")
    while True:
        with contextlib.suppress(Rejected):
            return _with_steps(Program.of(_start(rng)), rng)


def _weighted(rng: random.Random, weights: dict[T, int]) -> T:
    return rng.choices(list(weights), list(weights.values()))[0]


def _start(rng: random.Random) -> Recipe:
    """Choose all but the steps."""
    transform = _weighted(rng, _TRANSFORMS)
    elements = 2 ** rng.uniform(*_weighted(rng, _SIZES))
    rank, rows = _weighted(rng, _RANKS), 1
    if transform == "scan":
        rows = rng.randint(2, 6)
    if transform == "vmap":
        rows, *lengths = _shape(rng, rank + 1, elements)
        shape = tuple(lengths)
    else:
        shape = _shape(rng, rank, elements / rows)
    return Recipe(
        seed=rng.randrange(1000),
        dtype=_weighted(rng, _DTYPES),
        shape=shape,
        bound=rng.choice((2, 3, 3, 7, 50)),
        is_constant=transform is None and rng.random() < 0.08,
        transform=transform,
        rows=rows,
        returns_more=transform is None and rng.random() < 0.1,
    )


def _shape(rng: random.Random, rank: int, elements: float) -> Shape:
    """Return a shape of about this size. Some axes are short, and the others share the rest."""
    short = rng.randrange(rank)
    lengths = [rng.choice((1, 2, 2, 3, 3, 3, 4, 5, 6, 7, 8)) for _ in range(short)]
    for left in range(rank - short, 0, -1):
        rest = max(min(elements, MOST_ELEMENTS) / math.prod(lengths), 1)
        share = 1 if left == 1 else rng.uniform(0.6, 1.4) / left
        lengths.append(near(rng, rest**share))
    rng.shuffle(lengths)
    return tuple(lengths)


def _with_steps(program: Program, rng: random.Random) -> Program:
    """Add steps. A compiler merges like operations, so they often repeat within a program."""
    weights = {name: operation.weight for name, operation in OPERATIONS.items()}
    names: list[str] = []
    for _ in range(_weighted(rng, _STEPS)):
        repeats = names and rng.random() < 0.2
        names.append(names[-1] if repeats else _weighted(rng, weights))
    if rng.random() < 0.35:
        names.append("reduce")  # As a loss or a norm does.
    for name in names:
        for _ in range(_TRIES):
            with contextlib.suppress(Rejected):
                program = program.then(Line(name, {}), rng)
                break
    if not program.steps:
        raise Rejected
    return program
