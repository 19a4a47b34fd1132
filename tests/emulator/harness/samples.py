"""Bit patterns to try: random ones, mixed with the values at which mistakes hide."""

import functools

import numpy as np


@functools.cache
def _edges(type_):
    size = int(type_[1:])
    if type_.startswith("f"):
        about = np.finfo(f"f{size // 8}")
        tiny, least = float(about.smallest_normal), float(about.smallest_subnormal)
        values = [0, least, tiny - least, tiny, 0.25, 0.5, 0.5 - float(about.epsneg) / 2, 1, 1.5]
        values += [2.5, 2**-25, 3 * 2**-25, 65504, 65520, 2**15, 2**31, 2**32, about.max, np.inf]
        with np.errstate(over="ignore"):
            bits = np.array(values, about.dtype).view(f"u{size // 8}").tolist()
        bits += [bits[-1] + 1, bits[-1] + 2 ** (about.nmant - 1)]  # Signalling and quiet NaN.
        bits += [0, bits[-1], bits[-2], bits[-3]]
        return np.array(bits + [it + 2 ** (size - 1) for it in bits], np.uint64)
    powers = [2**n for n in (1, 4, 5, 6, 7, 15, 16, 23, 24, 31, 32, 63) if n < size]
    values = [0, 0, 0, -1, -1, 0x0B0A0908, 0x0D0C0704, 0x080004, 0x200000, *powers]
    values += [it - 1 for it in powers] + [-it for it in powers]
    return np.array([it % 2**size for it in values], np.uint64)


def _moderate(rng, type_, count):
    size = int(type_[1:])
    if type_.startswith("f"):
        values = rng.normal(size=count) * 2.0 ** rng.integers(-6, 12, count)
        return values.astype(f"f{size // 8}").view(f"u{size // 8}").astype(np.uint64)
    return rng.integers(-160, 160, count).view(np.uint64) & np.uint64(2**size - 1)


def samples(rng, type_, count):
    """Return the bits of values of a type such as "f32" or "i16", as uint64."""
    anything = rng.integers(0, 2 ** int(type_[1:]), count, np.uint64)
    edges = rng.choice(_edges(type_), count)
    kinds = [anything, _moderate(rng, type_, count), edges, edges]
    return np.choose(rng.integers(0, len(kinds), count), kinds)
