"""Operations that slide a window, with strides, padding and both kinds of dilation."""

import math
from typing import NamedTuple

from wheelproof.hunting.choices import Choices
from wheelproof.hunting.values import Step, Value, require

_MOST_FEATURES = 64
_FEATURES_LAST = {1: ("NWC", "WIO", "NWC"), 2: ("NHWC", "HWIO", "NHWC")}
_FEATURES_FIRST = {1: ("NCW", "WIO", "NCW"), 2: ("NCHW", "HWIO", "NCHW")}


class _Sliding(NamedTuple):
    size: int = 1
    stride: int = 1
    low: int = 0
    high: int = 0
    base_dilation: int = 1
    dilation: int = 1

    def output_length(self, length: int) -> int:
        require(min(self.low, 0) + min(self.high, 0) + length > 0)
        padded = self.low + (length - 1) * self.base_dilation + 1 + self.high
        spare = padded - ((self.size - 1) * self.dilation + 1)
        require(spare >= 0)
        return spare // self.stride + 1


def _choose_sliding(choose: Choices, axis: int, *, may_crop: bool) -> _Sliding:
    padding = choose.signed if may_crop else choose.number
    return _Sliding(
        1 + choose.number(f"size {axis}", 4, chance=0.75),
        1 + choose.number(f"stride {axis}", 2, chance=0.5),
        padding(f"low {axis}", 4, chance=0.7),
        padding(f"high {axis}", 4, chance=0.7),
        1 + choose.number(f"base dilation {axis}", 2, chance=0.25),
        1 + choose.number(f"dilation {axis}", 2, chance=0.15),
    )


def _arguments(slidings: list[_Sliding]) -> tuple[tuple[int, ...], str]:
    """Return the window's shape, and the text of its strides, padding and two dilations."""
    sizes, strides, lows, highs, base_dilations, dilations = zip(*slidings, strict=True)
    return sizes, f"{strides}, {list(zip(lows, highs, strict=True))}, {base_dilations}, {dilations}"


def window(x: Value, choose: Choices) -> Step:
    slidings = [_Sliding()] * x.rank
    for number in range(2 if choose.flag("two axes", 0.7) else 1):
        slidings[choose.axis(x, f"axis {number}")] = _choose_sliding(choose, number, may_crop=False)
    shape = tuple(map(_Sliding.output_length, slidings, x.shape))
    sizes, rest = _arguments(slidings)
    terms = math.prod(sizes)
    work = 2 * terms * math.prod(shape)
    if not choose.flag("maximum"):
        jax = f"lax.reduce_window({x}, np.array(0, DTYPE), lax.add, {sizes}, {rest})"
        numpy = f"sum(taps({x}, 0, {sizes}, {rest}))"
        return Step(jax, shape, terms * x.bound, ((x, terms),), numpy, work)
    # A window of nothing but padding gives minus infinity, which later steps must not meet.
    maxima = f"lax.reduce_window({x}, lowest(DTYPE), lax.max, {sizes}, {rest})"
    numpy = f"np.max(taps({x}, {-x.bound}, {sizes}, {rest}), 0)"
    return Step(f"jnp.maximum({maxima}, {-x.bound})", shape, x.bound, None, numpy, work)


def convolution(x: Value, choose: Choices) -> Step:
    rank = 3 if choose.flag("one dimension", 0.25) else 4
    lengths = (1,) * (rank - x.rank) + x.shape
    lengths = (math.prod(lengths[: 1 - rank]), *lengths[1 - rank :])
    image = str(x) if lengths == x.shape else f"{x}.reshape{lengths}"
    features_first = choose.flag("features first", 0.3)
    if features_first:
        batch, features, *space = lengths
    else:
        batch, *space, features = lengths
    divisors = [n for n in range(1, min(features, _MOST_FEATURES) + 1) if features % n == 0]
    groups = divisors[choose.number("groups", len(divisors) - 1, chance=0.25)]
    outputs = groups * choose.length("outputs", _MOST_FEATURES // groups)
    slidings = [_choose_sliding(choose, axis, may_crop=True) for axis in range(rank - 2)]
    places = tuple(map(_Sliding.output_length, slidings, space))
    sizes, rest = _arguments(slidings)
    kernel = choose.operand("kernel", (*sizes, features // groups, outputs))

    shape, layout = (batch, *places, outputs), _FEATURES_LAST[rank - 2]
    numpy = f"convolved({image}, {kernel}, {rest}, {groups})"
    if features_first:
        shape, layout = (batch, outputs, *places), _FEATURES_FIRST[rank - 2]
        numpy = f"convolved(np.moveaxis({image}, 1, -1), {kernel}, {rest}, {groups})"
        numpy = f"np.moveaxis({numpy}, -1, 1)"
    taps, results = math.prod(sizes), batch * math.prod(places)
    return Step(
        f"lax.conv_general_dilated({image}, {kernel}, {rest}, {layout}, {groups})",
        shape,
        taps * features // groups * x.bound * kernel.bound,
        ((x, taps * outputs * kernel.bound), (kernel, results * x.bound)),
        numpy,
        work=taps * results * features * outputs,
        is_approximate=True,
    )
