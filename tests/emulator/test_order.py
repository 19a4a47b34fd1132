"""The order of waves and workgroups, and the races that it shows."""

import numpy as np
import pytest

from emulator.harness.assembler import RDNA4, assemble
from emulator.harness.device import POISON, Stopped
from wheelproof.emulator import environment, seeds

pytestmark = pytest.mark.wheels

SHARING = """
    s_load_b64 s[4:5], s[0:1]; v_mov_b32 v1, 0; v_mov_b32 v2, 7
    v_cmp_gt_u32 vcc_lo, 32, v0; s_cbranch_vccz read; ds_store_b32 v1, v2
    read: {barrier}; ds_load_b32 v2, v1; v_lshlrev_b32 v1, 2, v0; global_store_b32 v1, v2, s[4:5]
"""
"""The first wave leaves a value for the others. In their own order, they would all find it."""


@pytest.fixture
def with_seed(device, monkeypatch):
    usual = environment.device_variables

    def start(seed):
        device.close()
        given = {seeds.VARIABLE: str(seed)}
        monkeypatch.setattr(environment, "device_variables", lambda *it: usual(*it) | given)

    yield start
    device.close()


def shared_values(device, barrier):
    kernel = device.load(assemble(SHARING.format(barrier=barrier), group_segment_fixed_size=4))
    out = device.allocate(4 * 256)
    device.launch(kernel, out, threads=(256, 1, 1))
    return tuple(device.download(out, 256)[::32].tolist())


def test_a_barrier_that_is_taken_out_shows_and_its_seed_repeats_that(device, with_seed):
    racing = []
    for seed in (*range(6), 0):
        with_seed(seed)
        racing.append(shared_values(device, "s_nop 0"))
        assert shared_values(device, "s_barrier") == (7,) * 8
        assert shared_values(device, "s_nop 0") == racing[-1]
    assert racing[0] == racing[-1]
    assert len(set(racing)) > 3
    assert sum(POISON in values for values in racing) > 3


def passed_round(device, barrier):
    """Say whether each of four waves finds what another has stored."""
    code = f"""
        s_load_b64 s[4:5], s[0:1]; v_lshlrev_b32 v1, 2, v0; v_xor_b32 v2, 128, v1
        {barrier.format(store="ds_store_b32 v1, v0")}
        ds_load_b32 v3, v2; global_store_b32 v1, v3, s[4:5]
    """
    kernel = device.load(assemble(code, target=RDNA4, group_segment_fixed_size=512))
    out = device.allocate(512)
    device.launch(kernel, out, threads=(128, 1, 1))
    return np.array_equal(device.download(out, 128), np.arange(128) ^ 32)


@pytest.mark.on(RDNA4)
def test_a_split_barrier_orders_only_what_comes_before_the_signal(device):
    assert passed_round(device, "{store}; s_barrier_signal -1; s_barrier_wait -1")
    assert not passed_round(device, "s_barrier_signal -1; {store}; s_barrier_wait -1")
    with pytest.raises(Stopped, match="not emulated: the instruction `s_barrier_wait"):
        passed_round(device, "{store}; s_barrier_wait -1")


def test_waves_that_poll_one_another_get_on_in_any_order(device):
    """Each waits for its own number, and then stores the next."""
    code = """
        s_load_b64 s[4:5], s[0:1]; v_mov_b32 v1, 0; ds_store_b32 v1, v1; s_barrier
        v_lshrrev_b32 v3, 5, v0
        again: ds_load_b32 v2, v1; v_cmp_ne_u32 vcc_lo, v3, v2; s_cbranch_vccnz again
        v_add_nc_u32 v2, 1, v2; global_store_b32 v1, v2, s[4:5]; ds_store_b32 v1, v2
    """
    kernel, out = device.load(assemble(code, group_segment_fixed_size=4)), device.allocate(4)
    device.launch(kernel, out, threads=(512, 1, 1))
    assert device.download(out, 1) == 16


@pytest.mark.parametrize("groups", [1, 63, 65, 1001])
def test_each_workgroup_runs_once(device, groups):
    code = """
        s_load_b64 s[4:5], s[0:1]; v_lshlrev_b32 v1, 2, s2; v_mov_b32 v2, 1
        global_atomic_add_u32 v1, v2, s[4:5]
    """
    counts = device.upload(np.zeros(groups + 64, np.uint32))
    device.launch(device.load(assemble(code)), counts, groups=(groups, 1, 1), threads=(70, 1, 1))
    assert device.download(counts, groups + 64).tolist() == [70] * groups + [0] * 64


def chain_of_groups(device, groups, waiting):
    """Each workgroup adds one to what the one before it wrote."""
    code = f"""
        s_load_b64 s[4:5], s[0:1]; v_lshlrev_b32 v1, 2, s2
        again: global_load_b32 v2, v1, s[4:5] {waiting}
        v_add_nc_u32 v2, 1, v2; global_store_b32 v1, v2, s[4:5] offset:4
    """
    counts = device.upload(np.array([1] + [0] * groups, np.uint32))
    device.launch(device.load(assemble(code)), counts, groups=(groups, 1, 1))
    return device.download(counts, groups + 1)[1:]


@pytest.mark.parametrize("groups", [63, 5001])
def test_many_workgroups_run_before_their_predecessor(device, groups):
    assert 0.2 < (chain_of_groups(device, groups, "") == 1).mean() < 0.8


def test_workgroups_that_wait_for_earlier_ones_start_in_order(device):
    waiting = "glc; v_cmp_eq_u32 vcc_lo, 0, v2; s_cbranch_vccnz again"
    assert chain_of_groups(device, 200, waiting).tolist() == list(range(2, 202))
