"""Run an instruction on many values, and compare every register with what a reference says."""

import numpy as np
import pytest

from emulator.harness import waves
from emulator.harness.samples import samples
from emulator.harness.waves import EXEC, LANES, SCC, VCC, Waves, lanes_of, masks_of
from emulator.references.notation import Reference, width

_IMPLIED = {"scc": SCC, "vcc": VCC, "exec": EXEC, "lane": None}
_FIRST_SOURCE, _FIRST_RESULT = 2, 8


class Operand:
    """A register of the scalar or the vector file, or a pair, or a half."""

    def __init__(self, type_, file, number, is_high=False):
        self.type = type_
        self.is_bit = type_ in ("mask", "vcc")
        self.file = "s" if self.is_bit else file
        self.number = _IMPLIED.get(type_, number)
        self.bits = width(type_)
        self.is_half = self.bits == 16 and file == "v"
        self.shift = 16 * (is_high and self.is_half)

    def __str__(self):
        if self.bits == 64:
            return f"{self.file}[{self.number}:{self.number + 1}]"
        return f"{self.file}{self.number}" + (".h" if self.shift else ".l") * self.is_half

    def read(self, state):
        if self.type == "lane":
            return np.arange(state.v.shape[1], dtype=np.uint64) % LANES
        registers = getattr(state, self.file)
        if self.is_bit:
            return lanes_of(registers[self.number]).astype(np.uint64)
        low, *high = registers[self.number : self.number + 2].astype(np.uint64)
        return low | high[0] << 32 if self.bits == 64 else low >> self.shift & 2**self.bits - 1

    def write(self, state, bits):
        registers = getattr(state, self.file)
        if self.is_bit:
            registers[self.number] = masks_of(bits)
        elif self.is_half:
            other_half = registers[self.number] & 0xFFFF0000 >> self.shift
            registers[self.number] = other_half | bits << self.shift
        else:
            registers[self.number] = bits
            if self.bits == 64:
                registers[self.number + 1] = bits >> 32

    def values(self, state):
        bits = self.read(state).astype(f"u{self.bits // 8}")
        if self.type.startswith("f"):
            return list(bits.view(f"f{self.bits // 8}"))
        return (bits.view(f"i{self.bits // 8}") if self.type.startswith("i") else bits).tolist()


def floats_agree(found, expected, ulps=0):
    """Any NaN agrees with any NaN. A zero or an infinity has to be exact."""
    signed = f"i{found.itemsize}"
    distance = np.abs(found.view(signed).astype(object) - expected.view(signed).astype(object))
    allowed = ulps * (np.isfinite(expected) & (expected != 0))
    return np.where(np.isnan(expected), np.isnan(found), distance <= allowed).astype(bool)


def _agree(result, found, values, ulps):
    if result.type == "f16x2":
        halves = found.astype(np.uint32).view(np.float16).reshape(-1, 2)
        return floats_agree(halves, np.array(values, np.float16)).all(axis=1)
    is_open = np.array([value is None for value in values])
    values = [0 if value is None else value for value in values]
    if result.type.startswith("f"):
        size = result.bits // 8
        floats = found.astype(f"u{size}").view(f"f{size}")
        return is_open | floats_agree(floats, np.array(values, f"f{size}"), ulps)
    return is_open | (found == np.array([int(it) % 2**result.bits for it in values], np.uint64))


def _fill(rng, state, sources):
    filled = [source for source in sources if source.type[1:].isdigit()]
    for index, source in enumerate(filled):
        bits = samples(rng, source.type, len(source.read(state)))
        for earlier in filled[:index]:
            if earlier.type == source.type:  # Equal operands are an edge too.
                bits = np.where(rng.random(len(bits)) < 0.08, earlier.read(state), bits)
        source.write(state, bits)


def form(text, signature, compute, ulps=0):
    """Return a test's parameter: a reference for some assembly that is no entry of the table."""
    results, sources = (side.split() for side in signature.split("<-"))
    return pytest.param(Reference(results, sources, compute, text, ulps), id=text)


def mistakes(device, rng, reference, *, is_scalar=False, halves=(0, 0, 0, 0), **options):
    """Return a line for each wrong result. `halves` has 1 for each 16-bit operand that is high.

    Raises AssertionError if a register other than a result changes.
    """
    file = "s" if is_scalar else "v"
    before = Waves.random(rng, 384, vectors=4) if is_scalar else Waves.random(rng, 32)
    results = [
        Operand(type_, file, _FIRST_RESULT + 2 * index, halves[0])
        for index, type_ in enumerate(reference.results)
    ]
    sources = [
        Operand(type_, file, _FIRST_SOURCE + 2 * index, [*halves, 0][index + 1])
        for index, type_ in enumerate(reference.sources)
    ]
    _fill(rng, before, sources)
    named = [str(operand) for operand in results + sources if operand.type not in _IMPLIED]
    text = reference.text.format(*named, all=", ".join(named))
    after = waves.run(device, text, before, **{"group_segment_fixed_size": 256} | options)

    rows = list(zip(*(source.values(before) for source in sources), strict=True))
    active = np.ones(len(rows), bool) if is_scalar else before.active
    with np.errstate(all="ignore"):
        answers = [reference.compute(*row) for row in rows]
        columns = zip(*answers, strict=True) if len(results) > 1 else [answers]
        lines, rest = [], before.copy()
        for result, values in zip(results, columns, strict=True):
            found = result.read(after)
            lines += [
                f"{text} of {rows[at]} gives {found[at]:#x}, not {values[at]!r}"
                for at in np.flatnonzero(active & ~_agree(result, found, values, reference.ulps))
            ]
            # An inactive lane keeps its value, and its bit of a mask is cleared.
            kept = 0 if result.is_bit else result.read(before)
            result.write(rest, np.where(active, found, kept))
    after.require(rest)
    return lines
