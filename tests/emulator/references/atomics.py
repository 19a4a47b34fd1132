"""Atomics: the value that is left in LDS. test_memory.py runs them in the other spaces."""

import operator as op

from emulator.references.floats import is_signalling, maximum, minimum
from emulator.references.notation import define, width


def atomic(name, type_, compute, in_lds=None, data=1, **options):
    t = type_.replace("b", "u")
    size = f"b{width(t)}"
    operands = ", ".join(["{2}", "{3}"][:data])
    result = f"v[42:{41 + width(t) // 32}], " if in_lds and "rtn" in in_lds else ""
    text = f"""
        v_mbcnt_lo_u32_b32 v40, -1, 0; v_lshlrev_b32 v40, 3, v40; ds_store_{size} v40, {{1}}
        ds_{in_lds or name}_{type_} {result}v40, {operands}; ds_load_{size} {{0}}, v40
    """
    define(f"atomic_{name}_{type_}", f"{t} <- {t}" + f" {t}" * data, compute, text=text, **options)


for n in (32, 64):
    atomic("add", f"u{n}", op.add)
    atomic("sub", f"u{n}", op.sub)
    atomic("inc", f"u{n}", lambda old, limit: old + 1 if old < limit else 0)
    for k in "ui":
        atomic("min", f"{k}{n}", min)
        atomic("max", f"{k}{n}", max)
    for name, logic in {"and": op.and_, "or": op.or_, "xor": op.xor}.items():
        atomic(name, f"b{n}", logic)
    atomic("swap", f"b{n}", lambda old, new: new, "storexchg_rtn")
    atomic("cmpswap", f"b{n}", lambda old, new, seen: new if old == seen else old, "cmpstore", 2)


def unless_signalling(compute):
    """LLVM takes these for minnum and maxnum, which leave a signalling NaN open."""
    return lambda a, b: None if is_signalling(a) or is_signalling(b) else compute(a, b)


atomic("add", "f32", op.add)
atomic("min", "f32", unless_signalling(minimum))
atomic("max", "f32", unless_signalling(maximum))
