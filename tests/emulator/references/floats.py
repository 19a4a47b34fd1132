"""Instructions on floats, vector and scalar, and conversions."""

import functools
import math
import operator as op
from fractions import Fraction

import numpy as np

from emulator.references.integers import ORDERINGS
from emulator.references.notation import define, field, saturate

FLOATS = {"f16": np.float16, "f32": np.float32, "f64": np.float64}


def rounded(exact, float_):
    """Return the float that is nearest to a fraction, or the even one of two."""
    about = np.finfo(float_)
    size = abs(exact)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, about.minexp) - about.nmant)
    size = round(size / unit) * unit
    nearest = float_(math.inf if size >= 2**about.maxexp else float(size))
    return -nearest if exact < 0 else nearest


def fma(a, b, c):
    if not (math.isfinite(a) and math.isfinite(b)) or a == 0 or b == 0:
        return a * b + c
    if not math.isfinite(c):
        return c
    return rounded(Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c)), type(a))


def is_signalling(a):
    bits = int.from_bytes(a.tobytes(), "little") if a != a else None
    return bits is not None and not field(bits, np.finfo(a).nmant - 1, 1)


def is_subnormal(a):
    return 0 < abs(a) < np.finfo(a).smallest_normal


def flushed(a):
    return np.copysign(type(a)(0), a) if is_subnormal(a) else a


def extreme(choose, a, b):
    numbers = [x for x in (a, b) if x == x]
    if is_signalling(a) or is_signalling(b) or not numbers:
        return type(a)("nan")
    return choose(numbers, key=lambda x: (x, math.copysign(1, x)))


minimum, maximum = functools.partial(extreme, min), functools.partial(extreme, max)


def median(a, b, c):
    if a != a or b != b or c != c:
        return minimum(minimum(a, b), c)
    greatest = max(a, b, c)
    return maximum(b, c) if greatest == a else maximum(a, c) if greatest == b else maximum(a, b)


def is_in_class(a, classes):
    if a != a:
        return field(classes, 0 if is_signalling(a) else 1, 1)
    kind = "zero" if a == 0 else "inf" if np.isinf(a) else "tiny" if is_subnormal(a) else "normal"
    order = ["-inf", "-normal", "-tiny", "-zero", "+zero", "+tiny", "+normal", "+inf"]
    return field(classes, 2 + order.index("+-"[int(np.signbit(a))] + kind), 1)


def fixed_up(quotient, below, above):
    if not all(math.isfinite(x) and x != 0 for x in (below, above)):
        return above / below
    # The pseudocode has errata for a quotient that is lost. test_division.py covers those.
    if quotient != quotient or above / below == 0:
        return None
    return -abs(quotient) if (below < 0) != (above < 0) else abs(quotient)


def ldexp(a, exponent):
    return np.ldexp(np.float64(a), max(-5000, min(exponent, 5000)))


def fraction(a):
    return np.minimum(a - np.floor(a), np.nextafter(type(a)(1), type(a)(0)))


def to_integer(a, type_):
    return 0 if a != a else int(saturate(float(a), type_))


def of_turns(function, a):
    """Return sin or cos of 2 pi a. None at a zero: AMD bounds the absolute error there."""
    if not math.isfinite(a):
        return math.nan
    value = function(math.tau * math.remainder(float(a), 1))
    return None if abs(a) >= 0.25 and abs(value) < 1e-15 else value


ROUNDINGS = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "rndne": np.rint}
COMPARISONS = ORDERINGS | {"lg": lambda a, b: a < b or a > b, "o": lambda a, b: a == a and b == b}
COMPARISONS |= {
    "u" if name == "o" else f"n{name}": lambda a, b, test=test: not test(a, b)
    for name, test in COMPARISONS.items()
}

for t in FLOATS:
    one, two, three = f"{t} <- {t}", f"{t} <- {t} {t}", f"{t} <- {t} {t} {t}"
    units = "v" if t == "f64" else "vs"
    integer = "i16" if t == "f16" else "i32"
    for unit in units:
        for name, rounding in ROUNDINGS.items():
            define(f"{unit}_{name}_{t}", one, rounding)
        for name, test in COMPARISONS.items():
            define(f"{unit}_cmp_{name}_{t}", f"{'mask' if unit == 'v' else 'scc'} <- {t} {t}", test)
        for name, exact in {"add": op.add, "mul": op.mul, "min": minimum, "max": maximum}.items():
            define(f"{unit}_{name}_{t}", two, exact)
    define(f"v_fma_{t}", three, fma)
    define(f"v_div_fixup_{t}", three, fixed_up)
    define(f"v_fract_{t}", one, fraction)
    define(f"v_ldexp_{t}", f"{one} {integer}", ldexp)
    define(f"v_frexp_mant_{t}", one, lambda a: math.frexp(a)[0])
    define(f"v_frexp_exp_{integer}_{t}", f"{integer} <- {t}", lambda a: math.frexp(a)[1])
    define(f"v_cmp_class_{t}", f"mask <- {t} u{integer[1:]}", is_in_class)
    define(
        f"clamp_{t}",
        one,
        lambda a: np.clip(a, 0, 1) if a > 0 else 0,
        text=f"v_mul_{t} {{all}}, 1.0 clamp",
    )

