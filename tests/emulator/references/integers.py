"""Vector instructions on integers, and those that the scalar unit has in the same form."""

import operator as op

from emulator.references.notation import define, digits, field, saturate, signed_field

ORDERINGS = {"lt": op.lt, "eq": op.eq, "le": op.le, "gt": op.gt, "ge": op.ge}

for t in ("u16", "i16", "u32", "i32", "u64", "i64"):
    for name, test in (ORDERINGS | {"ne": op.ne}).items():
        define(f"v_cmp_{name}_{t}", f"mask <- {t} {t}", test)

for t in ("u16", "i16", "u32", "i32"):
    two, three = f"{t} <- {t} {t}", f"{t} <- {t} {t} {t}"
    define(f"v_min_{t}", two, min)
    define(f"v_max_{t}", two, max)
    define(f"v_min3_{t}", three, min)
    define(f"v_max3_{t}", three, max)
    define(f"v_med3_{t}", three, lambda *all_: sorted(all_)[1])
    sums = {"add": op.add, "sub": op.sub} | ({"subrev": lambda a, b: b - a} if t == "u32" else {})
    for name, exact in sums.items():
        define(f"v_{name}_nc_{t}", two, exact)
        define(f"v_{name}_nc_{t}.clamp", two, lambda a, b, f=exact, t=t: saturate(f(a, b), t))

