"""Decode SDWA, with which an instruction of RDNA 2 reads and writes parts of registers."""

import re

from wheelproof.emulator.decoding import arithmetic
from wheelproof.emulator.decoding.assembly import SPARES, NotEmulated, Statement, source, step
from wheelproof.emulator.decoding.program import Instruction

_WHOLE = (0, 32)
_PARTS = {
    **{f"BYTE_{index}": (8 * index, 8) for index in range(4)},
    **{f"WORD_{index}": (16 * index, 16) for index in range(2)},
    "DWORD": _WHOLE,
}
"""The first bit of each, and its width."""
_OPERAND = re.compile(r"(?P<before>(sext\(|neg\(|-(?=\D))?\|?)(?P<value>[^|)]+)(?P<after>.*)")


def decode(statement: Statement) -> list[Instruction]:
    """Move the sources' parts to spare registers, compute, and move the result to its part."""
    entry = arithmetic.entry_for(statement.name)
    steps = []
    for index, type_ in enumerate(entry.sources[:2]):
        steps += _extract(statement, index, len(entry.results) + index, type_.name)
    if entry.results[0].is_mask:
        return [*steps, *arithmetic.decode(statement)]
    first, width = _take_part(statement, "dst_sel")
    unused = statement.modifiers.pop("dst_unused", None)
    if width > entry.results[0].bits and unused != "UNUSED_PAD":
        raise NotEmulated
    width = min(width, entry.results[0].bits)
    if (first, width) == _WHOLE:
        return [*steps, *arithmetic.decode(statement)]
    result, statement.operands[0] = statement.operands[0], SPARES[0]
    return [*steps, *arithmetic.decode(statement), *_insert(result, first, width, unused)]


def _take_part(statement: Statement, modifier: str) -> tuple[int, int]:
    part = _PARTS.get(statement.modifiers.pop(modifier, ""))
    if part is None:
        raise NotEmulated
    return part


def _extract(statement: Statement, index: int, place: int, type_name: str) -> list[Instruction]:
    first, width = _take_part(statement, f"src{index}_sel")
    operand = _OPERAND.fullmatch(statement.operands[place])
    if operand is None:
        raise NotEmulated
    is_signed = operand["before"] == "sext("
    is_whole = (first, width) == _WHOLE
    read = operand["value"] if is_whole else SPARES[1 + index]
    statement.operands[place] = read if is_signed else operand["before"] + read + operand["after"]
    if is_whole:
        return []
    field = [source(operand["value"], type_name), source(str(first)), source(str(width))]
    return [step("v_bfe_i32" if is_signed else "v_bfe_u32", [read], field)]


def _insert(result: str, first: int, width: int, unused: str | None) -> list[Instruction]:
    value = SPARES[0]
    if unused == "UNUSED_PRESERVE":
        return [
            step("v_lshlrev_b32", [value], [str(first), value]),
            step("v_bfi_b32", [result], [str(2**width - 1 << first), value, result]),
        ]
    if unused not in ("UNUSED_PAD", "UNUSED_SEXT"):
        raise NotEmulated
    extend = "v_bfe_i32" if unused == "UNUSED_SEXT" else "v_bfe_u32"
    return [
        step(extend, [value], [value, "0", str(width)]),
        step("v_lshlrev_b32", [result], [str(first), value]),
    ]
