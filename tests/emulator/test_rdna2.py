"""What RDNA 2 does otherwise than RDNA 3."""

import itertools

import numpy as np
import pytest

from emulator.harness import waves
from emulator.harness.assembler import RDNA2, assemble, handlers_in, steps_in
from emulator.harness.checking import form, mistakes
from emulator.harness.device import POISON, Stopped
from emulator.harness.waves import Waves, random_words
from emulator.references import REFERENCES
from emulator.references.integers import dot_of_bytes
from emulator.references.notation import field, signed_field
from wheelproof.emulator.decoding import rdna2

pytestmark = [pytest.mark.wheels, pytest.mark.on(RDNA2)]


def with_operands(name):
    reference = REFERENCES[rdna2.NAMES[name].replace("dot2acc", "dot2")]
    types = [it for it in reference.results + reference.sources if it not in ("scc", "exec")]
    operands = [
        f"{name[0]}[{2 * at}:{2 * at + 1}]" if "64" in type_ else f"{name[0]}{2 * at}"
        for at, type_ in enumerate(types[:3])
    ]
    return f"{name} {', '.join(operands)}"


def accesses():
    wide = {"dword": "v2", "dwordx2": "v[2:3]", "dwordx3": "v[2:4]", "dwordx4": "v[2:5]"}
    loads = ["ubyte", "sbyte", "ushort", "sshort", "ubyte_d16", "sbyte_d16_hi", "short_d16"]
    for name, data in (wide | dict.fromkeys(loads, "v2")).items():
        yield f"global_load_{name} {data}, v0, s[0:1] offset:-8 glc dlc"
    for name, data in (wide | dict.fromkeys(["byte", "short", "short_d16_hi"], "v2")).items():
        yield f"flat_store_{name} v[0:1], {data} offset:8"
    for count in (2, 4, 8, 16):
        yield f"s_load_dwordx{count} s[16:{15 + count}], s[0:1], 0x10"
    for name in ("add", "sub", "inc", "smin", "umin", "smax", "umax", "and", "or", "xor", "swap"):
        yield f"global_atomic_{name} v4, v0, v2, s[0:1] glc"
        yield f"global_atomic_{name}_x2 v0, v[2:3], s[0:1]"
    yield from (f"global_atomic_{name} v0, v2, s[0:1]" for name in ("fmin", "fmax"))
    yield "global_atomic_cmpswap v4, v0, v[2:3], s[0:1] glc"
    yield "global_atomic_cmpswap_x2 v[6:7], v0, v[2:5], s[0:1] glc"
    yield from ("ds_read_u16_d16_hi v1, v0", "ds_write_b8 v0, v1", "ds_wrxchg_rtn_b32 v1, v0, v2")
    for far in ("", "st64"):
        yield f"ds_read2{far}_b32 v[2:3], v0 offset0:1 offset1:5"
        yield f"ds_write2{far}_b64 v0, v[2:3], v[4:5] offset0:1 offset1:5"


@pytest.mark.parametrize("text", [*map(with_operands, rdna2.NAMES), *accesses()])
def test_an_old_name_is_the_instruction_that_llvm_takes_it_for_on_rdna_3(text):
    file = assemble(text, target=RDNA2)
    assert "unsupported" not in handlers_in(file)
    assert [*map(bytes, steps_in(file))] == [*map(bytes, steps_in(assemble(text)))]


def half(word, index):
    return np.uint16(field(word, 16 * index, 16)).view(np.float16)


def replaced(word, first, width, value):
    return word + (value % 2**width - field(word, first, width)) * 2**first


PARTS = {f"BYTE_{n}": (8 * n, 8) for n in range(4)} | {"WORD_0": (0, 16), "WORD_1": (16, 16)}
TWO, THREE = "u32 <- u32 u32", "u32 <- u32 u32 u32"


