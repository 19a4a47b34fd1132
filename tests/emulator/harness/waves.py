"""Run a few instructions in waves whose registers are given, and see what they then hold."""

from dataclasses import dataclass

import numpy as np

from emulator.harness.assembler import RDNA2, RDNA4, assemble

LANES = 32
ALL_LANES = 2**LANES - 1
VCC, EXEC, SCC = 16, 17, 18
"""Where `Waves.s` has these, after s0 to s15."""
_SCALARS = 19


def random_words(rng, *shape):
    return rng.integers(0, 2**32, shape, np.uint32)


def lanes_of(masks):
    """Return each lane's bit of its wave's mask."""
    return (masks[:, None] >> np.arange(LANES, dtype=np.uint32) & 1).astype(bool).ravel()


def masks_of(lanes):
    return np.packbits(np.asarray(lanes, bool), bitorder="little").view(np.uint32)


@dataclass
class Waves:
    v: np.ndarray
    """By register, then by lane through all waves."""
    s: np.ndarray
    """By register, then by wave."""

    @classmethod
    def random(cls, rng, count=8, vectors=12):
        """Every other wave has only some of its lanes active."""
        waves = cls(random_words(rng, vectors, count * LANES), random_words(rng, _SCALARS, count))
        waves.s[EXEC, ::2] = ALL_LANES
        waves.s[SCC] &= 1
        return waves

    @property
    def active(self):
        return lanes_of(self.s[EXEC])

    def copy(self):
        return Waves(self.v.copy(), self.s.copy())

    def with_vectors(self, **values):
        """Return a copy in which the active lanes have these values, such as v8=0."""
        changed = self.copy()
        for name, value in values.items():
            np.copyto(changed.v[int(name[1:])], value, "unsafe", where=self.active)
        return changed

    def require(self, expected):
        np.testing.assert_array_equal(self.v, expected.v, "[vector register, lane]")
        np.testing.assert_array_equal(self.s, expected.s, "[scalar register, wave]")


def _framed(code, vectors, target):
    """The frame keeps to v32 and v33, and to s32 and up."""
    one, four, sixteen = (
        ("dword", "dwordx4", "dwordx16") if target == RDNA2 else ("b32", "b128", "b512")
    )
    group = "ttmp9" if target == RDNA4 else "s2"
    fours = [(f"v[{first}:{first + 3}]", 4 * first) for first in range(0, vectors, 4)]
    return f"""
        s_load_{four} s[32:35], s[0:1]
        s_lshl_b32 s36, {group}, 5; v_add_nc_u32 v32, s36, v0; v_mul_lo_u32 v32, v32, {4 * vectors}
        {";".join(f"global_load_{four} {v}, v32, s[32:33] offset:{at}" for v, at in fours)}
        s_mul_i32 s36, {group}, {4 * _SCALARS}
        s_load_{sixteen} s[0:15], s[34:35], s36; s_load_{four} s[40:43], s[34:35], s36 offset:64
        s_mov_b32 vcc_lo, s40; s_mov_b32 exec_lo, s41; s_cmp_lg_u32 s42, 0
        {code}
        v_writelane_b32 v33, vcc_lo, {VCC}; v_writelane_b32 v33, exec_lo, {EXEC}
        s_cselect_b32 s42, 1, 0; v_writelane_b32 v33, s42, {SCC}
        {";".join(f"v_writelane_b32 v33, s{number}, {number}" for number in range(VCC))}
        s_mov_b32 exec_lo, -1
        {";".join(f"global_store_{four} v32, {v}, s[32:33] offset:{at}" for v, at in fours)}
        v_mbcnt_lo_u32_b32 v32, -1, 0; v_lshl_add_u32 v32, v32, 2, s36
        s_mov_b32 exec_lo, {2**_SCALARS - 1}; global_store_{one} v32, v33, s[34:35]
    """


def run(device, code, before, **options):
    """Return the registers after `code`. Each wave is a workgroup. `options` are `assemble`'s."""
    framed = _framed(code, len(before.v), device.target)
    kernel = device.load(assemble(framed, pointers=2, target=device.target, **options))
    # A wave loads 20 scalars and has 19, so one more word follows those of the last.
    vectors, scalars = device.upload(before.v.T), device.upload(before.s.T.tobytes() + bytes(4))
    device.launch(kernel, vectors, scalars, groups=(before.s.shape[1], 1, 1))
    after = Waves(
        device.download(vectors, before.v.T.shape).T, device.download(scalars, before.s.T.shape).T
    )
    device.hipFree(vectors)
    return after
