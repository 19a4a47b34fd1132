"""v_div_scale, v_div_fmas and v_div_fixup, in the sequences that LLVM makes of a division."""

import numpy as np
import pytest

from emulator.harness import waves
from emulator.harness.checking import Operand, floats_agree
from emulator.harness.samples import samples
from emulator.harness.waves import ALL_LANES, EXEC, Waves

pytestmark = pytest.mark.wheels

F32 = """
    v_div_scale_f32 v6, null, v4, v4, v2; v_rcp_f32 v7, v6; v_div_scale_f32 v8, vcc_lo, v2, v4, v2
    s_denorm_mode 15; v_fma_f32 v9, -v6, v7, 1.0; v_fmac_f32 v7, v9, v7; v_mul_f32 v9, v8, v7
    v_fma_f32 v10, -v6, v9, v8; v_fmac_f32 v9, v10, v7; v_fma_f32 v6, -v6, v9, v8
    s_denorm_mode {mode}; v_div_fmas_f32 v6, v6, v7, v9; v_div_fixup_f32 v0, v6, v4, v2
"""
F64 = """
    v_div_scale_f64 v[6:7], null, v[4:5], v[4:5], v[2:3]; v_rcp_f64 v[8:9], v[6:7]
    .rept 2
    v_fma_f64 v[10:11], -v[6:7], v[8:9], 1.0; v_fma_f64 v[8:9], v[8:9], v[10:11], v[8:9]
    .endr
    v_div_scale_f64 v[10:11], vcc_lo, v[2:3], v[4:5], v[2:3]; v_mul_f64 v[0:1], v[10:11], v[8:9]
    v_fma_f64 v[6:7], -v[6:7], v[0:1], v[10:11]; v_div_fmas_f64 v[6:7], v[6:7], v[8:9], v[0:1]
    v_div_fixup_f64 v[0:1], v[6:7], v[4:5], v[2:3]
"""


def pairs(rng, type_, float_, count):
    """Return operands of which most give a quotient near one end of the range, or beyond."""
    about, bits = np.finfo(float_), f"u{float_().itemsize}"
    above, below = (samples(rng, type_, count).astype(bits).view(float_) for _ in range(2))
    ends = [about.minexp, about.minexp - about.nmant, about.maxexp, about.maxexp * 3 // 4]
    exponents = rng.choice(ends, count) + rng.integers(-about.nmant, about.nmant, count) // 2
    mantissas = np.where(rng.random(count) < 0.3, 1, rng.uniform(1, 2, count)).astype(float_)
    aimed = np.ldexp(mantissas, np.frexp(below)[1] + exponents.astype(np.int32))
    return np.where(rng.random(count) < 0.6, aimed, above), below


def flushed(values):
    return np.where(abs(values) < np.finfo(values.dtype).smallest_normal, values * 0, values)


@pytest.mark.parametrize(("type_", "mode"), [("f32", 3), ("f32", 0), ("f64", 3), ("f64", 0)])
def test_the_sequence_gives_the_quotient_of_ieee_754(device, rng, type_, mode):
    """In mode 0 a wave flushes the subnormals of f32."""
    float_, bits, code = (np.float32, "u4", F32) if type_ == "f32" else (np.float64, "u8", F64)
    least_normal = np.finfo(float_).smallest_normal
    before = Waves.random(rng, 2048)
    before.s[EXEC] = ALL_LANES
    with np.errstate(all="ignore"):
        above, below = pairs(rng, type_, float_, before.v.shape[1])
        expected = above / below
        assert np.sum((expected != 0) & (abs(expected) < least_normal)) > 1000
        if (type_, mode) == ("f32", 0):
            expected = flushed(flushed(above) / flushed(below))
    Operand(type_, "v", 2).write(before, above.view(bits))
    Operand(type_, "v", 4).write(before, below.view(bits))

    after = waves.run(device, code.format(mode=12 + mode), before, float_denorm_mode_32=mode)

    found = Operand(type_, "v", 0).read(after).astype(bits).view(float_)
    wrong = np.flatnonzero(~floats_agree(found, expected))[:5]
    assert [[float(it[at]).hex() for it in (above, below, found, expected)] for at in wrong] == []
