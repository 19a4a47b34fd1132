"""Instructions that move values between lanes or registers, and the matrix instructions."""

import itertools

import numpy as np
import pytest

from emulator.harness import waves
from emulator.harness.waves import ALL_LANES, EXEC, LANES, VCC, Waves, lanes_of, masks_of

pytestmark = pytest.mark.wheels

LANE = np.arange(LANES)
PLACE, ROW = LANE % 16, LANE // 16 * 16
NONE = -1


def gathered(values, lanes):
    """Return what each lane reads, given the lanes for one wave or for each."""
    by_wave = values.reshape(-1, LANES)
    return np.take_along_axis(by_wave, np.broadcast_to(lanes, by_wave.shape), axis=1).ravel()


def from_active(before, register, lanes):
    return gathered(before.v[register] * before.active, lanes)


def for_all(before, by_lane):
    return np.tile(by_lane, before.s.shape[1])


DPP = {
    "quad_perm:[3,0,0,2]": LANE // 4 * 4 + np.array([3, 0, 0, 2])[LANE % 4],
    "row_shl:3": np.where(PLACE < 13, LANE + 3, NONE),
    "row_shr:1": np.where(PLACE >= 1, LANE - 1, NONE),
    "row_shr:15": np.where(PLACE >= 15, LANE - 15, NONE),
    "row_ror:5": ROW + np.roll(PLACE, 5),
    "row_mirror": ROW + 15 - PLACE,
    "row_half_mirror": LANE // 8 * 8 + 7 - LANE % 8,
    "row_share:0": ROW,
    "row_share:11": ROW + 11,
    "row_xmask:9": LANE ^ 9,
}


