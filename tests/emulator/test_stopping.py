"""Faults count against the wheels. Limits and crashes of the emulator's own must never do so."""

import numpy as np
import pytest

from emulator.harness import waves
from emulator.harness.assembler import (
    KERNEL,
    RDNA2,
    RDNA4,
    TARGET,
    assemble,
    disassembler,
    handlers_in,
)
from emulator.harness.device import POISON, Stopped
from emulator.harness.waves import Waves
from wheelproof.emulator.decoding import statements
from wheelproof.emulator.instructions.table import opcodes

pytestmark = pytest.mark.wheels

START = "s_load_b64 s[4:5], s[0:1]; v_lshlrev_b32 v1, 2, v0; v_mov_b32 v2, 0"
NEVER_WRITTEN = "The address came from a register that was never written"
WRITTEN = "The address did not come from a register that was never written"


def messages_of(device, code, memory=None, **options):
    memory = memory or device.allocate(1000)
    file = assemble(f"{START}; {code}", private_segment_fixed_size=16, **options)
    with pytest.raises(Stopped) as stop:
        device.launch(device.load(file), memory, groups=(3, 1, 1))
    return stop.value.messages


def only(kind, messages):
    kinds = ("fault", "not_emulated", "failure")
    assert [it for it in kinds if getattr(messages, it)] == [kind], messages
    return getattr(messages, kind)


FAULTS = {
    "read": ("", "global_load_b32 v2, v1, s[4:5] offset:3972", "reads", "lane 31", WRITTEN),
    "write": ("", "global_store_b64 v1, v[2:3], s[4:5] offset:1000", "writes", "lane 5", WRITTEN),
    "atomic": ("", "global_atomic_add_u32 v1, v2, s[4:5] offset:-4", "writes", "lane 0", WRITTEN),
    "null": ("v_mov_b32 v3, 0", "flat_load_b32 v2, v[2:3]", "reads 0x0,", "lane 0", WRITTEN),
    "scratch": ("", "scratch_store_b32 v1, v2, off", "scratch offset 0x10", "lane 4", WRITTEN),
    "one lane's high word": (
        "v_add_co_u32 v2, vcc_lo, s4, v1; v_add_co_ci_u32 v3, vcc_lo, s5, 0, vcc_lo;"
        "v_writelane_b32 v3, 1, 9",
        "global_load_b32 v4, v[2:3], off",
        "reads",
        "lane 9",
        WRITTEN,
    ),
    "one lane across the end": (
        "v_mov_b32 v2, s4; v_mov_b32 v3, s5; s_add_u32 s6, s4, 4093; v_writelane_b32 v2, s6, 9",
        "global_load_b32 v4, v[2:3], off",
        "reads",
        "lane 9",
        WRITTEN,
    ),
    "one lane below the start": (
        "v_add_nc_u32 v1, 8, v1; v_writelane_b32 v1, 0, 9",
        "global_store_b32 v1, v1, s[4:5] offset:-8",
        "writes",
        "lane 9",
        WRITTEN,
    ),
    "one workgroup": (
        "s_lshl_b32 s6, s2, 11",
        "s_load_b32 s6, s[4:5], s6",
        "reads",
        "workgroup 2,0,0",
        WRITTEN,
    ),
    "from memory": (
        "global_load_b32 v2, v1, s[4:5]",
        "global_load_b32 v2, v2, s[4:5]",
        "reads",
        "lane 0",
        WRITTEN,
    ),
    "never written": ("", "global_load_b32 v2, v9, s[4:5]", "reads", "lane 0", NEVER_WRITTEN),
    "written in other lanes": (
        "s_mov_b32 exec_lo, 0xff; v_mov_b32 v9, 0; s_mov_b32 exec_lo, -1; v_lshlrev_b32 v9, 2, v9",
        "global_store_b32 v9, v2, s[4:5]",
        "writes",
        "lane 8",
        NEVER_WRITTEN,
    ),
}


@pytest.mark.parametrize(("first", "last", "deed", "who", "origin"), FAULTS.values(), ids=FAULTS)
def test_a_bad_address_is_a_fault_that_explains_itself(device, first, last, deed, who, origin):
    fault = only("fault", messages_of(device, f"{first}; {last}"))
    assert [it for it in (f"`{last}`", KERNEL, deed, who, origin) if it not in fault] == [], fault


def test_freed_memory_cannot_be_read(device):
    memory = device.allocate(1000)
    device.hipFree(memory)
    messages = messages_of(device, "global_load_b32 v2, v1, s[4:5]", memory)
    assert f"reads {memory:#x}" in only("fault", messages)


def test_an_overrun_that_a_gpu_would_allow_is_no_fault(device):
    """A read may reach the end of the page, and a write the next multiple of 256 bytes."""
    memory = device.allocate(1000)
    code = f"""{START}; global_load_b32 v2, v1, s[4:5] offset:3968; v_not_b32 v2, v2
        global_store_b32 v1, v2, s[4:5] offset:896"""
    device.launch(device.load(assemble(code)), memory)
    assert device.download(memory + 996, 1) == ~np.uint32(POISON)


@pytest.mark.executes("trap")
def test_a_trap_is_a_fault(device):
    fault = only("fault", messages_of(device, "s_trap 2"))
    assert fault == f"`s_trap 2` at +16 in kernel {KERNEL} aborts the program"


