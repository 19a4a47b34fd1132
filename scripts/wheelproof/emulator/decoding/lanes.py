"""Decode the instructions that move values between lanes, and the matrix instructions."""

import re
from collections.abc import Callable, Sequence

from wheelproof.emulator.decoding import arithmetic
from wheelproof.emulator.decoding.assembly import SPARES, NotEmulated, Statement, source, step
from wheelproof.emulator.decoding.program import LANES, Access, Instruction, Shuffle, Wmma

_ROW = 16
_ALL_LANES = 2**LANES - 1
_SHUFFLED = SPARES[1]

_ROW_PATTERNS: dict[str, Callable[[int, int], int]] = {
    "row_shl": lambda place, count: place + count,
    "row_shr": lambda place, count: place - count,
    "row_ror": lambda place, count: (place - count) % _ROW,
    "row_share": lambda _, shared: shared,
    "row_xmask": lambda place, mask: place ^ mask,
    "row_mirror": lambda place, _: place ^ 15,
    "row_half_mirror": lambda place, _: place ^ 7,
}
"""DPP's modifiers: from a place in a row and the modifier's number, the place that is read."""


def decode_dpp(statement: Statement) -> list[Instruction]:
    """Shuffle an instruction's first source into a spare register, and have it read that."""
    results = arithmetic.entry_for(statement.name).results
    if statement.operands[0].startswith("exec"):  # end_shuffle would undo what it writes.
        raise NotEmulated
    rows, banks = statement.take_number("row_mask", 15), statement.take_number("bank_mask", 15)
    enabled = [lane for lane in range(LANES) if rows >> lane // _ROW & banks >> lane // 4 % 4 & 1]
    how = Shuffle(
        reads_inactive=statement.take_number("fi"),
        zero_if_no_source=statement.take_flag("bound_ctrl") or "dpp8" in statement.modifiers,
        lanes=sum(1 << lane for lane in enabled),
    )
    written = statement.operands[len(results)]
    register = re.findall(r"v\d+", written)[0]
    statement.operands[len(results)] = written.replace(register, _SHUFFLED)
    begin = _begin_shuffle(_SHUFFLED, register, _take_pattern(statement), how)
    return [begin, *arithmetic.decode(statement), step("end_shuffle")]


def _take_pattern(statement: Statement) -> list[int]:
    for name, pattern in _ROW_PATTERNS.items():
        if name in statement.modifiers:
            number = int(statement.modifiers.pop(name) or "0", 0)
            return [pattern(place, number) for place in range(_ROW)]
    if picks := statement.take_list("quad_perm", []) or statement.take_list("dpp8", []):
        return _repeated(picks)
    raise NotEmulated


def _repeated(picks: Sequence[int]) -> list[int]:
    """Return the pattern of a row in which each run of len(picks) lanes is shuffled alike."""
    return [start + pick for start in range(0, _ROW, len(picks)) for pick in picks]


def _begin_shuffle(result: str, register: str, pattern: Sequence[int], how: Shuffle) -> Instruction:
    how.has_source = sum(1 << place for place, read in enumerate(pattern) if 0 <= read < _ROW)
    high, low = divmod(sum(read % _ROW << 4 * at for at, read in enumerate(pattern)), 2**32)
    return step("begin_shuffle", [result], [register, str(low), str(high)], shuffle=how)


def decode_permlane(statement: Statement) -> list[Instruction]:
    result, *sources = statement.operands
    reads_inactive, zero_if_no_source, *_ = statement.take_list("op_sel", [0, 0])
    is_crossed = "permlanex" in statement.name
    how = Shuffle(2**_ROW - 1, reads_inactive, zero_if_no_source, is_crossed, _ALL_LANES)
    return [step("begin_shuffle", [result], sources, shuffle=how), step("end_shuffle")]


def decode_swizzle(statement: Statement) -> list[Instruction]:
    """ds_swizzle's offset holds either four picks within four lanes, or three masks."""
    result, register = statement.operands
    code = statement.take_number("offset")
    keep, force, flip = code & 31, code >> 5 & 31, code >> 10 & 31
    how = Shuffle(zero_if_no_source=True, lanes=_ALL_LANES)
    if code >> 14 == 0b11:  # The patterns for FFTs and rotations.
        raise NotEmulated
    if code >> 15:
        pattern = _repeated([code >> 2 * place & 3 for place in range(4)])
    elif keep & ~force & _ROW:
        how.reads_other_row = bool(flip & _ROW)
        pattern = [((place & keep | force) ^ flip) % _ROW for place in range(_ROW)]
    else:  # Both rows read the same one.
        lane = SPARES[0]
        return [
            step("v_mbcnt_lo_u32_b32", [lane], ["-1", "0"]),
            step("v_and_or_b32", [lane], [lane, str(keep), str(force)]),
            step("v_xor_b32", [lane], [lane, str(flip)]),
            step("v_lshlrev_b32", [lane], ["2", lane]),
            step("pull_from_lanes", [result], [lane, register]),
        ]
    return [_begin_shuffle(result, register, pattern, how), step("end_shuffle")]


def decode_permute(statement: Statement) -> list[Instruction]:
    result, *sources = statement.operands
    handler = "pull_from_lanes" if "bpermute" in statement.name else "push_to_lanes"
    return [step(handler, [result], sources, access=Access(statement.take_number("offset")))]


def decode_swap(statement: Statement) -> list[Instruction]:
    first, second = statement.operands
    move = statement.name.replace("swap", "mov")
    pairs = [(SPARES[0], first), (first, second), (second, SPARES[0])]
    return [step(move, [to], [value]) for to, value in pairs]


def decode_wmma(statement: Statement, splits_factors: bool = False) -> list[Instruction]:
    result, a, b, c = statement.operands
    elements = statement.name.partition("x16_")[2].replace("iu8", "bytes")
    signs = arithmetic.take_signs(statement) if elements == "bytes" else "0"
    return [step(f"wmma_{elements}", [result], [a, b, source(c), signs], wmma=Wmma(splits_factors))]