@pytest.mark.executes("begin_shuffle", "end_shuffle")
@pytest.mark.parametrize(("pattern", "lanes"), DPP.items(), ids=DPP)
def test_dpp(device, rng, pattern, lanes):
    before = Waves.random(rng, vectors=16)
    expected, code = before.copy(), []
    ways = itertools.product([0, 1], [0, 1], [(15, 15), (2, 5), (13, 14)])
    for register, (zeroes, fetches, (rows, banks)) in enumerate(ways, start=4):
        code.append(
            f"v_sub_nc_u32_dpp v{register}, v1, v2 {pattern} row_mask:{rows} bank_mask:{banks}"
            + " bound_ctrl:1" * zeroes
            + " fi:1" * fetches
        )
        is_valid = for_all(before, lanes != NONE) & gathered(before.active | bool(fetches), lanes)
        enabled = (rows >> LANE // 16 & 1 == 1) & (banks >> PLACE // 4 & 1 == 1)
        written = before.active & for_all(before, enabled) & (is_valid | bool(zeroes))
        expected.v[register, written] = (gathered(before.v[1], lanes) * is_valid - before.v[2])[
            written
        ]
    waves.run(device, ";".join(code), before).require(expected)


def test_dpp8(device, rng):
    before, picks = Waves.random(rng), [7, 0, 3, 3, 1, 6, 2, 4]
    lanes = LANE // 8 * 8 + np.array(picks)[LANE % 8]
    code = f"v_mov_b32_dpp v8, v1 dpp8:{picks}; v_mov_b32_dpp v2, v2 dpp8:{picks} fi:1"
    expected = before.with_vectors(
        v8=from_active(before, 1, lanes), v2=gathered(before.v[2], lanes)
    )
    waves.run(device, code, before).require(expected)


def test_dpp_with_modifiers_halves_masks_and_sums_into_the_result(device, rng):
    before = Waves.random(rng)
    floats = rng.integers(1, 99, (2, before.v.shape[1])).astype(np.float32)
    before.v[:2] = floats.view(np.uint32)
    v, other = before.v, LANE ^ 1
    code = """
        v_add_f32_e64_dpp v8, -|v1|, v0 {0}; v_fmac_f32_dpp v1, v1, v0 {0}
        v_mov_b16_dpp v9.l, v2.h {0}; v_cmp_lt_u32_e64_dpp s1, v2, v3 {0}
        v_cndmask_b32_dpp v10, v2, v3, vcc_lo {0}; v_add_co_u32_e64_dpp v11, s2, v2, v3 {0}
    """.format("row_xmask:1 fi:1")
    expected = before.with_vectors(
        v8=(floats[0] - gathered(floats[1], other)).view(np.uint32),
        v1=(gathered(floats[1], other) * floats[0] + floats[1]).view(np.uint32),
        v9=v[9] & 0xFFFF0000 | gathered(v[2], other) >> 16,
        v10=np.where(lanes_of(before.s[VCC]), v[3], gathered(v[2], other)),
        v11=gathered(v[2], other) + v[3],
    )
    expected.s[1] = masks_of(before.active & (gathered(v[2], other) < v[3]))
    expected.s[2] = masks_of(before.active & (gathered(v[2], other) > ~v[3]))
    waves.run(device, code, before).require(expected)


@pytest.mark.parametrize("name", ["permlane16", "permlanex16"])
@pytest.mark.parametrize(("fetches", "zeroes"), [(0, 0), (0, 1), (1, 0)])
def test_permlane(device, rng, name, fetches, zeroes):
    before = Waves.random(rng)
    selectors = before.s[2 + PLACE // 8].T >> PLACE % 8 * 4 & 15
    lanes = (16 - ROW if "x" in name else ROW) + selectors
    is_valid = gathered(before.active | bool(fetches), lanes)
    values = np.where(is_valid, gathered(before.v[1], lanes), 0 if zeroes else before.v[1])
    code = f"v_{name}_b32 v1, v1, s2, s3 op_sel:[{fetches},{zeroes}]"
    waves.run(device, code, before).require(before.with_vectors(v1=values))


SWIZZLES = {
    "swizzle(QUAD_PERM,2,0,3,3)": LANE // 4 * 4 + np.array([2, 0, 3, 3])[LANE % 4],
    "swizzle(SWAP,16)": LANE ^ 16,
    "swizzle(SWAP,2)": LANE ^ 2,
    "swizzle(REVERSE,32)": 31 - LANE,
    "swizzle(BROADCAST,8,5)": LANE // 8 * 8 + 5,
    "swizzle(BROADCAST,32,21)": LANE * 0 + 21,
    'swizzle(BITMASK_PERM,"1pi0p")': (LANE & 0b01101 | 0b10000) ^ 0b00100,
    "0": LANE * 0,
}


@pytest.mark.parametrize(("offset", "lanes"), SWIZZLES.items(), ids=SWIZZLES)
def test_swizzle(device, rng, offset, lanes):
    before = Waves.random(rng)
    after = waves.run(device, f"ds_swizzle_b32 v1, v1 offset:{offset}", before)
    after.require(before.with_vectors(v1=from_active(before, 1, lanes)))


@pytest.mark.executes("pull_from_lanes", "push_to_lanes")
def test_permutes(device, rng):
    before = Waves.random(rng)
    lanes = ((before.v[1] + 20) // 4 % LANES).astype(int)
    pushed = np.zeros_like(before.v[2])
    for lane in np.flatnonzero(before.active):  # The highest lane wins.
        pushed[lane - lane % LANES + lanes[lane]] = before.v[2, lane]
    code = "ds_permute_b32 v8, v1, v2 offset:20; ds_bpermute_b32 v1, v1, v2 offset:20"
    expected = before.with_vectors(v8=pushed, v1=from_active(before, 2, lanes.reshape(-1, LANES)))
    waves.run(device, code, before).require(expected)


@pytest.mark.executes("read_lane", "read_first_lane", "write_lane")
def test_single_lanes_are_reached_whether_active_or_not(device, rng):
    before = Waves.random(rng)
    before.s[EXEC, :3] = 0, 1 << 31, 0b11000
    expected, starts = before.copy(), np.arange(0, before.v.shape[1], LANES)
    expected.s[8] = before.v[1, starts + before.s[2] % LANES]
    expected.s[9] = before.v[1, starts + before.active.reshape(-1, LANES).argmax(axis=1)]
    expected.v[8, starts + before.s[2] % LANES] = before.s[3]
    code = "v_readlane_b32 s8, v1, s2; v_readfirstlane_b32 s9, v1; v_writelane_b32 v8, s3, s2"
    waves.run(device, code, before).require(expected)


@pytest.mark.executes("move_from_indexed_vector", "move_to_indexed_vector")
@pytest.mark.executes("move_from_indexed_scalar", "move_to_indexed_scalar")
def test_m0_indexes_registers(device, rng):
    before = Waves.random(rng)
    code = """
        s_mov_b32 m0, 3; v_movrels_b32 v0, v1; v_movreld_b32 v5, v2
        s_movrels_b32 s0, s1; s_movreld_b32 s5, s2
    """
    expected = before.with_vectors(v0=before.v[4], v8=before.v[2])
    expected.s[[0, 8]] = before.s[[4, 2]]
    waves.run(device, code, before).require(expected)


def test_swaps(device, rng):
    before = Waves.random(rng)
    v = before.v
    expected = before.with_vectors(
        v1=v[2], v2=v[1], v3=v[3] & 0xFFFF | v[4] << 16, v4=v[4] & 0xFFFF0000 | v[3] >> 16
    )
    waves.run(device, "v_swap_b32 v1, v2; v_swap_b16 v3.h, v4.l", before).require(expected)


def _wmma(instruction, handler, encode_a, encode_b=None):
    encoders = (encode_a, encode_b or encode_a)
    return pytest.param(instruction, *encoders, marks=pytest.mark.executes(handler), id=instruction)


def _bf16(values):
    return (np.float32(values).view(np.uint32) >> 16).astype(np.uint16)


_FLOATS, _BYTES = "v[16:23], v[0:7], v[8:15]", "v[16:23], v[0:3], v[8:11], v[16:23]"


@pytest.mark.parametrize(
    ("instruction", "encode_a", "encode_b"),
    [
        _wmma(f"f32_16x16x16_f16 {_FLOATS}, v[16:23]", "wmma_f16", np.float16),
        _wmma(f"f32_16x16x16_f16 {_FLOATS}, 1.0", "wmma_f16", np.float16),
        _wmma(f"f32_16x16x16_bf16 {_FLOATS}, v[16:23]", "wmma_bf16", _bf16),
        _wmma(f"i32_16x16x16_iu8 {_BYTES}", "wmma_bytes", np.uint8),
        _wmma(f"i32_16x16x16_iu8 {_BYTES} neg_lo:[1,0,0]", "wmma_bytes", np.int8, np.uint8),
        _wmma(f"i32_16x16x16_iu8 {_BYTES} neg_lo:[1,1,0]", "wmma_bytes", np.int8),
    ],
)
def test_wmma(device, rng, instruction, encode_a, encode_b):
    """The elements are small whole numbers, so the sums are exact in any order."""
    before = Waves.random(rng, 1, vectors=24)
    before.s[EXEC] = ALL_LANES
    a, b = (
        rng.integers(0, 256, (16, 16)) - 128 * (encode is not np.uint8)
        for encode in (encode_a, encode_b)
    )
    c = np.ones((16, 16)) if instruction.endswith("1.0") else rng.integers(-9999, 9999, (16, 16))
    for first, by_lane in {0: encode_a(a), 8: encode_b(b.T.copy())}.items():
        words = by_lane.view(np.uint32)[PLACE].T
        before.v[first : first + len(words)] = words
    sums = np.int32 if instruction.startswith("i32") else np.float32
    if not instruction.endswith("1.0"):
        before.v[16:] = sums(c).view(np.uint32).reshape(8, LANES)
    expected = before.copy()
    expected.v[16:] = sums(a @ b + c).view(np.uint32).reshape(8, LANES)
    waves.run(device, f"v_wmma_{instruction}", before).require(expected)