BUFFER = "s_mov_b32 s6, 64; s_mov_b32 s7, 0x31004000"
LIMITS = {
    "an instruction": ("v_cubeid_f32 v1, v2, v3, v4", {}, "`v_cubeid_f32 v1, v2, v3, v4` at +16"),
    "wave64": ("", {"wavefront_size32": 0}, "waves of 64 lanes"),
    "a rounding mode": ("", {"float_round_mode_32": 1}, "an unusual mode of arithmetic"),
    "a service": (
        "s_load_b64 s[4:5], s[0:1], 8; s_load_b32 s6, s[4:5], 24",
        {"hidden": [("hostcall_buffer", 8)]},
        "`s_load_b32 s6, s[4:5], 0x18`",
    ),
    "a buffer whose scalar offset alone is out of range": (
        f"{BUFFER}; buffer_load_b32 v2, off, s[4:7], s6",
        {},
        "`buffer_load_b32",
    ),
    "a jump out of the code": ("s_setpc_b64 s[4:5]", {}, "`s_setpc_b64"),
}


@pytest.mark.parametrize(("code", "options", "words"), LIMITS.values(), ids=LIMITS)
def test_what_is_not_emulated_is_never_a_fault(device, code, options, words):
    assert words in only("not_emulated", messages_of(device, code, **options))


UNKNOWN = [
    "v_add_f32 v1, v2, v3 mul:2",
    "v_mad_u32_u24 v1, v2, v3, v4 clamp",
    "v_dot2_f32_f16 v1, v2, v3, v4 neg_hi:[1,0,0]",
    "v_pk_add_u16 v1, v2, v3 neg_lo:[1,0]",
    "v_cmpx_lt_f32_dpp v1, v2 row_shl:1",
    "v_wmma_f16_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7]",
    "ds_swizzle_b32 v1, v2 offset:0xe000",
    "ds_add_u32 v1, v2 gds",
    "ds_nop",
    "buffer_load_b32 v1, v2, s[4:7], 0 idxen",
    "s_mov_b32 s1, ttmp3",
    "s_denorm_mode 3",
    "s_trap 3",
    ".long 0xcc200008, 0x0411ff02, 0x40491234",  # v_fma_mix_f32 with an f32 as its literal.
    ".long 0xd5321008, 0x0001ff02, 0x40491234",  # v_add_f16 of a literal's high half.
    ".long 0x7e02ca02",  # v_swap_b32 of a scalar register.
    ".long 0x780204f4",  # v_pk_fmac_f16 of the inline constant 2.0.
    ".long 0xffffffff",
]


@pytest.mark.parametrize("text", UNKNOWN)
def test_an_unknown_modifier_or_operand_is_never_ignored(text):
    assert "unsupported" in handlers_in(assemble(text))


@pytest.mark.executes("unsupported")
def test_an_unknown_instruction_does_no_harm_unless_it_is_reached(device, rng):
    before = Waves.random(rng)
    code = f"s_branch after; {';'.join(UNKNOWN)}; after: v_mov_b32 v1, 5"
    waves.run(device, code, before).require(before.with_vectors(v1=5))


@pytest.mark.parametrize("target", [RDNA2, TARGET, RDNA4])
def test_any_machine_code_decodes_to_something(rng, target):
    """An error in the decoder would lose a whole kernel, for an instruction that is not reached."""
    words = rng.integers(0, 2**32, (3, 15_000), np.uint32)
    # Most opcodes are valid only if their unused fields are zero.
    sparse = words[0] & (words[1] & words[2] | 0xFFFF0000 * (np.arange(15_000) % 2 == 0))
    code = words[0].tobytes() + sparse.astype(np.uint32).tobytes()
    reader = disassembler(target)
    lines = reader.lines(code, 0, len(code))
    found = {
        step.opcode for line in lines for step in statements.decode(line.text, reader.generation)
    }
    assert opcodes()["unsupported"] in found
    assert len(found) > 200


def test_a_crash_in_the_emulator_is_owned_up_to(device):
    handle, one = device.create("rocblas_create_handle"), np.ones(1, np.float32)
    with pytest.raises(Stopped) as stop:
        device.rocblas_sgemm(handle, 111, 111, 4, 4, 4, one, 8, 4, 8, 4, one, 8, 4)
    assert only("failure", stop.value.messages) == "it crashed in its own code"


def test_a_crash_in_the_c_library_on_its_behalf_is_owned_up_to(device):
    device.hipInit(0)
    with pytest.raises(Stopped) as stop:
        device.hipModuleLoadData(np.zeros(1, np.uint64), 8)
    assert only("failure", stop.value.messages) == "it crashed in its own code"


def test_a_library_that_is_given_freed_memory_faults(device):
    handle, one = device.create("rocblas_create_handle"), np.ones(1, np.float32)
    freed = device.create("hipMalloc", 64)
    device.hipFree(freed)
    with pytest.raises(Stopped) as stop:
        device.rocblas_sgemm(handle, 111, 111, 4, 4, 4, one, freed, 4, freed, 4, one, freed, 4)
    assert "not all allocated" in only("fault", stop.value.messages)