for t in ("u32", "i32"):
    define(f"v_minmax_{t}", f"{t} <- {t} {t} {t}", lambda a, b, c: max(min(a, b), c))
    define(f"v_maxmin_{t}", f"{t} <- {t} {t} {t}", lambda a, b, c: min(max(a, b), c))
    define(f"v_mul_hi_{t} s_mul_hi_{t}", f"{t} <- {t} {t}", lambda a, b: a * b // 2**32)

for n in (16, 32):
    define(f"v_mov_b{n}", f"u{n} <- u{n}", lambda a: a)
    define(f"v_not_b{n}", f"u{n} <- u{n}", op.invert)
    define(f"v_cndmask_b{n}", f"u{n} <- u{n} u{n} mask", lambda a, b, bit: (a, b)[bit])
    define(f"v_mul_lo_u{n}", f"u{n} <- u{n} u{n}", op.mul)
    for name, logic in {"and": op.and_, "or": op.or_, "xor": op.xor}.items():
        define(f"v_{name}_b{n}", f"u{n} <- u{n} u{n}", logic)
    for k in "ui":
        name = f"v_mad_{k}16" if n == 16 else f"v_mad_{k}32_{k}16"
        define(name, f"{k}{n} <- {k}16 {k}16 {k}{n}", lambda a, b, c: a * b + c)

for n, count in {16: "u16", 32: "u32", 64: "u32"}.items():
    define(f"v_lshlrev_b{n}", f"u{n} <- {count} u{n}", lambda a, b, n=n: b * 2 ** (a % n))
    define(f"v_lshrrev_b{n}", f"u{n} <- {count} u{n}", lambda a, b, n=n: b // 2 ** (a % n))
    define(f"v_ashrrev_i{n}", f"i{n} <- {count} i{n}", lambda a, b, n=n: b // 2 ** (a % n))

ONE, TWO, THREE = "u32 <- u32", "u32 <- u32 u32", "u32 <- u32 u32 u32"
for k, part in {"u": field, "i": signed_field}.items():

    def product(a, b, part=part):
        return part(a, 0, 24) * part(b, 0, 24)

    define(f"v_mul_{k}32_{k}24", TWO, product)
    define(f"v_mul_hi_{k}32_{k}24", TWO, lambda a, b, f=product: f(a, b) // 2**32)
    define(f"v_mad_{k}32_{k}24", THREE, lambda a, b, c, f=product: f(a, b) + c)
    define(f"v_bfe_{k}32", f"{k}32 <- {k}32 u32 u32", lambda a, b, c, f=part: f(a, b % 32, c % 32))
    define(
        f"v_mad_{k}64_{k}32",
        f"{k}64 mask <- {k}32 {k}32 {k}64",
        lambda a, b, c: (a * b + c, field(a * b + c, 64, 1)),
    )

for name, exact in {
    "add": lambda a, b, carry=0: a + b + carry,
    "sub": lambda a, b, borrow=0: a - b - borrow,
    "subrev": lambda a, b, borrow=0: b - a - borrow,
}.items():

    def with_carry(*sources, exact=exact):
        return exact(*sources), exact(*sources) not in range(2**32)

    define(f"v_{name}_co_u32", "u32 mask <- u32 u32", with_carry)
    define(f"v_{name}_co_ci_u32", "u32 mask <- u32 u32 mask", with_carry)

define("v_bfrev_b32 s_brev_b32", ONE, lambda a: int(digits(a, 32)[::-1], 2))
define("v_clz_i32_u32 s_clz_i32_u32", ONE, lambda a: digits(a, 32).find("1"))
define("v_ctz_i32_b32 s_ctz_i32_b32", ONE, lambda a: digits(a, 32)[::-1].find("1"))
define("v_cls_i32 s_cls_i32", "i32 <- i32", lambda a: digits(a, 32).find("0" if a < 0 else "1"))
define("v_bfm_b32 s_bfm_b32", TWO, lambda a, b: (2 ** (a % 32) - 1) * 2 ** (b % 32))
define("v_xnor_b32", TWO, lambda a, b: a ^ ~b)
define("v_bcnt_u32_b32", TWO, lambda a, b: a.bit_count() + b)
define("v_mbcnt_lo_u32_b32", f"{TWO} lane", lambda a, b, lane: (a % 2**lane).bit_count() + b)
define("v_mbcnt_hi_u32_b32", f"{TWO} lane", lambda a, b, at: ((a << 32) % 2**at).bit_count() + b)
define("v_add3_u32", THREE, lambda *all_: sum(all_))
define("v_or3_b32", THREE, lambda a, b, c: a | b | c)
define("v_xor3_b32", THREE, lambda a, b, c: a ^ b ^ c)
define("v_and_or_b32", THREE, lambda a, b, c: a & b | c)
define("v_xad_u32", THREE, lambda a, b, c: (a ^ b) + c)
define("v_lshl_add_u32", THREE, lambda a, b, c: a * 2 ** (b % 32) + c)
define("v_add_lshl_u32", THREE, lambda a, b, c: (a + b) * 2 ** (c % 32))
define("v_lshl_or_b32", THREE, lambda a, b, c: a * 2 ** (b % 32) | c)
define("v_bfi_b32", THREE, lambda a, b, c: c ^ (b ^ c) & a)
define("v_sad_u32", THREE, lambda a, b, c: abs(a - b) + c)
define("v_alignbit_b32", f"{TWO} u16", lambda a, b, c: field(a * 2**32 + b, c % 32, 32))
define("v_alignbyte_b32", f"{TWO} u16", lambda a, b, c: field(a * 2**32 + b, c % 4 * 8, 32))
define("v_cvt_u32_u16", "u32 <- u16", lambda a: a)
define("v_cvt_i32_i16", "i32 <- i16", lambda a: a)
for k in "ui":
    define(
        f"v_cvt_pk_{k}16_{k}32",
        f"u32 <- {k}32 {k}32",
        lambda a, b, t=f"{k}16": saturate(a, t) % 2**16 + saturate(b, t) * 2**16,
    )


def permuted_bytes(a, b, selectors):
    data = (a * 2**32 + b).to_bytes(8, "little")
    choices = [*data, *(255 * (byte >= 128) for byte in data[1::2]), 0, 255]
    picked = (choices[min(selector, 13)] for selector in selectors.to_bytes(4, "little"))
    return int.from_bytes(bytes(picked), "little")


def dot_of_bytes(part_of_a, part_of_b):
    return lambda a, b, c: (
        c + sum(part_of_a(a, at, 8) * part_of_b(b, at, 8) for at in range(0, 32, 8))
    )


define("v_perm_b32", THREE, permuted_bytes)
define("v_dot4_u32_u8", THREE, dot_of_bytes(field, field))
define(
    "v_dot4_i32_iu8",
    THREE,
    dot_of_bytes(signed_field, field),
    text="v_dot4_i32_iu8 {all} neg_lo:[1,0,0]",
)
