"""The instructions that are new in RDNA 4."""

import functools
import math
import operator as op

import numpy as np

from emulator.harness.assembler import RDNA4
from emulator.references import atomics, notation
from emulator.references.floats import FLOATS
from emulator.references.notation import field

define = functools.partial(notation.define, target=RDNA4)
atomic = functools.partial(atomics.atomic, target=RDNA4)

for name, exact in {"add_nc": op.add, "sub_nc": op.sub, "mul": op.mul}.items():
    define(f"s_{name}_u64", "u64 <- u64 u64", exact)


def extreme(choose, nan_wins, *values):
    numbers = [x for x in values if x == x]
    if not numbers or (nan_wins and len(numbers) < len(values)):
        return math.nan
    return choose(numbers, key=lambda x: (x, math.copysign(1, x)))


min_num, max_num, minimum, maximum = (
    functools.partial(extreme, choose, nan_wins) for nan_wins in (0, 1) for choose in (min, max)
)


def median(*values):
    if any(x != x for x in values):
        return min_num(*values)
    dropped = values.index(max(values))
    return max_num(*values[:dropped], *values[dropped + 1 :])


OF_TWO = {"min_num": min_num, "max_num": max_num, "minimum": minimum, "maximum": maximum}
OF_THREE = {
    "min3_num": min_num,
    "max3_num": max_num,
    "med3_num": median,
    "minimum3": minimum,
    "maximum3": maximum,
    "minmax_num": lambda a, b, c: max_num(min_num(a, b), c),
    "maxmin_num": lambda a, b, c: min_num(max_num(a, b), c),
    "minimummaximum": lambda a, b, c: maximum(minimum(a, b), c),
    "maximumminimum": lambda a, b, c: minimum(maximum(a, b), c),
}
for t in FLOATS:
    for name, exact in OF_TWO.items():
        define(f"v_{name}_{t}" + f" s_{name}_{t}" * (t != "f64"), f"{t} <- {t} {t}", exact)
for t in ("f16", "f32"):
    for name, exact in OF_THREE.items():
        define(f"v_{name}_{t}", f"{t} <- {t} {t} {t}", exact)


def byte_floats(digits, bias, ending):
    """Return the value of each byte, by OCP's definition. `ending` has the last positive ones."""
    sizes = [
        math.ldexp(fraction + 2**digits * (exponent > 0), max(exponent, 1) - bias - digits)
        for exponent, fraction in (divmod(bits, 2**digits) for bits in range(128 - len(ending)))
    ]
    return [sign * size for sign in (1.0, -1.0) for size in sizes + ending]


BYTE_FLOATS = {
    "fp8": byte_floats(3, 7, [math.nan]),
    "bf8": byte_floats(2, 15, [math.inf] + [math.nan] * 3),
}


def nearest(values, a):
    """What would round to the number after the greatest becomes the byte that follows it."""
    if a != a:
        return math.nan
    sizes = [size for size in values[:128] if math.isfinite(size)]
    sizes.append(2 * sizes[-1] - sizes[-2])
    size = min(abs(float(a)), sizes[-1])
    bits = min(range(len(sizes)), key=lambda bits: (abs(sizes[bits] - size), bits % 2))
    return math.copysign(values[bits], a)


for name, values in BYTE_FLOATS.items():
    define(f"v_cvt_f32_{name}", "f32 <- u32", lambda a, values=values: values[a % 256])
    define(
        f"v_cvt_pk_f32_{name}",
        "f32 f32 <- u16",
        lambda a, values=values: (values[a % 256], values[a // 256]),
        text=f"v_cvt_pk_f32_{name} v[40:41], {{2}}; v_mov_b32 {{0}}, v40; v_mov_b32 {{1}}, v41",
    )
    define(
        f"v_cvt_pk_{name}_f32",
        "f32 f32 <- f32 f32",
        lambda a, b, values=values: (nearest(values, a), nearest(values, b)),
        text=f"""
            v_cvt_pk_{name}_f32 v40.h, {{2}}, {{3}}
            v_cvt_f32_{name} {{0}}, v40 byte_sel:2; v_cvt_f32_{name} {{1}}, v40 byte_sel:3
        """,
    )


def sum_of_f16(a, b):
    total = np.uint16(a).view(np.float16) + np.uint16(b).view(np.float16)
    return int(total.view(np.uint16)) if total == total else None


def sum_of_bf16(a, b):
    total = sum((float(np.uint32(it << 16).view(np.float32)) for it in (a, b)), -0.0)
    if math.isfinite(total):
        unit = 2.0 ** (max(math.frexp(total)[1], -125) - 8)
        total = math.copysign(round(total / unit) * unit, total)
    return int(np.float32(total).view(np.uint32)) >> 16 if total == total else None


def by_halves(add, a, b):
    low, high = (add(field(a, at, 16), field(b, at, 16)) for at in (0, 16))
    return None if None in (low, high) else low + high * 2**16


atomic("min_num", "f32", min_num)
atomic("max_num", "f32", max_num)
for name, add in {"f16": sum_of_f16, "bf16": sum_of_bf16}.items():
    define(
        f"atomic_pk_add_{name}",
        "u32 <- u32 u32",
        functools.partial(by_halves, add),
        text=f"""
            v_mbcnt_lo_u32_b32 v40, -1, 0; v_lshlrev_b32 v40, 2, v40; ds_store_b32 v40, {{1}}
            ds_pk_add_{name} v40, {{2}}; ds_load_b32 {{0}}, v40
        """,
    )
