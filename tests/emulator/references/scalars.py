"""Scalar instructions on integers."""

import operator as op

from emulator.references.integers import ORDERINGS
from emulator.references.notation import define, digits, field, saturate, signed_field, width

LOGIC = {
    "and": op.and_,
    "or": op.or_,
    "xor": op.xor,
    "and_not1": lambda a, b: a & ~b,
    "or_not1": lambda a, b: a | ~b,
}
INVERTED_LOGIC = {
    "nand": lambda a, b: ~a | ~b,
    "nor": lambda a, b: ~a & ~b,
    "xnor": lambda a, b: a ^ ~b,
}


def sets_scc(name, signature, compute):
    """Define an instruction that also says in SCC whether its result is not zero."""
    size = 2 ** width(signature.split()[0])
    with_scc = signature.replace("<-", "scc <-")
    define(name, with_scc, lambda *given: (compute(*given), compute(*given) % size != 0))


for n in (32, 64):
    u, i = f"u{n}", f"i{n}"
    define(f"s_mov_b{n}", f"{u} <- {u}", lambda a: a)
    define(f"s_cselect_b{n}", f"{u} <- {u} {u} scc", lambda a, b, scc: (b, a)[scc])
    define(f"s_bitcmp0_b{n}", f"scc <- {u} u32", lambda a, b, n=n: field(a, b % n, 1) == 0)
    define(f"s_bitcmp1_b{n}", f"scc <- {u} u32", lambda a, b, n=n: field(a, b % n, 1) == 1)
    sets_scc(f"s_not_b{n}", f"{u} <- {u}", op.invert)
    sets_scc(f"s_bcnt1_i32_b{n}", f"u32 <- {u}", int.bit_count)
    sets_scc(f"s_lshl_b{n}", f"{u} <- {u} u32", lambda a, b, n=n: a * 2 ** (b % n))
    sets_scc(f"s_lshr_b{n}", f"{u} <- {u} u32", lambda a, b, n=n: a // 2 ** (b % n))
    sets_scc(f"s_ashr_i{n}", f"{i} <- {i} u32", lambda a, b, n=n: a // 2 ** (b % n))
    for t, part in {u: field, i: signed_field}.items():
        sets_scc(
            f"s_bfe_{t}", f"{t} <- {t} u32", lambda a, b, n=n, f=part: f(a, b % n, field(b, 16, 7))
        )
    for name, logic in (LOGIC | INVERTED_LOGIC).items():
        sets_scc(f"s_{name}_b{n}", f"{u} <- {u} {u}", logic)

for name, logic in (LOGIC | {"and_not0": lambda a, b: ~a & b}).items():
    define(
        f"s_{name}_saveexec_b32",
        "u32 exec scc <- u32 exec",
        lambda a, old, f=logic: (old, f(a, old), f(a, old) % 2**32 != 0),
    )

for t in ("u32", "i32"):

    def with_overflow(exact, t=t):
        return lambda *given: (exact(*given), saturate(exact(*given), t) != exact(*given))

    two = f"{t} scc <- {t} {t}"
    define(f"s_add_{t}", two, with_overflow(op.add))
    define(f"s_sub_{t}", two, with_overflow(op.sub))
    define(f"s_min_{t}", two, lambda a, b: (min(a, b), a < b))
    define(f"s_max_{t}", two, lambda a, b: (max(a, b), a >= b))
    for name, test in (ORDERINGS | {"lg": op.ne}).items():
        define(f"s_cmp_{name}_{t}", f"scc <- {t} {t}", test)

CARRYING = "u32 scc <- u32 u32"
define("s_addc_u32", f"{CARRYING} scc", with_overflow(lambda a, b, scc: a + b + scc, "u32"))
define("s_subb_u32", f"{CARRYING} scc", with_overflow(lambda a, b, scc: a - b - scc, "u32"))
for n in (1, 2, 3, 4):
    define(f"s_lshl{n}_add_u32", CARRYING, with_overflow(lambda a, b, n=n: a * 2**n + b, "u32"))

for name in ("ll", "lh", "hl", "hh"):
    low, high = (16 * (letter == "h") for letter in name)
    define(
        f"s_pack_{name}_b32_b16",
        "u32 <- u32 u32",
        lambda a, b, low=low, high=high: field(a, low, 16) + field(b, high, 16) * 2**16,
    )

for bit in (0, 1):
    define(
        f"s_bitset{bit}_b32",
        "u32 <- u32 u32",
        lambda a, old, bit=bit: old + (bit - field(old, a % 32, 1)) * 2 ** (a % 32),
        text=f"s_mov_b32 {{0}}, {{2}}; s_bitset{bit}_b32 {{0}}, {{1}}",
    )

define("s_mul_i32", "i32 <- i32 i32", op.mul)
define("s_sext_i32_i8", "i32 <- u32", lambda a: signed_field(a, 0, 8))
define("s_sext_i32_i16", "i32 <- u32", lambda a: signed_field(a, 0, 16))
define("s_clz_i32_u64", "i32 <- u64", lambda a: digits(a, 64).find("1"))
define("s_ctz_i32_b64", "i32 <- u64", lambda a: digits(a, 64)[::-1].find("1"))
define("s_bfm_b64", "u64 <- u32 u32", lambda a, b: (2 ** (a % 64) - 1) * 2 ** (b % 64))
define("s_cmp_eq_u64", "scc <- u64 u64", op.eq)
define("s_cmp_lg_u64", "scc <- u64 u64", op.ne)
sets_scc("s_abs_i32", "i32 <- i32", abs)
sets_scc("s_absdiff_i32", "i32 <- i32 i32", lambda a, b: abs(signed_field(a - b, 0, 32)))
