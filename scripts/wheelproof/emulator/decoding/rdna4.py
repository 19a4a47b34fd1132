"""What RDNA 4 names otherwise than RDNA 3, and its forms that come down to older instructions."""

import re

from wheelproof.emulator.decoding import arithmetic
from wheelproof.emulator.decoding.assembly import (
    SPARE_SCALAR,
    SPARES,
    NotEmulated,
    Statement,
    step,
)
from wheelproof.emulator.decoding.program import Instruction, Register

NAMES = {
    "s_add_co_u32": "s_add_u32",
    "s_sub_co_u32": "s_sub_u32",
    "s_add_co_i32": "s_add_i32",
    "s_sub_co_i32": "s_sub_i32",
    "s_add_co_ci_u32": "s_addc_u32",
    "s_sub_co_ci_u32": "s_subb_u32",
    "s_addk_co_i32": "s_addk_i32",
    "v_mad_co_u64_u32": "v_mad_u64_u32",
    "v_mad_co_i64_i32": "v_mad_i64_i32",
}
_REGISTERS = {
    "ttmp7": f"s{Register.GROUP_ID_Y_AND_Z}",
    "ttmp8": f"s{Register.WAVE_ID}",
    "ttmp9": f"s{Register.GROUP_ID_X}",
}
_KNOWN_HINT = re.compile(r"TH_(LOAD|STORE)_\w+|TH_ATOMIC_(NT|RETURN|NT_RETURN)")
_WORKGROUP_BARRIER = (["-1"], ["0xffff"])


def translate(statement: Statement) -> None:
    statement.name = NAMES.get(statement.name, statement.name)
    statement.operands = [_REGISTERS.get(text, text) for text in statement.operands]
    # These say how to use the caches, but for one bit that has an atomic return a value.
    statement.take_flag("scope")
    hint = statement.modifiers.get("th", "")
    if _KNOWN_HINT.fullmatch(hint):
        del statement.modifiers["th"]
        if hint.endswith("RETURN"):
            statement.modifiers["glc"] = ""


def decode_split_barrier(statement: Statement) -> list[Instruction]:
    if statement.operands not in _WORKGROUP_BARRIER:
        raise NotEmulated
    return [step("wait_at_barrier" if statement.name == "s_barrier_wait" else "signal_barrier")]


def decode_pseudoscalar(statement: Statement) -> list[Instruction]:
    """v_s_rcp_f32 and the like are the vector instruction in one lane, whatever EXEC is."""
    result, operand = statement.operands
    if "exec" in operand:
        raise NotEmulated
    statement.name = statement.name.replace("v_s_", "v_")
    statement.operands[0] = SPARES[0]
    return [
        step("s_mov_b32", [SPARE_SCALAR], ["exec_lo"]),
        step("s_mov_b32", ["exec_lo"], ["1"]),
        step("v_mov_b32", [SPARES[0]], ["0"]),  # The high half of an f16 result.
        *arithmetic.decode(statement),
        step("s_mov_b32", ["exec_lo"], [SPARE_SCALAR]),
        step("read_lane", [result], [SPARES[0], "0"]),
    ]


def decode_byte_conversion(statement: Statement) -> list[Instruction]:
    result, operand = statement.operands
    shift = str(8 * statement.take_number("byte_sel"))
    return [
        step("v_lshrrev_b32", [SPARES[0]], [shift, operand]),
        step(statement.name, [result], [SPARES[0]]),
    ]
