"""Loads, stores and atomics in every address space."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pytest

from emulator.harness import waves
from emulator.harness.assembler import TARGET, assemble
from emulator.harness.checking import mistakes
from emulator.harness.device import POISON
from emulator.harness.patterns import wrong_patterns
from emulator.harness.waves import LANES, Waves, random_words
from emulator.references import REFERENCES
from emulator.references.notation import width

pytestmark = pytest.mark.wheels

SLOT = 32
"""Each lane has this many bytes of its own."""
SIZES = {"group_segment_fixed_size": 2048, "private_segment_fixed_size": 64}
RAW_BUFFER = 0x31004000
"""The last word of a buffer's description, as LLVM's users write it."""


class Space(NamedTuple):
    """How an instruction names a lane's slot, given `addressing`."""

    prefix: str
    before_data: str
    after_data: str
    offset: int

    def access(self, name, result=None, data=None, at=0):
        if self.prefix == "buffer":
            operands = [result or data, self.before_data, self.after_data]
        else:
            operands = [result, self.before_data, data, self.after_data]
        return f"{self.prefix}_{name} {', '.join(filter(None, operands))} offset:{self.offset + at}"


SPACES = {
    "global": Space("global", "v[36:37]", "off", -64),
    "global from a base": Space("global", "v35", "s[52:53]", -64),
    "flat to global": Space("flat", "v[38:39]", "", 8),
    "flat to LDS": Space("flat", "v[44:45]", "", 8),
    "flat to scratch": Space("flat", "v[46:47]", "", 8),
    "scratch": Space("scratch", "off", "off", 16),
    "scratch by a scalar": Space("scratch", "off", "s57", -8),
    "scratch by both": Space("scratch", "v46", "s57", -24),
    "LDS": Space("ds", "v44", "", 8),
    "buffer": Space("buffer", "v35", "s[52:55], s57 offen", 8),
}


def addressing(device):
    """Return code that fills the registers of SPACES. s36 has the wave's number times 76."""
    base = device.allocate(1 << 17)
    return f"""
        s_mov_b32 s56, exec_lo; s_mov_b32 exec_lo, -1; s_cselect_b32 s58, 1, 0
        s_mov_b32 s52, {base % 2**32}; s_mov_b32 s53, {base >> 32}; s_mov_b32 s54, {1 << 17}
        s_mov_b32 s55, {RAW_BUFFER}; s_mov_b32 s57, 32
        v_mbcnt_lo_u32_b32 v44, -1, 0; v_mul_lo_u32 v44, v44, {SLOT}
        v_mad_u32_u24 v35, s36, 16, v44; v_add_nc_u32 v35, 64, v35
        v_mad_u64_u32 v[36:37], null, v35, 1, s[52:53]; v_lshlrev_b64 v[38:39], 0, v[36:37]
        s_mov_b64 s[60:61], src_shared_base; v_mov_b32 v45, s61
        s_mov_b64 s[60:61], src_private_base; v_mov_b32 v47, s61; v_mov_b32 v46, 16
        s_mov_b32 exec_lo, s56; s_cmp_lg_u32 s58, 0
    """


def registers(first, size):
    return f"v[{first}:{first + max(size, 4) // 4 - 1}]"


def as_bytes(vectors):
    return np.ascontiguousarray(vectors.T).view(np.uint8)


LOADS = {"u8": 1, "i8": 1, "u16": 2, "i16": 2, "b32": 4, "b64": 8, "b96": 12, "b128": 16}
HALF_LOADS = [(type_, half) for type_ in ("u8", "i8", "b16") for half in ("d16", "d16_hi")]


