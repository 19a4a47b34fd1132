"""Loads and stores whose lanes lie in each of the ways for which native/simd.h has its own code."""

import itertools

import numpy as np

from emulator.harness import waves
from emulator.harness.waves import LANES, Waves, random_words

_NAMES = {1: ("u8", "b8"), 2: ("u16", "b16")} | {n: (f"b{8 * n}",) * 2 for n in (4, 8, 12, 16)}
_BYTES = 8192


def _offsets(rng, size):
    lanes = np.arange(LANES)
    return {
        "in a row": lanes * size,
        "in a row, not aligned": lanes * size + 3,
        "backwards": lanes[::-1] * size,
        "all at one place": lanes * 0 + 40,
        "near the first": rng.integers(0, 128 // size, LANES) * size * (lanes > 0),
        "one just too far": np.where(lanes == 20, 128, lanes % 4 * size),
        "one across two words": np.where(lanes == 20, 67, lanes % 4 * size),
        "far apart": rng.permutation(_BYTES // 16)[:LANES] * 16,
    }


def wrong_patterns(device, rng):
    """Return the names of those that move other bytes than NumPy does."""
    wrong = []
    for (size, (load, store)), exec_mask in itertools.product(
        _NAMES.items(), (2**32 - 1, 0xF7F3EFF4)
    ):
        words = max(size // 4, 1)
        for pattern, offsets in _offsets(rng, size).items():
            before = Waves.random(rng, 1)
            memory = random_words(rng, _BYTES // 4).view(np.uint8)
            base = device.upload(memory)
            before.v[0], before.s[waves.EXEC] = offsets, exec_mask
            before.s[:2, 0] = base % 2**32, base >> 32
            code = f"""
                global_load_{load} v[4:{3 + words}], v0, s[0:1]
                global_store_{store} v0, v[8:{7 + words}], s[0:1]
            """
            after = waves.run(device, code, before)
            expected, changed = before.v.copy(), memory.copy()
            for lane in np.flatnonzero(before.active):
                place = slice(offsets[lane], offsets[lane] + size)
                loaded = memory[place].tobytes().ljust(4, b"\0")
                expected[4 : 4 + words, lane] = np.frombuffer(loaded, np.uint32)
                changed[place] = before.v[8:, lane].copy().view(np.uint8)[:size]
            stored = device.download(base, _BYTES, np.uint8)
            if (after.v != expected).any() or (stored != changed).any():
                wrong.append(f"{size} bytes {pattern}, lanes {exec_mask:#x}")
    return wrong
