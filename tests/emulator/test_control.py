"""Branches, calls, barriers, and what a wave is given at its start."""

import numpy as np
import pytest

from emulator.harness import waves
from emulator.harness.assembler import KERNEL, RDNA2, RDNA4, TARGET, assemble, disassembler
from emulator.harness.device import POISON
from emulator.harness.waves import EXEC, SCC, VCC, Waves
from wheelproof.emulator.decoding import kernels
from wheelproof.emulator.decoding.code_object import CodeObject
from wheelproof.emulator.decoding.program import Kernel

pytestmark = pytest.mark.wheels


@pytest.mark.executes("branch")
def test_each_condition_of_a_branch(device, rng):
    before = Waves.random(rng, 16)
    before.s[[VCC, EXEC]] *= rng.integers(0, 2, (2, 16), np.uint32)
    taken = {"branch": True, "cbranch_scc0": before.s[SCC] == 0, "cbranch_scc1": before.s[SCC] == 1}
    for name, register in {"vcc": VCC, "exec": EXEC}.items():
        taken[f"cbranch_{name}z"] = before.s[register] == 0
        taken[f"cbranch_{name}nz"] = before.s[register] != 0
    expected, code = before.copy(), ""
    for number, (name, is_taken) in enumerate(taken.items()):
        code += f"s_{name} after_{name}; s_mov_b32 s{number}, 0x12345; after_{name}: s_nop 0;"
        expected.s[number] = np.where(is_taken, before.s[number], 0x12345)
    waves.run(device, code, before).require(expected)


