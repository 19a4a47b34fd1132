"""Operations that compute: element by element, along an axis, and products."""

import math

from wheelproof.hunting.choices import MOST_LENGTH, Choices
from wheelproof.hunting.values import Step, Value, require, with_length


def unary(x: Value, choose: Choices) -> Step:
    steps = [
        Step(f"{x} * 2", x.shape, 2 * x.bound, ((x, 2),)),
        Step(f"-{x}", x.shape, x.bound, ((x, 1),)),
        Step(f"{x} + 1", x.shape, x.bound + 1, ((x, 1),)),
        Step(f"{x} * {x}", x.shape, x.bound**2, ((x, 2 * x.bound),)),
        Step(f"xp.square({x})", x.shape, x.bound**2, ((x, 2 * x.bound),)),
        Step(f"xp.abs({x})", x.shape, x.bound, None),
        Step(f"xp.maximum({x}, 0)", x.shape, x.bound, None),
        Step(f"xp.clip({x}, -2, 2)", x.shape, 2, None),
    ]
    return choose.one_of("function", steps)


def binary(x: Value, choose: Choices) -> Step:
    y = choose.operand("other", x.shape)
    if choose.flag("swapped"):
        x, y = y, x
    product = Step(f"{x} * {y}", x.shape, x.bound * y.bound, ((x, y.bound), (y, x.bound)))
    steps = [
        Step(f"{x} + {y}", x.shape, x.bound + y.bound, ((x, 1), (y, 1))),
        Step(f"{x} - {y}", x.shape, x.bound + y.bound, ((x, 1), (y, 1))),
        product,
        product,
        Step(f"xp.maximum({x}, {y})", x.shape, max(x.bound, y.bound), None),
        Step(f"xp.minimum({x}, {y})", x.shape, max(x.bound, y.bound), None),
    ]
    return choose.one_of("function", steps)


def select(x: Value, choose: Choices) -> Step:
    """`where`, by a mask that is an input, so that no rounding can flip it."""
    mask = choose.indices("mask", x.shape[choose.number("mask axes", x.rank) :], 1)
    y = choose.operand("other", x.shape)
    return Step(f"xp.where({mask} > 0, {x}, {y})", x.shape, max(x.bound, y.bound), ((x, 1), (y, 1)))


def reduce(x: Value, choose: Choices) -> Step:
    axes = {choose.axis(x)}
    extent = choose.one_of("extent", ("one", "one", "several", "all"))
    for axis in range(x.rank):
        if extent == "all" or (extent == "several" and choose.flag(f"over {axis}")):
            axes.add(axis)
    keeps = choose.flag("keeps axes", 0.15)
    shape = x.shape
    for axis in sorted(axes, reverse=True):
        shape = with_length(shape, axis, 1) if keeps else with_length(shape, axis)
    function = choose.one_of("function", (*["sum"] * 7, "max", "min"))
    text = f"xp.{function}({x}, {tuple(sorted(axes))}{', keepdims=True' if keeps else ''})"
    if function == "sum":
        return Step(text, shape, x.bound * (x.size // math.prod(shape)), ((x, 1),))
    return Step(text, shape, x.bound, None)


def dot(x: Value, choose: Choices) -> Step:
    axis = choose.axis(x)
    terms, rest = x.shape[axis], with_length(x.shape, axis)
    form = choose.one_of("form", ("right", "left", "vector", "batched"))
    columns = 1 if form == "vector" else choose.length("columns", MOST_LENGTH)
    shape = (*rest, columns)
    if form == "vector":
        y = choose.operand("other", (terms,))
        text, shape = f"xp.tensordot({x}, {y}, ({axis}, 0))", rest
    elif form == "left":
        y = choose.operand("other", (columns, terms))
        text, shape = f"xp.tensordot({y}, {x}, (1, {axis}))", (columns, *rest)
    elif form == "batched" and x.rank > 2:
        y = choose.operand("other", (*rest[:-1], terms, columns))
        text = f"xp.moveaxis({x}, {axis}, -1) @ {y}"
    else:
        y = choose.operand("other", (terms, columns))
        text = f"xp.tensordot({x}, {y}, ({axis}, 0))"
    work = x.size * columns
    gains = ((x, columns * y.bound), (y, work // y.size * x.bound))
    # Products run far faster than other work does.
    return Step(text, shape, terms * x.bound * y.bound, gains, work=work // 8)


def cross(x: Value, choose: Choices) -> Step:
    axes = [axis for axis in range(x.rank) if x.shape[axis] >= 3]
    vector_axes = [axis for axis in axes if x.shape[axis] == 3]
    axis = choose.one_of("axis", (vector_axes or axes)[::-1])
    shape = with_length(x.shape, axis, 3)
    y = choose.operand("other", shape)
    vectors = str(x) if shape == x.shape else f"{x}[{':, ' * axis}:3]"
    gains = ((x, 2 * y.bound), (y, 2 * x.bound))
    return Step(f"xp.cross({vectors}, {y}, axis={axis})", shape, 2 * x.bound * y.bound, gains)


def cumsum(x: Value, choose: Choices) -> Step:
    axis = choose.axis(x)
    terms = x.shape[axis]
    return Step(f"xp.cumsum({x}, {axis})", x.shape, terms * x.bound, ((x, terms),), work=8 * x.size)


def sort(x: Value, choose: Choices) -> Step:
    require(x.size <= 2**15)  # Sorting is slow on a CPU.
    return Step(f"xp.sort({x}, {choose.axis(x)})", x.shape, x.bound, None, work=128 * x.size)
