"""Operations that read or write at indices which are inputs."""

from wheelproof.hunting.choices import MOST_LENGTH, Choices
from wheelproof.hunting.values import Step, Value, with_length


def _slice_length(length: int, choose: Choices) -> int:
    part = choose.length("length", length)
    return max(length - part, 1) if choose.flag("most of it") else part


def dynamic_slice(x: Value, choose: Choices) -> Step:
    """A slice whose start may lie too far along, and is then clamped."""
    axis = choose.axis(x)
    length = _slice_length(x.shape[axis], choose)
    start = choose.start("start", 2 * (x.shape[axis] - length) + 2)
    jax = f"lax.dynamic_slice_in_dim({x}, {start}, {length}, {axis})"
    numpy = f"{x}[clamped({x}, {start}, {length}, {axis})]"
    return Step(jax, with_length(x.shape, axis, length), x.bound, ((x, 1),), numpy)


def dynamic_update(x: Value, choose: Choices) -> Step:
    axis = choose.axis(x)
    length = _slice_length(x.shape[axis], choose)
    room = x.shape[axis] - length
    shape = with_length(x.shape, axis, length)
    if choose.flag("from itself", 0.4):
        offset = choose.number("offset", room)
        update = Value(x.name, shape, x.bound, f"{{}}[{':, ' * axis}{offset}:{offset + length}]")
    else:
        update = choose.operand("update", shape)
    start = choose.start("start", 2 * room + 2)
    jax = f"lax.dynamic_update_slice_in_dim({x}, {update}, {start}, {axis})"
    numpy = f"updated({x}, {update}, {start}, {axis})"
    return Step(jax, x.shape, max(x.bound, update.bound), ((x, 1), (update, 1)), numpy)


def gather(x: Value, choose: Choices) -> Step:
    axis = choose.axis(x)
    count = choose.length("count", MOST_LENGTH)
    indices = choose.indices("indices", (count,), x.shape[axis] - 1)
    shape = with_length(x.shape, axis, count)
    return Step(f"{x}[{':, ' * axis}{indices}]", shape, x.bound, ((x, count),))


def scatter(x: Value, choose: Choices) -> Step:
    """Add or take the maximum at indices that may repeat. Setting has no single result there."""
    axis = choose.axis(x)
    length = choose.length("length", MOST_LENGTH)
    base = choose.operand("base", with_length(x.shape, axis, length))
    place = ":, " * axis + choose.indices("indices", (x.shape[axis],), length - 1)
    takes_maximum = choose.flag("maximum", 0.3)
    method, function = ("max", "maximum") if takes_maximum else ("add", "add")
    return Step(
        f"{base}.at[{place}].{method}({x})",
        base.shape,
        max(base.bound, x.bound) if takes_maximum else base.bound + x.shape[axis] * x.bound,
        None if takes_maximum else ((x, 1), (base, 1)),
        numpy=f"scattered(np.{function}, {base}, np.s_[{place}], {x})",
        work=32 * x.size,
    )
