"""Decode the instructions of the table, and the other forms that come down to them."""

import re

from wheelproof.emulator.decoding.assembly import (
    SPARES,
    NotEmulated,
    Statement,
    destination,
    signed,
    source,
    step,
)
from wheelproof.emulator.decoding.program import DestinationOperand, Instruction
from wheelproof.emulator.instructions.table import Opcode, Type, entries

_SHORT_CONSTANT = re.compile(r"s_(mov|add|mul|cmp)k_(\w*?)([iu]32)")
_ADDS_TO_ITS_RESULT = re.compile(r"fmac|dot2acc|s_bitset|s_cmov_")
_PLAIN_NAMES = {
    "fmac": "fma",
    "fmaak": "fma",
    "fmamk": "fma",
    "dot2acc": "dot2",
    "cmov": "cselect",
    "cmpx": "cmp",
}


def in_plain_form(statement: Statement) -> None:
    """Rewrite a statement so that its name is the table's, and all its operands are written."""
    name = statement.name.replace("dual_", "")
    operands = statement.operands
    if short := _SHORT_CONSTANT.fullmatch(name):
        name = f"s_{short[1]}_{short[2]}{short[3]}".replace("mov_i32", "mov_b32")
        value = int(operands[1], 0)
        operands[1] = str(signed(value, 16) if short[3] == "i32" else value % 2**16)
        if short[1] in ("add", "mul"):
            operands.insert(1, operands[0])
    if name == "v_pk_fmac_f16" and "." in operands[1]:
        raise NotEmulated  # RDNA 2 has such a constant in the low half, and later ones in both.
    if _ADDS_TO_ITS_RESULT.search(name):
        operands.append(operands[0])
    if "cmpx" in name:
        operands.insert(0, "exec_lo")
    if statement.name == "v_dual_cndmask_b32":
        operands.append("vcc_lo")
    statement.name = "_".join(_PLAIN_NAMES.get(word, word) for word in name.split("_"))


def decode(statement: Statement) -> list[Instruction]:
    """Decode a statement that is in plain form."""
    if statement.name.startswith("v_pk_"):
        return _packed(statement)
    if statement.name.startswith("v_fma_mix"):
        return _mixed_precision(statement)
    clamps = statement.take_flag("clamp")
    entry = entry_for(statement.name, clamps)
    operands = _with_implied(statement, [*entry.results, *entry.sources])
    is_high = statement.take_list("op_sel", [0])
    result_is_high = 0 if entry.results[0].is_mask else is_high.pop()
    is_high += [0] * len(entry.sources)

    def half(text: str, type_: Type, high: int) -> bool:
        if high and (type_.bits != 16 or _is_literal(text)):
            raise NotEmulated
        return bool(high)

    results = [destination(text) for text in operands[: len(entry.results)]]
    results[0].is_high_half |= half(operands[0], entry.results[0], result_is_high)
    given = zip(operands[len(entry.results) :], entry.sources, is_high, strict=False)
    sources = [
        source(text, type_.name, high=half(text, type_, high)) for text, type_, high in given
    ]
    return [step(entry.name, results, sources), *_clamping(clamps, entry.results[0], results[0])]


def _is_literal(text: str) -> bool:
    """Where LLVM takes an operand for 16 bits, it may print only the low half of a literal."""
    return "0x" in text


def entry_for(name: str, clamps: bool = False) -> Opcode:
    entry = entries().get(name)
    if entry and clamps and not entry.results[0].is_float:
        entry = entries().get(f"{name}.clamp")
    if entry is None:
        raise NotEmulated
    return entry


def take_signs(statement: Statement) -> str:
    """Return the `signs` of a product of bytes, which the assembly writes as negations."""
    first, second, *others = statement.take_list("neg_lo", [0, 0])
    if any(others):
        raise NotEmulated
    return str(first | second << 1)


def _with_implied(statement: Statement, types: list[Type]) -> list[str]:
    operands = list(statement.operands)
    for index, type_ in enumerate(types):
        if type_.is_implied:
            operands.insert(index, take_signs(statement) if type_.name == "signs" else type_.name)
    if len(operands) != len(types):
        raise NotEmulated
    return operands


def _clamping(clamps: bool, type_: Type, result: DestinationOperand) -> list[Instruction]:
    if not (clamps and type_.is_float):
        return []
    unclamped = source(f"v{result.number}", type_.name, high=result.is_high_half)
    return [step(f"clamp_{type_.name}", [result], [unclamped])]


def _packed(statement: Statement) -> list[Instruction]:
    """Compute each half of the result by the 16-bit instruction of the same name."""
    clamps = statement.take_flag("clamp")
    name = re.sub(r"(add|sub)_([iu])", r"\1_nc_\2", statement.name.replace("pk_", ""))
    entry = entry_for(name, clamps)
    result, *operands = statement.operands
    halves = [
        (".l", statement.take_list("op_sel", [0] * 3), statement.take_list("neg_lo", [0] * 3)),
        (".h", statement.take_list("op_sel_hi", [1] * 3), statement.take_list("neg_hi", [0] * 3)),
    ]
    steps = []
    for half, is_high, is_negated in halves:
        sources = [
            source(text, type_.name, high=bool(is_high[index]), negate=bool(is_negated[index]))
            for index, (text, type_) in enumerate(zip(operands, entry.sources, strict=True))
        ]
        to = destination(SPARES[0] + half)
        steps += [step(entry.name, [to], sources), *_clamping(clamps, entry.results[0], to)]
    return [*steps, step("v_mov_b32", [result], [SPARES[0]])]


def _mixed_precision(statement: Statement) -> list[Instruction]:
    """Widen the sources that are f16, multiply and add in f32, and perhaps narrow the result."""
    result, *operands = statement.operands
    is_high = statement.take_list("op_sel", [0] * 3)
    is_f16 = statement.take_list("op_sel_hi", [0] * 3)
    steps, sources = [], []
    for text, high, narrow, spare in zip(operands, is_high, is_f16, SPARES, strict=True):
        if _is_literal(text) and (high or not narrow):
            raise NotEmulated
        if narrow:
            steps.append(step("v_cvt_f32_f16", [spare], [source(text, "f16", high=bool(high))]))
        sources.append(source(spare if narrow else text, "f32"))
    narrows = statement.name.endswith("f16")
    wide = destination(SPARES[0] if narrows else result)
    steps.append(step("v_fma_f32", [wide], sources))
    steps += _clamping(statement.take_flag("clamp"), entries()["v_fma_f32"].results[0], wide)
    if narrows:
        half = destination(result, high="mixhi" in statement.name)
        steps.append(step("v_cvt_f16_f32", [half], [SPARES[0]]))
    return steps


def decode_dual(first: Statement, second: Statement) -> list[Instruction]:
    """Decode two instructions that are issued as one. Both read before either writes."""
    result = first.operands[0]
    if result not in second.operands:
        return decode(first) + decode(second)
    first.operands[0] = SPARES[0]
    return [*decode(first), *decode(second), step("v_mov_b32", [result], [SPARES[0]])]