for t in ("f16", "f32"):
    one, two, three = f"{t} <- {t}", f"{t} <- {t} {t}", f"{t} <- {t} {t} {t}"
    define(f"v_sub_{t} s_sub_{t}", two, op.sub)
    define(f"v_subrev_{t}", two, lambda a, b: b - a)
    define(f"s_fma_{t}", three, fma, text=f"s_mov_b32 {{0}}, {{3}}; s_fmac_{t} {{0}}, {{1}}, {{2}}")
    define(f"v_min3_{t}", three, lambda a, b, c: minimum(minimum(a, b), c))
    define(f"v_max3_{t}", three, lambda a, b, c: maximum(maximum(a, b), c))
    define(f"v_minmax_{t}", three, lambda a, b, c: maximum(minimum(a, b), c))
    define(f"v_maxmin_{t}", three, lambda a, b, c: minimum(maximum(a, b), c))
    define(f"v_med3_{t}", three, median)
    define(f"v_sin_{t}", one, functools.partial(of_turns, math.sin), ulps=1)
    define(f"v_cos_{t}", one, functools.partial(of_turns, math.cos), ulps=1)

# AMD promises these to 1 ULP, and for f32 with subnormals flushed in any mode.
ROOTS = {"rcp": np.reciprocal, "sqrt": np.sqrt, "rsq": lambda a: np.reciprocal(np.sqrt(a))}
for name, exact in (ROOTS | {"exp": np.exp2, "log": np.log2}).items():
    define(f"v_{name}_f16", "f16 <- f16", lambda a, f=exact: f(np.float64(a)), ulps=1)
    define(
        f"v_{name}_f32" + " v_rcp_iflag_f32" * (name == "rcp"),
        "f32 <- f32",
        lambda a, f=exact: flushed(np.float32(f(np.float64(flushed(a))))),
        ulps=1,
    )
for name, exact in ROOTS.items():
    define(f"v_{name}_f64", "f64 <- f64", lambda a, f=exact: f(np.longdouble(a)), ulps=1)

define("v_mul_dx9_zero_f32", "f32 <- f32 f32", lambda a, b: a * b if a and b else 0)


def unscaled_operand(operand, below, above):
    """Only the cases in which the pseudocode has no errata. test_division.py covers the rest."""
    if below == 0 or above == 0:
        return math.nan, 0
    is_moderate = all(2.0**-40 < abs(x) < 2.0**40 for x in (below, above))
    return (operand, 0) if is_moderate else (None, None)


for t in ("f32", "f64"):
    define(f"v_div_scale_{t}", f"{t} mask <- {t} {t} {t}", unscaled_operand)
    define(
        f"v_div_fmas_{t}",
        f"{t} <- {t} {t} {t} vcc",
        lambda a, b, c, is_scaled: None if is_scaled else fma(a, b, c),
    )


@functools.cache
def two_over_pi():
    """Return its first 1,201 binary digits, by Machin's formula."""
    one = 2**1300

    def arccot(x):
        return sum((-1) ** k * (one // x ** (2 * k + 1) // (2 * k + 1)) for k in range(300))

    return 2**1202 * one // (16 * arccot(5) - 4 * arccot(239))


def trig_preop(a, segment):
    exponent = field(int(a.view(np.uint64)), 52, 11)
    shift = segment % 32 * 53 + max(exponent - 1077, 0)
    digits = field(two_over_pi() << shift, 1201 - 53, 53)
    return math.ldexp(digits, -53 - shift + 128 * (exponent >= 1968))


define("v_trig_preop_f64", "f64 <- f64 u32", trig_preop)


def dot_of_pairs(widen, a, b, c):
    """AMD does not say how the sum is rounded, so only sums in which nothing cancels count."""
    terms = [float(c), *(widen(field(a, at, 16)) * widen(field(b, at, 16)) for at in (0, 16))]
    return None if min(terms) < 0 < max(terms) else terms[0] + terms[1] + terms[2]


for name, widen in {
    "f16": lambda bits: float(np.uint16(bits).view(np.float16)),
    "bf16": lambda bits: float(np.uint32(bits << 16).view(np.float32)),
}.items():
    define(
        f"v_dot2_f32_{name}", "f32 <- u32 u32 f32", functools.partial(dot_of_pairs, widen), ulps=1
    )

# Conversions.

for pair in ("f32_u32", "f32_i32", "f32_f16", "f16_f32"):
    define(f"v_cvt_{pair} s_cvt_{pair}", pair.replace("_", " <- "), float)
for pair in ("f32_f64", "f64_f32", "f64_u32", "f64_i32", "f16_u16", "f16_i16"):
    define(f"v_cvt_{pair}", pair.replace("_", " <- "), float)
for pair in ("u32_f32", "i32_f32", "u32_f64", "i32_f64", "u16_f16", "i16_f16"):
    names = f"v_cvt_{pair}" + f" s_cvt_{pair}" * pair.endswith("f32")
    define(names, pair.replace("_", " <- "), functools.partial(to_integer, type_=pair[:3]))
for n in range(4):
    define(f"v_cvt_f32_ubyte{n}", "f32 <- u32", lambda a, n=n: field(a, 8 * n, 8))


def toward_zero(a):
    nearest = np.float16(a)
    return np.nextafter(nearest, np.float16(0)) if abs(nearest) > abs(a) else nearest


define("s_cvt_hi_f32_f16", "f32 <- u32", lambda a: np.uint16(a // 2**16).view(np.float16))
define("v_cvt_floor_i32_f32", "i32 <- f32", lambda a: to_integer(np.floor(a), "i32"))
define("v_cvt_nearest_i32_f32", "i32 <- f32", lambda a: to_integer(np.floor(a + 0.5), "i32"))
define("v_pack_b32_f16", "f16x2 <- f16 f16", lambda a, b: [a, b])
define(
    "v_cvt_pk_rtz_f16_f32 s_cvt_pk_rtz_f16_f32",
    "f16x2 <- f32 f32",
    lambda a, b: [toward_zero(a), toward_zero(b)],
)
