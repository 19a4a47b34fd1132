"""The order of waves and workgroups, and the races that it shows."""

import numpy as np
import pytest

from emulator.harness.assembler import assemble
from emulator.harness.device import POISON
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


@pytest.mark.parametrize("groups", [63, 65, 1001])
def test_workgroups_all_run_but_not_in_order(device, groups):
    counts = chain_of_groups(device, groups, "")
    assert counts.all()
    assert (counts == 1).sum() > 8  # Threads alone would make a few.


def test_workgroups_that_wait_for_earlier_ones_start_in_order(device):
    waiting = "glc; v_cmp_eq_u32 vcc_lo, 0, v2; s_cbranch_vccnz again"
    assert chain_of_groups(device, 200, waiting).tolist() == list(range(2, 202))