def sdwa():
    for (name, part), (other, other_part) in itertools.pairwise(
        [*PARTS.items(), ("DWORD", (0, 32))]
    ):
        yield form(
            f"v_sub_nc_u32_sdwa {{0}}, sext({{1}}), {{2}} src0_sel:{name} src1_sel:{other}",
            TWO,
            lambda a, b, p=part, q=other_part: signed_field(a, *p) - field(b, *q),
        )
    for name in ("BYTE_0", "BYTE_2", "WORD_1"):
        for unused, place in {
            "PAD": lambda old, first, width, value: field(value, 0, width) << first,
            "SEXT": lambda old, first, width, value: signed_field(value, 0, width) << first,
            "PRESERVE": replaced,
        }.items():
            yield form(
                "v_mov_b32 {0}, {1}; v_add_nc_u32_sdwa {0}, {0}, {2} "
                f"dst_sel:{name} dst_unused:UNUSED_{unused}",
                TWO,
                lambda a, b, place=place, part=PARTS[name]: place(a, *part, a + b),
            )
    yield form(
        "v_sub_f16_sdwa {0}, -|{1}|, {2} dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:WORD_1",
        "f16x2 <- u32 u32",
        lambda a, b: [0, -abs(half(a, 1)) - half(b, 0)],
    )
    yield form(
        "v_mul_f16_sdwa {all}, -2.0 dst_unused:UNUSED_PAD src0_sel:WORD_1 src1_sel:WORD_0",
        "f16x2 <- u32",
        lambda a: [half(a, 1) * -2, 0],
    )
    yield form("v_cvt_f32_f16_sdwa {all} src0_sel:WORD_1", "f32 <- u32", lambda a: half(a, 1))
    yield form(
        "v_cmp_lt_i16_sdwa {0}, sext({1}), {2} src0_sel:BYTE_1 src1_sel:WORD_1",
        "mask <- u32 u32",
        lambda a, b: signed_field(a, 8, 8) < signed_field(b, 16, 16),
    )
    yield form(
        "v_cndmask_b32_sdwa {all}, vcc_lo src0_sel:BYTE_3 src1_sel:WORD_0",
        f"{TWO} vcc",
        lambda a, b, bit: b % 2**16 if bit else a >> 24,
    )
    yield form(
        "v_add_co_ci_u32_sdwa {0}, vcc_lo, {1}, {2}, vcc_lo src1_sel:WORD_1",
        "u32 vcc <- u32 u32 vcc",
        lambda a, b, carry: REFERENCES["v_add_co_ci_u32"].compute(a, b >> 16, carry),
    )


SIGNED_DOT = dot_of_bytes(signed_field, signed_field)
FORMS = [
    *sdwa(),
    form("v_dot4_i32_i8 {all}", THREE, SIGNED_DOT),
    form("v_mov_b32 {0}, {3}; v_dot4c_i32_i8 {0}, {1}, {2}", THREE, SIGNED_DOT),
    form(
        "v_mov_b32 {0}, {3}; v_add_nc_u16 {0}, {1}, {2}",
        THREE,
        lambda a, b, old: replaced(old, 0, 16, a + b),
    ),
    form(
        "v_mov_b32 {0}, {3}; v_mad_u16 {0}, {1}, {2}, {0} op_sel:[1,0,0,1]",
        THREE,
        lambda a, b, old: replaced(old, 16, 16, (a >> 16) * b + old),
    ),
    form(
        "v_mbcnt_lo_u32_b32 v40, -1, 0; v_lshlrev_b32 v40, 2, v40; ds_write_b32 v40, {2}; "
        "ds_cmpst_rtn_b32 {1}, v40, {3}, {4}; ds_read_b32 {0}, v40",
        "u32 u32 <- u32 u32 u32",
        lambda old, seen, new: (new if old == seen else old, old),
    ),
]


@pytest.mark.parametrize("reference", FORMS)
def test_a_form(device, rng, reference):
    assert mistakes(device, rng, reference)[:5] == []


def test_each_dimension_of_a_threads_id_has_its_own_register(device):
    code = """
        s_load_dwordx2 s[6:7], s[0:1]; v_mad_u32_u24 v4, v2, 3, v1; v_mad_u32_u24 v4, v4, 5, v0
        v_lshlrev_b32 v4, 4, v4; global_store_dwordx4 v4, v[0:3], s[6:7]
    """
    kernel = device.load(assemble(code, target=RDNA2, system_vgpr_workitem_id=2))
    out = device.allocate(105 * 16)
    device.launch(kernel, out, threads=(5, 3, 7))
    expected = [[x, y, z, POISON] for z, y, x in np.ndindex(7, 3, 5)]
    assert device.download(out, (105, 4)).tolist() == expected


