"""The forms of arithmetic that decoding/ rewrites as entries of the table."""

import operator as op

import numpy as np
import pytest

from emulator.harness import waves
from emulator.harness.checking import form, mistakes
from emulator.harness.waves import EXEC, VCC, Waves, lanes_of, masks_of
from emulator.references import REFERENCES
from emulator.references.floats import flushed, fma
from emulator.references.integers import dot_of_bytes
from emulator.references.notation import Reference, field, signed_field

pytestmark = pytest.mark.wheels


def half(word, index):
    return np.uint16(field(word, 16 * index, 16)).view(np.float16)


def wide(word, index):
    return np.float32(half(word, index))


def clamped(a):
    return min(a, 1) if a > 0 else 0


def signs_and_clamps():
    for t in ("f16", "f32", "f64"):
        three = f"{t} <- {t} {t} {t}"
        yield form(
            f"v_fma_{t} {{0}}, -{{1}}, |{{2}}|, -|{{3}}|",
            three,
            lambda a, b, c: fma(-a, abs(b), -abs(c)),
        )
        yield form(f"v_fma_{t} {{all}} clamp", three, lambda *all_: clamped(fma(*all_)))
        yield form(
            f"v_cmp_lt_{t} {{0}}, |{{1}}|, -{{2}}", f"mask <- {t} {t}", lambda a, b: abs(a) < -b
        )
        yield form(f"v_mul_{t} {{all}}, neg(2.0)", f"{t} <- {t}", lambda a: a * -2)
    for n in (16, 32):
        yield form(
            f"v_cndmask_b{n} {{0}}, -{{1}}, |{{2}}|, {{3}}",
            f"u{n} <- u{n} u{n} mask",
            lambda a, b, bit, sign=2 ** (n - 1): (a ^ sign, b % sign)[bit],
        )
    yield form("v_cvt_f32_f16 {0}, -|{1}|", "f32 <- f16", lambda a: -abs(a))
    yield form("v_cvt_f16_f32 {all} clamp", "f16 <- f32", clamped)


def sums_into_the_result():
    for unit, t, literal in [
        ("v", "f32", 0x40490000),
        ("v", "f16", 0x4248),
        ("s", "f32", 0x40490000),
    ]:
        k, two = np.dtype(f"f{int(t[1:]) // 8}").type(3.140625), f"{t} <- {t} {t}"
        yield form(f"{unit}_fmaak_{t} {{all}}, {literal}", two, lambda a, b, k=k: fma(a, b, k))
        yield form(
            f"{unit}_fmamk_{t} {{0}}, {{1}}, {literal}, {{2}}", two, lambda a, b, k=k: fma(a, k, b)
        )
    for n in (16, 32):
        start, three = f"v_mov_b{n} {{0}}, {{3}}; v_fmac_f{n}", f"f{n} <- f{n} f{n} f{n}"
        yield form(f"{start} {{0}}, {{1}}, {{2}}", three, fma)
        yield form(f"{start} {{0}}, -{{1}}, {{2}}", three, lambda a, b, c: fma(-a, b, c))
    yield form(
        "v_mov_b32 {0}, {3}; v_dot2acc_f32_f16 {0}, {1}, {2}",
        "f32 <- u32 u32 f32",
        REFERENCES["v_dot2_f32_f16"].compute,
        ulps=1,
    )
    yield form(
        "v_mov_b32 {0}, {3}; v_pk_fmac_f16 {0}, {1}, {2}",
        "f16x2 <- u32 u32 u32",
        lambda *all_: [fma(*(half(word, i) for word in all_)) for i in (0, 1)],
    )
    yield form(
        "s_mov_b32 {0}, {2}; s_cmov_b32 {0}, {1}", "u32 <- u32 u32 scc", lambda a, b, c: (b, a)[c]
    )


def short_constants():
    for bits in (0x7FFF, 0x8000, 0xFFFF, 2):
        k, start = signed_field(bits, 0, 16), "s_mov_b32 {0}, {1}"
        yield form(f"s_movk_i32 {{0}}, {bits}", "i32 <- i32", lambda _, k=k: k)
        yield form(f"{start}; s_mulk_i32 {{0}}, {bits}", "i32 <- i32", lambda a, k=k: a * k)
        yield form(
            f"{start}; s_addk_i32 {{0}}, {bits}",
            "i32 scc <- i32",
            lambda a, k=k: (a + k, not -(2**31) <= a + k < 2**31),
        )
        yield form(f"s_cmpk_lt_i32 {{0}}, {bits}", "scc <- i32", lambda a, k=k: a < k)
        yield form(f"s_cmpk_ge_u32 {{0}}, {bits}", "scc <- u32", lambda a, k=bits: a >= k)


