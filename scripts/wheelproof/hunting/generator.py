"""Draw programs at random. Nothing here knows of any particular defect.

A compiler goes wrong where it merges operations, and it merges those that real programs put
together. So each program has a theme, which favours a few operations and their usual sizes.
"""

import contextlib
import math
import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from wheelproof.hunting.choices import length_near
from wheelproof.hunting.operations import OPERATIONS
from wheelproof.hunting.program import Program, Recipe, RecipeLine, Transform
from wheelproof.hunting.values import Rejected, Shape, require

T = TypeVar("T")


@dataclass(frozen=True)
class _Theme:
    operations: Mapping[str, int]
    """How often each is drawn."""
    sizes: tuple[int, int]
    """The range of the binary logarithm of the first input's size."""
    ranks: tuple[int, ...] = (1, 2, 2, 2, 3, 3, 4)
    steps: tuple[int, ...] = (1, 2, 2, 3, 3, 4)
    reduces: float = 0.15
    """The chance that it then ends in a reduction, as a loss or a norm does."""
    peaks: tuple[int, int] = (0, 0)
    """The range of the binary logarithm of the least size that its last step must take."""
    last_axis: tuple[int, ...] = ()
    """The lengths that its last axis may have, if not any."""


_ANYTHING = _Theme(
    dict.fromkeys(OPERATIONS, 1), (2, 20), (1, 2, 2, 3, 3, 4, 5, 6), (2, 3, 4, 5), reduces=0.3
)
# Libraries and threads take over from generated loops only for large arrays.
_ALGEBRA = _Theme(
    {"dot": 5, "broadcast": 4, "binary": 3, "unary": 3, "reduce": 1, "transpose": 1, "reshape": 1},
    (1, 20),
    ranks=(1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 3, 3, 4, 7, 8),
    steps=(1, 1, 2, 2, 3),
    reduces=0.9,
    peaks=(12, 20),
)
_IMAGES = _Theme(
    {"convolution": 6, "window": 5, "pad": 1, "static_slice": 1, "binary": 1, "transpose": 1},
    (7, 17),
    ranks=(2, 3, 4, 4),
    steps=(1, 1, 2, 2),
)
_BUFFERS = _Theme(
    {"dynamic_slice": 5, "dynamic_update": 5, "gather": 1, "scatter": 1, "static_slice": 1}
    | {"reshape": 3, "unary": 2, "concatenate": 1, "pad": 1, "reverse": 1, "transpose": 1},
    (3, 14),
    ranks=(1, 1, 2, 2, 3),
    steps=(2, 3, 3, 4, 5),
)
_GEOMETRY = _Theme(
    {"cross": 9, "concatenate": 9, "binary": 2, "dot": 1, "unary": 1, "reverse": 1, "select": 1},
    (4, 12),
    ranks=(2, 2, 2, 3),
    steps=(2, 2, 2, 3, 4),
    reduces=0.05,
    last_axis=(3, 3, 3, 3, 3, 3, 4, 6),
)
_THEMES = (*[_ANYTHING] * 2, *[_ALGEBRA] * 3, *[_IMAGES] * 2, *[_BUFFERS] * 2, *[_GEOMETRY] * 2)
_DTYPES = {"float32": 30, "float64": 5, "int32": 4, "bfloat16": 1, "float16": 1}
_TRANSFORMS: dict[Transform | None, int] = {None: 14, "vmap": 4, "scan": 1, "grad": 2}
_TRIES = 12


def generate(seed: int, number: int) -> Program:
    """Return the numbered program of a seed. It does not depend on the programs before it."""
    rng = random.Random(f"{seed} {number}")
    theme = rng.choice(_THEMES)
    while True:
        names, peak = _draw_operations(rng, theme), 2 ** rng.uniform(*theme.peaks)
        rank = rng.choice(theme.ranks)
        for _ in range(_TRIES):
            with contextlib.suppress(Rejected):
                program = _with_steps(Program.of(_draw_recipe(rng, theme, rank)), names, rng)
                require(program.values[-2].size * program.recipe.rows >= peak)
                return program


def _weighted(rng: random.Random, weights: Mapping[T, int]) -> T:
    return rng.choices(list(weights), list(weights.values()))[0]


def _draw_recipe(rng: random.Random, theme: _Theme, rank: int) -> Recipe:
    transform = _weighted(rng, _TRANSFORMS)
    rows = rng.randint(2, 6) if transform == "scan" else 1
    last = (rng.choice(theme.last_axis),) if theme.last_axis else ()
    elements = 2 ** rng.uniform(*theme.sizes) / rows / math.prod(last)
    if transform == "vmap":
        lengths = _draw_shape(rng, rank + 1 - len(last), elements)
        rows, shape = lengths[0], lengths[1:] + last
    else:
        shape = _draw_shape(rng, rank - len(last), elements) + last
    return Recipe(
        seed=rng.randrange(1000),
        dtype=_weighted(rng, _DTYPES),
        shape=shape,
        bound=rng.choice((2, 2, 3, 3, 3, 7, 50)),
        is_constant=transform is None and rng.random() < 0.08,
        transform=transform,
        rows=rows,
        returns_more=transform is None and rng.random() < 0.1,
    )


def _draw_shape(rng: random.Random, rank: int, elements: float) -> Shape:
    """Return a shape of about this size. Some axes are short, and the others share the rest."""
    short = rng.randrange(rank) if rank else 0
    lengths = [rng.choice((1, 2, 2, 3, 3, 3, 4, 5, 6, 7, 8)) for _ in range(short)]
    for left in range(rank - short, 0, -1):
        rest = max(elements / math.prod(lengths), 1)
        share = 1 if left == 1 else rng.uniform(0.6, 1.4) / left
        lengths.append(length_near(rng, rest**share))
    rng.shuffle(lengths)
    return tuple(lengths)


def _draw_operations(rng: random.Random, theme: _Theme) -> list[str]:
    """Compilers merge like operations, so they often come in pairs."""
    names: list[str] = []
    for _ in range(rng.choice(theme.steps)):
        repeats = names and rng.random() < 0.2
        names.append(names[-1] if repeats else _weighted(rng, theme.operations))
    if rng.random() < theme.reduces:
        names.append("reduce")
    return names


def _with_steps(program: Program, names: list[str], rng: random.Random) -> Program:
    """Add steps, often along the axis of the one before. One that cannot follow is left out."""
    for name in names:
        for _ in range(_TRIES):
            given = {}
            if program.steps and rng.random() < 0.5:
                before = program.recipe.lines[-1].choices
                given = {"axis": before["axis"]} if "axis" in before else {}
            with contextlib.suppress(Rejected):
                program = program.then(RecipeLine(name, given), rng)
                break
    require(program.steps)
    return program