def with_scratch(code):
    """The start is LLVM's. s[12:13] then has the argument, and v1 is 32 times the thread's id."""
    start = """
        s_add_u32 s6, s6, s9; s_addc_u32 s7, s7, 0
        s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s6; s_setreg_b32 hwreg(HW_REG_FLAT_SCR_HI), s7
        s_add_u32 s0, s0, s9; s_addc_u32 s1, s1, 0; s_inst_prefetch 1
        s_load_dwordx2 s[12:13], s[4:5]; v_lshlrev_b32 v1, 5, v0
    """
    wanted = ["user_sgpr_private_segment_buffer", "user_sgpr_flat_scratch_init"]
    wanted.append("system_sgpr_private_segment_wavefront_offset")
    options = dict.fromkeys(wanted, 1)
    return assemble(start + code, target=RDNA2, private_segment_fixed_size=32, **options)


def test_a_buffer_is_scratch_or_global_memory_as_its_description_says(device, rng):
    memory = random_words(rng, 64, 8)
    code = """
        s_mov_b32 s14, 2048; s_mov_b32 s15, 0x31016000; s_movk_i32 s32, 16 * 32; v_mov_b32 v8, 4
        buffer_load_dwordx4 v[2:5], v1, s[12:15], 0 offen
        buffer_store_dword v2, off, s[0:3], 0 offset:4
        buffer_store_dword v3, v8, s[0:3], 0 offen offset:4
        buffer_store_dword v4, off, s[0:3], s32 offset:4
        s_mov_b64 s[16:17], src_private_base; v_mov_b32 v9, s17
        flat_store_dword v[8:9], v5 offset:12
        buffer_load_dword v10, off, s[0:3], s32; flat_load_dword v11, v[8:9] offset:16
        buffer_load_dword v12, off, s[0:3], 0 offset:8; buffer_load_dword v13, v8, s[0:3], 0 offen
        buffer_store_dwordx4 v[10:13], v1, s[12:15], 0 offen offset:16
    """
    address = device.upload(memory)
    device.launch(device.load(with_scratch(code)), address, threads=(64, 1, 1))
    assert np.array_equal(device.download(address, (64, 8)), memory[:, [0, 1, 2, 3, 3, 2, 1, 0]])


def test_an_access_beyond_its_scratch_is_a_fault(device):
    kernel = device.load(with_scratch("buffer_store_dword v0, v1, s[0:3], 0 offen"))
    with pytest.raises(Stopped) as stop:
        device.launch(kernel, 0)
    assert "scratch offset 0x20" in stop.value.messages.fault


def test_a_scalar_source_may_be_in_parts_and_m0_and_null_have_other_numbers(device, rng):
    before = Waves.random(rng)
    s = np.repeat(before.s, 32, axis=1)
    code = """
        s_mov_b32 m0, s6; v_add_co_u32 v1, null, s1, null; v_mov_b32 v2, m0
        v_mov_b32_sdwa v3, s2 src0_sel:BYTE_2
    """
    expected = before.with_vectors(v1=s[1], v2=s[6], v3=s[2] >> 16 & 255)
    waves.run(device, code, before).require(expected)


@pytest.mark.parametrize(
    "text",
    [
        "s_mov_b32 s1, ttmp9",
        "s_setreg_b32 hwreg(HW_REG_MODE), s1",
        "global_atomic_csub v1, v0, v2, s[0:1] glc",
        "buffer_load_dword off, s[0:3], 0 lds",
        "v_add_f32_sdwa v1, v2, v3 mul:2",
        "v_add_f16_sdwa v1, v2, v3 dst_sel:DWORD dst_unused:UNUSED_PRESERVE",
    ],
)
def test_what_is_not_understood_is_never_guessed_at(text):
    assert "unsupported" in handlers_in(assemble(text, target=RDNA2))