def packed():
    def by_halves(name, part):
        compute = REFERENCES[name].compute
        return lambda *words: sum(
            compute(*(part(word, at, 16) for word in words)) % 2**16 << at for at in (0, 16)
        )

    names = "add_u16 sub_u16 add_i16 sub_i16 mul_lo_u16 min_u16 max_u16 min_i16 max_i16"
    names += " lshlrev_b16 lshrrev_b16 ashrrev_i16 mad_u16 mad_i16 add_u16.clamp sub_i16.clamp"
    for name in names.split():
        plain = f"v_{name}".replace("add", "add_nc").replace("sub", "sub_nc")
        yield form(
            "v_pk_{} {{all}} {}".format(*name.partition(".")[::2]),
            "u32 <- u32 u32" + " u32" * ("mad" in name),
            by_halves(plain, signed_field if "i16" in name else field),
        )
    for name in ("add", "mul", "min", "max"):
        yield form(
            f"v_pk_{name}_f16 {{all}} op_sel:[1,0] op_sel_hi:[0,1] neg_lo:[1,0] neg_hi:[0,1]",
            "f16x2 <- u32 u32",
            lambda a, b, f=REFERENCES[f"v_{name}_f16"].compute: [
                f(-half(a, 1), half(b, 0)),
                f(half(a, 0), -half(b, 1)),
            ],
        )
    yield form(
        "v_mov_b32 {0}, {1}; v_pk_fma_f16 {0}, {0}, {2}, {3} op_sel_hi:[0,1,0] clamp",
        "f16x2 <- u32 u32 u32",
        lambda a, b, c: [clamped(fma(half(a, 0), half(b, i), half(c, 0))) for i in (0, 1)],
    )
    for signs, parts in {"0,0": (field, field), "0,1": (field, signed_field)}.items():
        text = f"v_dot4_i32_iu8 {{all}} neg_lo:[{signs},0]"
        yield form(text, "u32 <- u32 u32 u32", dot_of_bytes(*parts))


def mixed_precision():
    yield form(
        "v_fma_mix_f32 {0}, -{1}, |{2}|, {3} op_sel:[1,0,0] op_sel_hi:[1,0,1]",
        "f32 <- u32 f32 u32",
        lambda a, b, c: fma(-wide(a, 1), abs(b), wide(c, 0)),
    )
    yield form(
        "v_fma_mix_f32 {0}, {1}, 2.0, 1.0 op_sel_hi:[1,0,1]",
        "f32 <- u32",
        lambda a: wide(a, 0) * 2 + 1,
    )
    yield form(
        "v_fma_mixlo_f16 {all} op_sel_hi:[0,1,0]; v_fma_mixhi_f16 {all} op_sel_hi:[0,1,0] clamp",
        "f16x2 <- f32 u32 f32",
        lambda a, b, c: [fma(a, wide(b, 0), c), clamped(fma(a, wide(b, 0), c))],
    )


def short_encodings():
    """These name VCC, or write EXEC."""
    for name, t in [("lt_f32", "f32"), ("ge_u16", "u16"), ("ne_i64", "i64"), ("nlt_f16", "f16")]:
        test = REFERENCES[f"v_cmp_{name}"].compute
        yield form(f"v_cmp_{name}_e32 vcc_lo, {{all}}", f"vcc <- {t} {t}", test)
        for size in ("e32", "e64"):
            yield form(
                f"s_mov_b32 s50, exec_lo; v_cmpx_{name}_{size} {{1}}, {{2}}; "
                "s_mov_b32 {0}, exec_lo; s_mov_b32 exec_lo, s50",
                f"mask <- {t} {t}",
                test,
            )
    yield form(
        "v_add_co_ci_u32_e32 {0}, vcc_lo, {1}, {2}, vcc_lo",
        "u32 vcc <- u32 u32 vcc",
        REFERENCES["v_add_co_ci_u32"].compute,
    )
    yield form("v_add_co_u32 {0}, null, {1}, {2}", "u32 <- u32 u32", op.add)
    yield form("v_add_co_ci_u32 {0}, null, {1}, {2}, {3}", "u32 <- u32 u32 mask", lambda *x: sum(x))
    yield form("v_cndmask_b32_e32 {all}, vcc_lo", "u32 <- u32 u32 vcc", lambda a, b, c: (a, b)[c])


