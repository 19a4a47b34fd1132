"""What RDNA 4 does otherwise than RDNA 3. Its new entries of the table are in test_table.py."""

import numpy as np
import pytest

from emulator.harness import waves
from emulator.harness.assembler import RDNA4, assemble, handlers_in, steps_in
from emulator.harness.checking import form, mistakes
from emulator.harness.device import POISON
from emulator.harness.waves import ALL_LANES, EXEC, Waves, random_words
from emulator.references import REFERENCES
from emulator.references.rdna4 import BYTE_FLOATS, maximum, min_num
from wheelproof.emulator.decoding import rdna4

pytestmark = [pytest.mark.wheels, pytest.mark.on(RDNA4)]


@pytest.mark.parametrize(("new", "old"), rdna4.NAMES.items())
def test_a_renamed_instruction_is_the_one_that_llvm_takes_its_old_name_for(new, old):
    operands = "v[0:1], s1, v2, v3, v[4:5]" if "mad" in old else "s1, s2, s3"
    operands = "s1, 0x8001" if "addk" in old else operands
    file = assemble(f"{old} {operands}", target=RDNA4)
    assert file == assemble(f"{new} {operands}", target=RDNA4)
    assert "unsupported" not in handlers_in(file)
    assert [*map(bytes, steps_in(file))] == [*map(bytes, steps_in(assemble(f"{old} {operands}")))]


def halves(word):
    return np.uint32([word]).view(np.float16)


def of_low_half(name):
    return lambda a: [REFERENCES[name].compute(halves(a)[0]), 0]


FORMS = [
    *(
        form(f"v_s_{name}_f32 {{all}}", "f32 <- f32", REFERENCES[f"v_{name}_f32"].compute, ulps=1)
        for name in ("exp", "log", "rcp", "rsq", "sqrt")
    ),
    form(
        "v_s_rcp_f32 {0}, -|{1}|", "f32 <- f32", lambda a: REFERENCES["v_rcp_f32"].compute(-abs(a))
    ),
    form("v_s_sqrt_f16 {all}", "f16x2 <- u32", of_low_half("v_sqrt_f16")),
    form(
        "v_pk_maximum_f16 {all}",
        "f16x2 <- u32 u32",
        lambda *two: [*map(maximum, *map(halves, two))],
    ),
    form("v_dual_min_num_f32 {all} :: v_dual_mov_b32 v41, v1", "f32 <- f32 f32", min_num),
    form(
        "v_cvt_f32_fp8 {all} byte_sel:1", "f32 <- u32", lambda a: BYTE_FLOATS["fp8"][a >> 8 & 255]
    ),
]


@pytest.mark.parametrize("reference", FORMS)
def test_a_form(device, rng, reference):
    assert mistakes(device, rng, reference, is_scalar="v_s_" in reference.text)[:5] == []