@pytest.mark.executes("load")
@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_loads(device, rng, space):
    before = Waves.random(rng, vectors=32)
    stored, expected, first = as_bytes(before.v[:4]), before, 4
    code = [addressing(device), space.access("store_b128", data="v[0:3]")]

    def words(type_, size, at):
        element = f"{type_[0].replace('b', 'u')}{min(size, 4)}"
        return stored[:, at : at + size].copy().view(element).astype(np.uint32).T

    for type_, size in LOADS.items():
        at = min(16 - size, 6 if size < 4 else 4)
        code.append(space.access(f"load_{type_}", registers(first, size), at=at))
        for word in words(type_, size, at):
            expected, first = expected.with_vectors(**{f"v{first}": word}), first + 1
    for register, (type_, half) in enumerate(HALF_LOADS, start=first):
        name = f"{type_.replace('b', 'u')}_{half}" if space.prefix == "ds" else f"{half}_{type_}"
        code.append(space.access(f"load_{name}", f"v{register}", at=2))
        shift, (word,) = 16 * ("hi" in half), words(type_, width(type_) // 8, 2)
        merged = before.v[register] & 0xFFFF0000 >> shift | (word & 0xFFFF) << shift
        expected = expected.with_vectors(**{f"v{register}": merged})
    waves.run(device, ";".join(code), before, **SIZES).require(expected)


@pytest.mark.executes("store")
@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_stores_change_only_their_own_bytes_and_only_in_active_lanes(device, rng, space):
    before = Waves.random(rng, vectors=32)
    expected, code = before.copy(), [addressing(device)]
    stores = [(1, 3, ""), (2, 6, ""), (1, 1, "d16_hi"), (2, 2, "d16_hi"), (8, 4, ""), (12, 4, "")]
    for first, (size, at, half) in zip(range(8, 32, 4), stores, strict=True):
        parts = [f"b{8 * size}", half] if space.prefix == "ds" else [half, f"b{8 * size}"]
        code += [
            "s_mov_b32 exec_lo, -1",
            space.access("store_b128", data="v[0:3]"),
            "s_mov_b32 exec_lo, s56",
            space.access("_".join(["store", *filter(None, parts)]), data=registers(4, size), at=at),
            "s_mov_b32 exec_lo, -1",
            space.access("load_b128", registers(first, 16)),
        ]
        memory, data = as_bytes(before.v[:4]), as_bytes(before.v[4:8])[:, 2 * bool(half) :]
        memory[before.active, at : at + size] = data[before.active, :size]
        expected.v[first : first + 4] = memory.view(np.uint32).T
    code.append("s_mov_b32 exec_lo, s56")
    waves.run(device, ";".join(code), before, **SIZES).require(expected)


def test_however_the_lanes_lie_in_memory(device, rng):
    assert wrong_patterns(device, rng) == []


def test_lanes_on_both_sides_of_a_multiple_of_4_gb(device, rng):
    """Their addresses differ in the high word. New allocations move up to such a place."""
    size = 1 << 28
    while (base := device.allocate(size)) >> 32 == base + size - 64 >> 32:
        device.hipFree(base)
    start = (base + size >> 32 << 32) - 64
    before, values = Waves.random(rng, 1), random_words(rng, LANES)
    device.hipMemcpyHtoD(start, values, values.nbytes)
    before.v[1], before.v[0] = np.divmod(start + 4 * np.arange(LANES), 2**32)
    after = waves.run(device, "global_load_b32 v2, v[0:1], off", before)
    device.hipFree(base)
    after.require(before.with_vectors(v2=values))


def test_flat_addresses_reach_the_same_bytes_as_the_others(device, rng):
    before = Waves.random(rng)
    code = f"""
        {addressing(device)}
        flat_store_b32 v[44:45], v1 offset:4; ds_load_b32 v8, v44 offset:4
        flat_store_b32 v[46:47], v2 offset:4; scratch_load_b32 v9, off, off offset:20
        flat_store_b32 v[36:37], v3; global_load_b32 v10, v35, s[52:53] glc slc dlc
    """
    expected = before.with_vectors(v8=before.v[1], v9=before.v[2], v10=before.v[3])
    waves.run(device, code, before, **SIZES).require(expected)


@pytest.mark.parametrize("size", [4, 8])
@pytest.mark.parametrize(("form", "unit"), [("2addr", 1), ("2addr_stride64", 64)])
def test_two_addresses_of_lds(device, rng, size, form, unit):
    before, bits, words = Waves.random(rng, vectors=16), 8 * size, size // 4
    code = f"""
        v_mbcnt_lo_u32_b32 v44, -1, 0; v_mul_lo_u32 v44, v44, {SLOT if unit == 1 else size}
        v_mov_b32 v12, v44
        ds_store_{form}_b{bits} v44, {registers(0, size)}, {registers(4, size)} offset0:3 offset1:1
        ds_load_b{bits} {registers(8, size)}, v44 offset:{3 * unit * size}
        ds_load_{form}_b{bits} {registers(12, 2 * size)}, v12 offset0:1 offset1:3
    """
    copies = {8: 0, 12: 4, 12 + words: 0}
    values = {
        f"v{to + i}": before.v[from_ + i] for to, from_ in copies.items() for i in range(words)
    }
    waves.run(device, code, before, **SIZES).require(before.with_vectors(**values))


def test_beyond_its_lds_a_workgroup_reads_zero_and_writes_nothing(device, rng):
    before = Waves.random(rng)
    code = """
        v_mov_b32 v8, 2048; ds_store_b32 v8, v1; ds_add_rtn_u32 v9, v8, v1; ds_load_b32 v8, v8
        v_mov_b32 v10, -4; ds_load_b32 v11, v10; ds_load_b32 v10, v10 offset:8
    """
    expected = before.with_vectors(v8=0, v9=0, v10=POISON, v11=0)
    waves.run(device, code, before, **SIZES).require(expected)


def test_beyond_its_end_a_buffer_reads_zero_and_writes_nothing(device, rng):
    before, memory = Waves.random(rng, 1), random_words(rng, LANES)
    base, is_inside = device.upload(memory), np.arange(LANES) < 20
    before.s[4:8, 0] = base % 2**32, base >> 32, 80, RAW_BUFFER
    before.v[1] = np.where(np.arange(LANES) < 28, 4 * np.arange(LANES), 2**31)
    code = """
        buffer_load_b32 v8, v1, s[4:7], 0 offen; buffer_store_b32 v2, v1, s[4:7], 0 offen
        buffer_load_b32 v9, off, s[4:7], 4 offset:8
    """
    expected = before.with_vectors(v8=memory * is_inside, v9=before.v[2, 3])
    waves.run(device, code, before).require(expected)
    assert np.array_equal(device.download(base, LANES), np.where(is_inside, before.v[2], memory))


def test_lanes_may_reach_different_allocations_and_inactive_ones_anything(device, rng):
    before, words = Waves.random(rng), random_words(rng, 2)
    choices = rng.integers(0, 2, before.v.shape[1])
    addresses = np.array([device.upload(word) for word in words], np.uint64)[choices]
    before = before.with_vectors(v2=addresses, v3=addresses >> 32)
    after = waves.run(device, "global_load_b32 v2, v[2:3], off", before)
    after.require(before.with_vectors(v2=words[choices]))


@pytest.mark.executes("scalar_load")
@pytest.mark.parametrize(
    ("offset", "first"),
    [("null", 8), ("-8", 6), ("s2", 11), ("s2 offset:16", 15), ("0x10 glc", 12)],
)
def test_scalar_loads(device, rng, offset, first):
    before, memory = Waves.random(rng, 1), random_words(rng, 32)
    base = device.upload(memory) + 32
    before.s[:3, 0] = base % 2**32, base >> 32, 12
    loads = {"b32 s3": [3], "b128 s[4:7]": range(4, 8), "b256 s[8:15]": range(8, 16)}
    loads["b64 s[0:1]"] = range(2)
    expected = before.copy()
    for numbers in loads.values():
        expected.s[numbers, 0] = memory[first : first + len(numbers)]
    code = ";".join(f"s_load_{load}, s[0:1], {offset}" for load in loads)
    waves.run(device, code, before).require(expected)


ATOMICS = [
    name for name in REFERENCES if name.startswith("atomic_") and REFERENCES[name].target == TARGET
]
SAMPLE = ["atomic_add_f32", "atomic_min_i32", "atomic_swap_b64", "atomic_cmpswap_b32"]


@pytest.mark.parametrize(
    ("where", "name"),
    [("global", name) for name in ATOMICS]
    + [(where, name) for where in ("flat to global", "flat to LDS") for name in SAMPLE]
    + [("buffer", name) for name in SAMPLE[:3]],
)
def test_an_atomic_outside_lds_and_the_value_that_it_returns(device, rng, where, name):
    space, plain = SPACES[where], REFERENCES[name]
    size = width(plain.results[0]) // 8
    move = "v_mov_b32 {}, {}" if size == 4 else "v_lshlrev_b64 {}, 0, {}"
    data = registers(40, size * (len(plain.sources) - 1))
    code = [addressing(device), space.access(f"store_b{8 * size}", data="{2}")]
    for index in range(len(plain.sources) - 1):
        code.append(move.format(registers(40 + index * size // 4, size), f"{{{3 + index}}}"))
    code.append(space.access(name, registers(40, size), data) + " glc")
    code += [space.access(f"load_b{8 * size}", "{0}"), move.format("{1}", registers(40, size))]
    reference = dataclasses.replace(
        plain,
        results=plain.results * 2,
        compute=lambda old, *others: (plain.compute(old, *others), old),
        text=";".join(code),
    )
    assert mistakes(device, rng, reference, **SIZES)[:5] == []


def test_contended_atomics_lose_no_update(device):
    groups, threads = 400, 64
    total = groups * threads
    counters, tickets = device.upload(np.zeros(8, np.uint32)), device.allocate(4 * total)
    code = f"""
        s_load_b128 s[4:7], s[0:1]; v_mov_b32 v1, 0; v_mov_b32 v2, 1; v_mov_b32 v3, 1.0
        global_atomic_add_u32 v4, v1, v2, s[4:5] glc; v_lshlrev_b32 v4, 2, v4
        v_mad_u32_u24 v5, s2, {threads}, v0; global_store_b32 v4, v5, s[6:7]
        global_atomic_add_f32 v1, v3, s[4:5] offset:4
        v_mov_b32 v4, -1; v_mov_b32 v5, 0; global_atomic_add_u64 v1, v[4:5], s[4:5] offset:8
        v_mov_b32 v7, 0
        again:
        v_add_nc_u32 v6, 3, v7; global_atomic_cmpswap_b32 v6, v1, v[6:7], s[4:5] offset:16 glc
        v_cmpx_ne_u32 v6, v7; v_mov_b32 v7, v6; s_cbranch_execnz again
    """
    kernel = device.load(assemble(code, pointers=2))
    device.launch(kernel, counters, tickets, groups=(groups, 1, 1), threads=(threads, 1, 1))
    found = device.download(counters, 1, "u4, f4, u8, u4").item()
    assert found == (total, total, total * (2**32 - 1), 3 * total)
    assert np.array_equal(np.sort(device.download(tickets, total)), np.arange(total))


def test_what_was_never_written_reads_as_poison(device, rng):
    before = Waves.random(rng)
    code = f"""
        {addressing(device)}
        v_mov_b32 v0, v41; v_mov_b32 v1, s63; ds_load_b32 v2, v44; scratch_load_b32 v3, off, off
        global_load_b32 v4, v[36:37], off
        ds_store_b32 v44, v5; scratch_store_b32 off, v5, off; v_mov_b32 v41, 0; s_mov_b32 s63, 0
    """
    expected = before.with_vectors(**{f"v{number}": POISON for number in range(5)})
    waves.run(device, code, before, **SIZES).require(expected)
    assert np.isnan(np.uint32(POISON).view(np.float32))