FORMS = [*signs_and_clamps(), *sums_into_the_result(), *short_constants()]
FORMS += [*packed(), *mixed_precision(), *short_encodings()]


@pytest.mark.parametrize("reference", FORMS)
def test_a_form(device, rng, reference):
    is_scalar = "v_" not in reference.text.replace("mov_", "")
    has_halves = "16" in "".join(reference.results + reference.sources).replace("f16x2", "")
    for halves in [(1, 0, 1, 0), (0, 1, 0, 1)][: 1 + has_halves]:
        assert mistakes(device, rng, reference, is_scalar=is_scalar, halves=halves)[:5] == []


CONSTANTS = {
    "v_mov_b32 v8, -16": [0xFFFFFFF0],
    "v_mov_b32 v8, 0xfedcba98": [0xFEDCBA98],
    "v_mov_b32 v8, -4.0": [0xC0800000],
    "v_add_f32 v8, 0.15915494, 0": [0x3E22F983],
    "v_add_f32 v8, 64, 0": [64],
    "v_add_f32 v8, -|0xc0490fdb|, 0": [0xC0490FDB],
    "v_pack_b32_f16 v8, 0.15915494, -0.5": [0xB8003118],
    "v_pack_b32_f16 v8, 0xc248, 3": [0x0003C248],
    "v_cvt_f32_f16 v8, 2.0": [0x40000000],
    "v_mad_u32_u16 v8, -2, 1, 0": [0xFFFE],
    "v_mad_u32_u16 v8, 0x3c00, 1, 0": [0x3C00],
    "v_mad_i32_i16 v8, 0x8001, 1, 0": [0xFFFF8001],
    "v_pk_add_f16 v8, 1.0, 0": [0x00003C00],
    "v_pk_add_f16 v8, 1.0, 0 op_sel_hi:[0,0]": [0x3C003C00],
    "v_pk_add_f16 v8, 0x42484400, 0": [0x42484400],
    "v_pk_add_u16 v8, -2, 0": [0xFFFFFFFE],
    "v_pk_add_u16 v8, 1.0, 0": [0x3F800000],
    "v_pk_add_u16 v8, 0x12345678, 0": [0x12345678],
    "v_add_f64 v[8:9], 0.15915494309189532, 0": [0x6DC9C882, 0x3FC45F30],
    "v_add_f64 v[8:9], 0xc0091234, 0": [0, 0xC0091234],
    "v_add_f64 v[8:9], 5, 0": [5, 0],
    "v_add_f64 v[8:9], lit(0x5), 0": [0, 5],
    "v_lshlrev_b64 v[8:9], 0, -3": [0xFFFFFFFD, 0xFFFFFFFF],
    "v_lshlrev_b64 v[8:9], 0, 1.0": [0, 0x3FF00000],
    "v_lshlrev_b64 v[8:9], 0, 0x87654321": [0x87654321, 0],
    "v_ashrrev_i64 v[8:9], 0, 0x87654321": [0x87654321, 0xFFFFFFFF],
    "s_mov_b64 s[50:51], 0x87654321; v_lshlrev_b64 v[8:9], 0, s[50:51]": [0x87654321, 0],
    "s_add_f16 s50, 1.0, 0x4200; v_mov_b32 v8, s50": [0x4400],
    "v_mad_u64_u32 v[8:9], null, -1, 2, null": [0xFFFFFFFE, 1],
}


@pytest.mark.parametrize(("code", "words"), CONSTANTS.items(), ids=CONSTANTS)
def test_a_constant_has_the_bits_that_suit_its_operand(device, rng, code, words):
    before = Waves.random(rng, 2)
    expected = before.with_vectors(**dict(zip(("v8", "v9"), words, strict=False)))
    waves.run(device, code, before).require(expected)