@pytest.mark.parametrize("ending", ["", "ds_store_b32 v0, v0"], ids=["lone waves", "workgroups"])
def test_the_ids_of_a_workgroup_and_a_wave_are_in_the_trap_handlers_registers(device, ending):
    code = f"""
        s_load_b64 s[6:7], s[0:1]; s_lshr_b32 s8, ttmp7, 16; s_and_b32 s9, ttmp7, 0xffff
        v_mad_u32_u24 v4, s8, 3, s9; v_mad_u32_u24 v4, v4, 2, ttmp9; v_mad_u32_u24 v4, v4, 96, v0
        v_bfe_u32 v2, ttmp8, 25, 5; v_mov_b32 v3, s2; v_lshlrev_b32 v4, 3, v4
        global_store_b64 v4, v[2:3], s[6:7]; {ending}
    """
    wanted = {"system_sgpr_workgroup_id_y": 1, "system_sgpr_workgroup_id_z": 1}
    kernel, out = device.load(assemble(code, target=RDNA4, **wanted)), device.allocate(24 * 96 * 8)
    device.launch(kernel, out, groups=(2, 3, 4), threads=(96, 1, 1))
    found = device.download(out, (24, 96, 2))
    assert (found[..., 0] == np.arange(96) // 32).all()
    assert (found[..., 1] == POISON).all()


def test_a_split_barrier_holds_the_waves(device):
    barrier = "s_wait_dscnt 0; s_barrier_signal -1; s_barrier_wait -1; global_inv scope:SCOPE_SE"
    code = f"""
        s_load_b64 s[4:5], s[0:1]; s_wait_kmcnt 0; v_mov_b32 v3, v0; v_lshlrev_b32 v1, 2, v0
        v_add_nc_u32 v2, 160, v1; v_and_b32 v2, 511, v2; s_wait_alu 0xfffe
        .rept 2; ds_store_b32 v1, v3; {barrier}; ds_load_b32 v3, v2; {barrier}; .endr
        global_store_b32 v1, v3, s[4:5]; global_wb scope:SCOPE_SYS; s_wait_storecnt 0
    """
    kernel = device.load(assemble(code, target=RDNA4, group_segment_fixed_size=512))
    out = device.allocate(512)
    device.launch(kernel, out, threads=(128, 1, 1))
    assert np.array_equal(device.download(out, 128), np.roll(np.arange(128), -80))


def test_only_the_hint_to_return_changes_what_an_access_does(device, rng):
    before = Waves.random(rng, 1)
    before.v[0] = 4 * np.arange(32)
    base = device.allocate(128)
    before.s[:2, 0] = base % 2**32, base >> 32
    code = """
        global_store_b32 v0, v1, s[0:1] th:TH_STORE_NT scope:SCOPE_SYS
        global_atomic_add_u32 v0, v2, s[0:1] th:TH_ATOMIC_NT scope:SCOPE_DEV
        global_atomic_xor_b32 v8, v0, v3, s[0:1] th:TH_ATOMIC_RETURN scope:SCOPE_DEV
        global_atomic_sub_u32 v9, v0, v4, s[0:1] th:TH_ATOMIC_NT_RETURN
        global_load_b32 v10, v0, s[0:1] th:TH_LOAD_LU
    """
    total = before.v[1] + before.v[2]
    mixed = total ^ before.v[3]
    expected = before.with_vectors(v8=total, v9=mixed, v10=mixed - before.v[4])
    waves.run(device, code, before).require(expected)


@pytest.mark.parametrize("type_", ["u8", "i8", "u16", "i16"])
def test_scalar_loads_of_part_of_a_word_and_of_three(device, rng, type_):
    before, memory = Waves.random(rng, 1), random_words(rng, 8)
    size = int(type_[1:]) // 8
    base, values = device.upload(memory) + size, memory.view(f"{type_[0]}{size}")[1:]
    before.s[:3, 0] = base % 2**32, base >> 32, 2 * size
    expected = before.copy()
    expected.s[[4, 5, 6, 7, 0], 0] = values[[0, 1, 2, 3, 5]].astype(np.uint32)
    expected.s[8:11, 0] = memory[1:4]
    code = [f"s_load_{type_} s{4 + index}, s[0:1], {index * size}" for index in range(4)]
    code += [f"s_load_b96 s[8:10], s[0:1], {4 - size}"]
    code += [f"s_load_{type_} s0, s[0:1], s2 offset:{3 * size}"]
    waves.run(device, ";".join(code), before).require(expected)


ENCODERS = {
    "f16": np.float16,
    "bf16": lambda values: (np.float32(values).view(np.uint32) >> 16).astype(np.uint16),
    "iu8": np.int8,
    **{name: np.vectorize(values.index, [np.uint8]) for name, values in BYTE_FLOATS.items()},
}


@pytest.mark.parametrize(
    "elements",
    [
        pytest.param(name, marks=pytest.mark.executes(f"wmma_{name}".replace("iu8", "bytes")))
        for name in ("f16", "bf16", "iu8", "fp8_fp8", "fp8_bf8", "bf8_fp8", "bf8_bf8")
    ],
)
def test_wmma(device, rng, elements):
    """The places of the elements are those that AMD's matrix instruction calculator gives."""
    before = Waves.random(rng, 1, vectors=16)
    before.s[EXEC] = ALL_LANES
    a, b = rng.integers(-8, 9, (2, 16, 16))
    c = rng.integers(-9999, 9999, (16, 16))
    of_a, of_b = (elements.split("_") * 2)[:2]
    for first, rows in {0: ENCODERS[of_a](a), 4: ENCODERS[of_b](b.T)}.items():
        is_upper = np.arange(16) // (8 // rows.itemsize) % 2 == 1
        words = np.vstack([rows[:, ~is_upper], rows[:, is_upper]]).copy().view(np.uint32).T
        before.v[first : first + len(words)] = words
    sums, signs = ("i32", "neg_lo:[1,1,0]") if elements == "iu8" else ("f32", "")

    def in_registers(matrix):
        return np.hstack([matrix[:8], matrix[8:]]).astype(f"{sums[0]}4").view(np.uint32)

    before.v[8:] = in_registers(c)
    expected = before.copy()
    expected.v[8:] = in_registers(a @ b + c)
    factors = f"v[0:{len(words) - 1}], v[4:{len(words) + 3}]"
    code = f"v_wmma_{sums}_16x16x16_{elements} v[8:15], {factors}, v[8:15] {signs}"
    waves.run(device, code, before).require(expected)


@pytest.mark.parametrize(
    "text",
    [
        "s_mov_b32 s1, ttmp6",
        "s_barrier_signal m0",
        "s_barrier_wait 1",
        "s_barrier_signal_isfirst -1",
        "v_s_rcp_f32 s1, exec_lo",
        "flat_atomic_add_u32 v[0:1], v2 th:TH_ATOMIC_CASCADE_RT scope:SCOPE_DEV",
        "v_cvt_sr_fp8_f32 v1, v2, v3",
        "global_load_tr_b128 v[0:3], v[4:5], off",
        "v_wmma_f32_16x16x16_f16 v[0:7], v[8:11], v[12:15], v[0:7] neg_lo:[1,0,0]",
    ],
)
def test_what_is_not_understood_is_never_guessed_at(text):
    assert "unsupported" in handlers_in(assemble(text, target=RDNA4))
