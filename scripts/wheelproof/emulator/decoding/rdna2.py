"""What RDNA 2 names otherwise than RDNA 3, and its way of reaching scratch."""

import copy
import re

from wheelproof.emulator.decoding import memory
from wheelproof.emulator.decoding.assembly import SPARE_SCALAR, Statement, source, step
from wheelproof.emulator.decoding.program import LANES, Branch, Instruction, Space

NAMES = {
    **{f"s_andn2_b{bits}": f"s_and_not1_b{bits}" for bits in (32, 64)},
    **{f"s_orn2_b{bits}": f"s_or_not1_b{bits}" for bits in (32, 64)},
    **{f"s_ff1_i32_b{bits}": f"s_ctz_i32_b{bits}" for bits in (32, 64)},
    **{f"s_flbit_i32_b{bits}": f"s_clz_i32_u{bits}" for bits in (32, 64)},
    "s_flbit_i32": "s_cls_i32",
    "s_andn1_saveexec_b32": "s_and_not0_saveexec_b32",
    "s_andn2_saveexec_b32": "s_and_not1_saveexec_b32",
    "s_orn2_saveexec_b32": "s_or_not1_saveexec_b32",
    "v_ffbl_b32": "v_ctz_i32_b32",
    "v_ffbh_u32": "v_clz_i32_u32",
    "v_ffbh_i32": "v_cls_i32",
    "v_cvt_flr_i32_f32": "v_cvt_floor_i32_f32",
    "v_cvt_rpi_i32_f32": "v_cvt_nearest_i32_f32",
    "v_cvt_pkrtz_f16_f32": "v_cvt_pk_rtz_f16_f32",
    "v_mul_legacy_f32": "v_mul_dx9_zero_f32",
    "v_dot2c_f32_f16": "v_dot2acc_f32_f16",
}

_ACCESS = re.compile(r"(s_load|ds|global|flat|scratch|buffer)_")
_ACCESS_WORDS = {
    "read": "load",
    "read2": "load_2addr",
    "read2st64": "load_2addr_stride64",
    "write": "store",
    "write2": "store_2addr",
    "write2st64": "store_2addr_stride64",
    "wrxchg": "storexchg",
    "cmpst": "cmpstore",
    "byte": "b8",
    "ubyte": "u8",
    "sbyte": "i8",
    "short": "b16",
    "ushort": "u16",
    "sshort": "i16",
    "dword": "b32",
    **{f"dwordx{count}": f"b{32 * count}" for count in (2, 3, 4, 8, 16)},
}
_ATOMIC = re.compile(r"(?P<start>\w+_atomic)_(?P<action>[a-z]+)(?P<is_wide>_x2)?")
_ATOMIC_ACTIONS = {
    **{action: f"{action}_b" for action in ("and", "or", "xor", "swap", "cmpswap")},
    **{action: f"{action}_u" for action in ("add", "sub", "inc")},
    **{f"s{action}": f"{action}_i" for action in ("min", "max")},
    **{f"{kind}{action}": f"{action}_{kind}" for kind in "uf" for action in ("min", "max")},
}

_ADDS_LANE = 1 << 23
"""A bit of a buffer's last word, which only the description of scratch has."""


def translate(statement: Statement) -> None:
    name, operands = statement.name, statement.operands
    if (atomic := _ATOMIC.fullmatch(name)) and atomic["action"] in _ATOMIC_ACTIONS:
        bits = 64 if atomic["is_wide"] else 32
        statement.name = f"{atomic['start']}_{_ATOMIC_ACTIONS[atomic['action']]}{bits}"
    elif _ACCESS.match(name):
        statement.name = "_".join(_ACCESS_WORDS.get(word, word) for word in name.split("_"))
        if name.startswith("ds_cmpst"):  # The expected value comes before the new one.
            operands[-2:] = reversed(operands[-2:])
    elif name in ("v_dot4_i32_i8", "v_dot4c_i32_i8") and "neg_lo" not in statement.modifiers:
        statement.name = "v_dot4_i32_iu8"
        statement.modifiers["neg_lo"] = "[1,1]"
        if "dot4c" in name:
            operands.append(operands[0])
    else:
        statement.name = NAMES.get(name, name)


def decode_buffer(statement: Statement) -> list[Instruction]:
    """Only the running wave knows whether a buffer is its scratch, so this has steps for both.

    Scratch interleaves the lanes word by word, so its base and its scalar offset count the bytes
    of all lanes. native/start.c gives it the base 0.
    """
    (ordinary,) = memory.decode(statement)
    _, _, description, offset = statement.operands
    first = source(description).scalar
    private = copy.copy(ordinary)
    private.access.space = Space.SCRATCH
    private.sources[memory.BASE] = source(SPARE_SCALAR)
    in_scratch = [
        step("s_add_u32", [SPARE_SCALAR, "null"], [f"s{first}", offset]),
        step("s_lshr_b32", [SPARE_SCALAR, "null"], [SPARE_SCALAR, str(LANES.bit_length() - 1)]),
        private,
    ]
    elsewhere = [ordinary, _skip(in_scratch, "0", if_zero=True)]
    return [
        step("s_and_b32", [SPARE_SCALAR, "null"], [f"s{first + 3}", str(_ADDS_LANE)]),
        _skip(elsewhere, SPARE_SCALAR, if_zero=False),
        *elsewhere,
        *in_scratch,
    ]


def _skip(steps: list[Instruction], condition: str, if_zero: bool) -> Instruction:
    return step("branch", [], [condition], branch=Branch(1 + len(steps), if_zero))