def test_scalar_registers_as_sources(device, rng):
    before = Waves.random(rng)
    s = np.repeat(before.s, 32, axis=1)
    code = """
        v_sub_nc_u32 v1, s2, v2; v_lshlrev_b64 v[8:9], 0, s[4:5]; v_xor_b32 v3, vcc_lo, exec_lo
        s_mov_b32 m0, s6; v_mov_b32 v4, m0; v_mad_u32_u16 v5, s7, 1, 0 op_sel:[1,0,0,0]
        v_pk_add_u16 v6, s7, 0 op_sel:[1,0] op_sel_hi:[0,0]; v_mov_b32 v7, src_scc
    """
    expected = before.with_vectors(v1=s[2] - before.v[2], v8=s[4], v9=s[5], v3=s[VCC] ^ s[EXEC])
    expected = expected.with_vectors(
        v4=s[6], v5=s[7] >> 16, v6=s[7] >> 16 | s[7] << 16, v7=s[waves.SCC]
    )
    waves.run(device, code, before).require(expected)


def test_a_result_may_overwrite_its_sources(device, rng):
    before = Waves.random(rng)
    v = before.v.astype(np.uint64)
    total = v[2] * v[3] + (v[3] | v[4] << 32)
    expected = before.with_vectors(v2=total, v3=total >> 32, v5=v[5] + v[6] + lanes_of(before.s[1]))
    expected.s[1] = masks_of((v[5] + v[6] + lanes_of(before.s[1])) >> 32) & before.s[EXEC]
    code = "v_mad_u64_u32 v[2:3], null, v2, v3, v[3:4]; v_add_co_ci_u32 v5, s1, v5, v6, s1"
    waves.run(device, code, before).require(expected)


def test_both_halves_of_a_dual_instruction_read_before_either_writes(device, rng):
    before = Waves.random(rng)
    floats = rng.integers(-99, 99, before.v.shape).astype(np.float32)
    v = before.v = floats.view(np.uint32)
    code = """
        v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0
        v_dual_fmac_f32 v2, v3, v4 :: v_dual_add_nc_u32 v3, v2, v5
        v_dual_cndmask_b32 v6, v7, v8 :: v_dual_fmaak_f32 v7, v6, v9, 0x41200000
        v_dual_mul_f32 v10, v8, v9 :: v_dual_lshlrev_b32 v11, 3, v8
    """
    expected = before.with_vectors(
        v0=v[1],
        v1=v[0],
        v2=(floats[3] * floats[4] + floats[2]).view(np.uint32),
        v3=v[2] + v[5],
        v6=np.where(lanes_of(before.s[VCC]), v[8], v[7]),
        v7=(floats[6] * floats[9] + 10).view(np.uint32),
        v10=(floats[8] * floats[9]).view(np.uint32),
        v11=v[8] << 3,
    )
    waves.run(device, code, before).require(expected)


FLUSHED = """v_add_f32 v_mul_f32 v_fma_f32 v_min_f32 v_max_f32 v_med3_f32 v_floor_f32 v_ldexp_f32
    v_fract_f32 v_frexp_mant_f32 v_frexp_exp_i32_f32 v_cmp_eq_f32 v_cvt_f64_f32 v_cvt_f32_f64
    v_add_f64 v_fma_f64 v_max_f64 v_cmp_lt_f64 v_mul_f16 v_fma_f16 v_cvt_f32_f16"""


@pytest.mark.parametrize("name", FLUSHED.split())
def test_the_mode_that_flushes_subnormals_of_f32_and_of_nothing_else(device, rng, name):
    plain = REFERENCES[name]

    def flush(value, type_):
        return flushed(np.float32(value)) if type_ == "f32" else value

    def compute(*sources):
        result = flush(plain.compute(*map(flush, sources, plain.sources)), plain.results[0])
        # AMD does not say whether a result that rounds up to the least normal is flushed.
        is_open = name in ("v_mul_f32", "v_fma_f32", "v_ldexp_f32") and abs(result) == 2.0**-126
        return None if is_open else result

    reference = Reference(plain.results, plain.sources, compute, plain.text, 0)
    assert mistakes(device, rng, reference, float_denorm_mode_32=0)[:5] == []


@pytest.mark.executes("flush_subnormals")
def test_a_kernel_can_change_the_mode(device, rng):
    before = Waves.random(rng)
    code = """
        v_add_f32 v1, 1, 2; s_denorm_mode 12; v_add_f32 v2, 1, 2
        v_add_f64 v[4:5], 1, 2; v_add_f32 v6, 1, 2; s_denorm_mode 15; v_add_f32 v3, 1, 2
    """
    waves.run(device, code, before).require(before.with_vectors(v1=3, v2=0, v3=3, v4=3, v5=0, v6=0))