def test_a_loop_that_lanes_leave_one_by_one(device, rng):
    before = Waves.random(rng)
    before.v[1] = before.v[1] % 50 + 1
    code = """
        s_mov_b32 s50, exec_lo; v_mov_b32 v2, 0
        again: s_waitcnt vmcnt(0); s_delay_alu instid0(VALU_DEP_1); s_waitcnt_depctr 0xfffe
        s_clause 1; s_waitcnt_vscnt null, 0; buffer_gl0_inv; buffer_gl1_inv; s_setprio 1; v_nop
        v_add_nc_u32 v2, v2, v1; v_subrev_nc_u32 v1, 1, v1; v_cmpx_ne_u32 0, v1
        s_cbranch_execnz again; s_mov_b32 exec_lo, s50
    """
    expected = before.with_vectors(v1=0, v2=before.v[1] * (before.v[1] + 1) // 2)
    waves.run(device, code, before).require(expected)


def address_of(label, register):
    return f"""
        s_getpc_b64 s[{register}:{register + 1}]; from_{register}:
        s_add_u32 s{register}, s{register}, {label}-from_{register}
        s_addc_u32 s{register + 1}, s{register + 1}, 0
    """


@pytest.mark.executes("get_pc", "swap_pc")
def test_calls_and_constants_that_are_found_from_the_program_counter(device, rng):
    before = Waves.random(rng)
    before.s[SCC] = 0
    functions = f"""
        .type outer,@function; outer: s_waitcnt 0; v_add_nc_u32 v1, 1, v1
        {address_of("inner", 52)}; s_swappc_b64 s[52:53], s[52:53]
        v_add_nc_u32 v1, 5, v1; s_setpc_b64 s[50:51]; .size outer, .-outer
        .type inner,@function; inner: v_mul_lo_u32 v1, v1, 3; s_setpc_b64 s[52:53]
        .size inner, .-inner
        constant: .long 0xabcdef
    """
    code = f"""
        {address_of("outer", 54)}; s_swappc_b64 s[50:51], s[54:55]; s_swappc_b64 s[50:51], s[54:55]
        {address_of("constant", 56)}; s_load_b32 s56, s[56:57]; v_mov_b32 v2, s56
    """
    once = (before.v[1] + 1) * 3 + 5
    expected = before.with_vectors(v1=(once + 1) * 3 + 5, v2=0xABCDEF)
    waves.run(device, code, before, functions=functions).require(expected)


@pytest.mark.executes("signal_barrier", "wait_at_barrier", "end_program")
def test_a_barrier_holds_the_waves_that_have_not_ended(device):
    """The last wave ends at once. The others pass values round through LDS that the launch adds."""
    threads, passing = 160, 128
    code = f"""
        s_load_b64 s[4:5], s[0:1]; v_cmp_gt_u32 vcc_lo, {passing}, v0; s_cbranch_vccnz go; s_endpgm
        go: v_mad_u32_u24 v3, s2, {passing}, v0; v_lshlrev_b32 v4, 2, v3; v_lshlrev_b32 v1, 2, v0
        v_add_nc_u32 v2, 160, v1; v_and_b32 v2, {4 * passing - 1}, v2
        .rept 2
        ds_store_b32 v1, v3 offset:512; s_barrier; ds_load_b32 v3, v2 offset:512; s_barrier
        .endr
        global_store_b32 v4, v3, s[4:5]; s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)
    """
    kernel, out = device.load(assemble(code, group_segment_fixed_size=512)), device.allocate(4096)
    device.launch(kernel, out, groups=(8, 1, 1), threads=(threads, 1, 1), lds=512)
    expected = np.roll(np.arange(8 * passing).reshape(8, passing), -80, axis=1)
    assert np.array_equal(device.download(out, (8, passing)), expected)


@pytest.mark.executes("yield")
def test_a_wave_that_sleeps_lets_a_later_one_of_its_workgroup_run(device):
    code = """
        s_load_b64 s[4:5], s[0:1]; v_mov_b32 v1, 0
        v_cmp_gt_u32 vcc_lo, 32, v0; s_cbranch_vccnz wait
        v_mov_b32 v2, 7; global_store_b32 v1, v2, s[4:5]; s_endpgm
        wait: s_sleep 1; global_load_b32 v2, v1, s[4:5] glc
        v_cmp_ne_u32 vcc_lo, 7, v2; s_cbranch_vccnz wait
        global_store_b32 v1, v2, s[4:5] offset:4
    """
    out = device.allocate(8)
    device.launch(device.load(assemble(code)), out, threads=(64, 1, 1))
    assert device.download(out, 2).tolist() == [7, 7]


@pytest.mark.parametrize(
    ("target", "code", "may_wait"),
    [
        (TARGET, "s_sleep 1", True),
        (TARGET, "global_load_b32 v1, v0, s[0:1] glc", True),
        (TARGET, "global_atomic_add_u32 v1, v0, v2, s[0:1] glc", True),
        (TARGET, "global_load_b32 v1, v0, s[0:1] slc; global_store_b32 v0, v1, s[0:1] glc", False),
        (TARGET, "global_atomic_add_u32 v0, v2, s[0:1]; ds_add_rtn_u32 v1, v0, v2", False),
        (RDNA2, "flat_load_dword v1, v[2:3] dlc", True),
        (RDNA4, "global_load_b32 v1, v0, s[0:1] scope:SCOPE_DEV", True),
        (RDNA4, "global_atomic_add_u32 v1, v0, v2, s[0:1] th:TH_ATOMIC_RETURN", True),
        (RDNA4, "global_load_b32 v1, v0, s[0:1] scope:SCOPE_SE", True),
        (RDNA4, "global_inv scope:SCOPE_DEV", True),
        (RDNA4, "global_inv scope:SCOPE_SE", False),
        (TARGET, "buffer_gl1_inv", True),
        (TARGET, "buffer_gl0_inv", False),
        (RDNA4, "global_atomic_add_u32 v0, v2, s[0:1] scope:SCOPE_DEV", False),
    ],
)
def test_which_kernels_may_wait_for_another_workgroup(target, code, may_wait):
    decoded = kernels.decode(
        CodeObject(assemble(code, target=target)), KERNEL, disassembler(target)
    )
    assert Kernel.from_buffer_copy(decoded).may_wait_for_groups == may_wait


@pytest.mark.parametrize("ending", ["", "s_barrier"], ids=["lone waves", "whole workgroups"])
def test_ids_in_three_dimensions(device, ending):
    groups, threads = (2, 3, 4), (5, 3, 7)
    code = f"""
        s_load_b64 s[6:7], s[0:1]
        v_bfe_u32 v1, v0, 0, 10; v_bfe_u32 v2, v0, 10, 10; v_bfe_u32 v3, v0, 20, 10
        v_mov_b32 v4, s4; v_mad_u32_u24 v4, v4, 3, s3; v_mad_u32_u24 v4, v4, 2, s2
        v_mad_u32_u24 v4, v4, 7, v3; v_mad_u32_u24 v4, v4, 3, v2; v_mad_u32_u24 v4, v4, 5, v1
        v_mbcnt_lo_u32_b32 v5, -1, 1; v_lshlrev_b32 v4, 2, v4
        global_atomic_add_u32 v4, v5, s[6:7]; {ending}
    """
    wanted = {"system_sgpr_workgroup_id_y": 1, "system_sgpr_workgroup_id_z": 1}
    kernel = device.load(assemble(code, system_vgpr_workitem_id=2, **wanted))
    out = device.upload(np.zeros((24, 105), np.uint32))
    device.launch(kernel, out, groups=groups, threads=threads)
    assert (device.download(out, (24, 105)) == np.arange(105) % 32 + 1).all()


def test_hidden_arguments_and_the_dispatch_packet(device):
    hidden = {("block_count_x", 4): 2, ("block_count_y", 4): 3, ("block_count_z", 4): 4}
    hidden |= {("group_size_x", 2): 5, ("group_size_y", 2): 6, ("group_size_z", 2): 7}
    hidden |= {("remainder_x", 2): 0, ("global_offset_y", 8): 0, ("dynamic_lds_size", 4): 100}
    code = """
        s_load_b64 s[8:9], s[2:3]; v_mbcnt_lo_u32_b32 v0, -1, 0; v_lshlrev_b32 v0, 2, v0
        global_load_b32 v1, v0, s[2:3] offset:8; global_store_b32 v0, v1, s[8:9]
        global_load_b32 v1, v0, s[0:1]; global_store_b32 v0, v1, s[8:9] offset:128
    """
    kernel = device.load(assemble(code, hidden=list(hidden), user_sgpr_dispatch_ptr=1))
    out = device.allocate(260)
    device.launch(kernel, out, groups=(2, 3, 4), threads=(5, 6, 7), lds=100)
    assert device.download(out, len(hidden), np.uint64).tolist() == list(hidden.values())
    assert device.download(out + 132, 3, np.uint16).tolist() == [5, 6, 7]
    assert device.download(out + 140, 3).tolist() == [10, 18, 28]
    assert device.download(out + 256, 1) == POISON
