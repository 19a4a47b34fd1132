"""Operations that move elements to places that are known when compiling."""

from wheelproof.hunting.choices import MOST_LENGTH, Choices
from wheelproof.hunting.values import Step, Value, require, with_length


def broadcast(x: Value, choose: Choices) -> Step:
    shape, axes = x.shape, [choose.number("axis", x.rank)]
    if choose.flag("twice", 0.3):
        axes = sorted([axes[0], choose.number("second axis", x.rank)])
        axes[1] += 1
    copies = 1
    for number, axis in enumerate(axes):
        length = choose.length(f"length {number}", MOST_LENGTH)
        shape = (*shape[:axis], length, *shape[axis:])
        copies *= length
    text = f"xp.broadcast_to(xp.expand_dims({x}, {tuple(axes)}), {shape})"
    return Step(text, shape, x.bound, ((x, copies),))


def reshape(x: Value, choose: Choices) -> Step:
    axis = choose.axis(x)
    length = x.shape[axis]
    form = choose.one_of("form", ("split", "split", "merge", "rotate"))
    if form == "merge" and axis > 0:
        shape = (*x.shape[: axis - 1], x.shape[axis - 1] * length, *x.shape[axis + 1 :])
    elif form == "rotate" and x.rank > 1:
        shape = (*x.shape[1:], x.shape[0])
    else:
        factor = choose.one_of("factor", [n for n in range(1, 65) if length % n == 0])
        parts = (length // factor, factor) if choose.flag("minor") else (factor, length // factor)
        shape = with_length(x.shape, axis, *parts)
    return Step(f"{x}.reshape{shape}", shape, x.bound, ((x, 1),))


def transpose(x: Value, choose: Choices) -> Step:
    left = list(range(x.rank))
    order: list[int] = []
    while left:
        order.append(left.pop(choose.number(f"place {len(order)}", len(left) - 1)))
    require(order != sorted(order))
    shape = tuple(x.shape[axis] for axis in order)
    return Step(f"xp.transpose({x}, {order})", shape, x.bound, ((x, 1),))


def reverse(x: Value, choose: Choices) -> Step:
    axis = choose.axis(x)
    shift = choose.signed("shift", x.shape[axis], chance=0.5)
    text = f"xp.roll({x}, {shift}, {axis})" if shift else f"xp.flip({x}, {axis})"
    return Step(text, x.shape, x.bound, ((x, 1),))


def static_slice(x: Value, choose: Choices) -> Step:
    axis = choose.axis(x)
    start = choose.length("start", x.shape[axis]) - 1
    stop = x.shape[axis] + 1 - choose.length("cut", x.shape[axis] - start)
    stride = 1 + choose.number("stride", 2, chance=0.5)
    shape = with_length(x.shape, axis, len(range(start, stop, stride)))
    return Step(f"{x}[{':, ' * axis}{start}:{stop}:{stride}]", shape, x.bound, ((x, 1),))


def pad(x: Value, choose: Choices) -> Step:
    axis = choose.axis(x)
    length = x.shape[axis]
    low, high = choose.signed("low", 4), choose.signed("high", 4)
    between = choose.number("between", 2, chance=0.3)
    require(min(low, 0) + min(high, 0) + length > 0)
    widths = [(0, 0, 0)] * x.rank
    widths[axis] = (low, high, between)
    fill = choose.signed("fill", 2)
    jax = f"lax.pad({x}, jnp.array({fill}, DTYPE), {widths})"
    numpy = f"padded({x}, {fill}, {widths})"
    shape = with_length(x.shape, axis, low + high + length + (length - 1) * between)
    return Step(jax, shape, max(x.bound, abs(fill)), ((x, 1),), numpy)


def concatenate(x: Value, choose: Choices) -> Step:
    axis = x.rank - 1 - choose.number("axis from the end", x.rank - 1, chance=0.5)
    parts = []
    for number in range(2 if choose.flag("three", 0.25) else 1):
        shape = x.shape
        if choose.flag(f"other length {number}", 0.35):
            shape = with_length(shape, axis, choose.length(f"length {number}", MOST_LENGTH))
        parts.append(choose.operand(f"part {number}", shape))
    parts.insert(choose.number("place", len(parts)), x)
    return Step(
        f"xp.concatenate([{', '.join(map(str, parts))}], {axis})",
        with_length(x.shape, axis, sum(part.shape[axis] for part in parts)),
        max(part.bound for part in parts),
        tuple((part, 1) for part in parts),
    )
