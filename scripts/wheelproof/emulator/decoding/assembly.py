"""LLVM's assembly text: a statement, its operands and its modifiers."""

import functools
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from wheelproof.emulator.decoding.program import (
    DestinationOperand,
    Instruction,
    Modifier,
    Register,
    SourceOperand,
)
from wheelproof.emulator.instructions.table import TYPES, opcodes

SPARES = [f"v{Register.SPARE_VECTOR + index}" for index in range(3)]
"""Registers that no kernel has."""
SPARE_SCALAR = f"s{Register.SPARE_SCALAR}"

_REGISTER = re.compile(r"([vs])\[?(\d+)(?::\d+\])?(\.[lh])?")
_NAMED_REGISTERS = {
    "vcc": Register.VCC,
    "vcc_lo": Register.VCC,
    "vcc_hi": Register.VCC + 1,
    "m0": Register.M0,
    "exec": Register.EXEC,
    "exec_lo": Register.EXEC,
    "exec_hi": Register.EXEC + 1,
    "scc": Register.SCC,
    "src_scc": Register.SCC,
}
_APERTURES = {"src_shared_base": 1 << 48, "src_private_base": 2 << 48}
"""Where flat addresses reach LDS and scratch. native/access.c has the same."""
_NUMBER = re.compile(r"-?(0x[0-9a-f]+|\d+(\.\d+)?)")


class NotEmulated(Exception):
    """Something is not understood in full, and so must not be guessed at."""


@dataclass
class Statement:
    """One instruction. Whoever acts on a modifier removes it, so that none is ever ignored."""

    name: str
    operands: list[str]
    modifiers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str) -> Self:
        name, _, rest = text.partition(" ")
        operands = rest.split(", ") if rest else []
        modifiers: list[str] = []
        if operands:
            operands[-1], *modifiers = operands[-1].split()
        name = re.sub("_e32|_e64|_dpp|_sdwa", "", name)
        return cls(name, operands, dict(word.partition(":")[::2] for word in modifiers))

    def take_flag(self, name: str) -> bool:
        return self.modifiers.pop(name, None) is not None

    def take_number(self, name: str, default: int = 0) -> int:
        return int(self.modifiers.pop(name), 0) if name in self.modifiers else default

    def take_list(self, name: str, default: Sequence[int]) -> list[int]:
        if name not in self.modifiers:
            return list(default)
        return [int(number) for number in self.modifiers.pop(name).strip("[]").split(",")]


def register_after(text: str, count: int) -> str:
    """Return the vector register that is `count` after the first of `text`."""
    return f"v{source(text).vector + count}"


@functools.cache
def source(
    text: str, type_name: str = "u32", *, high: bool = False, negate: bool = False
) -> SourceOperand:
    """Read an operand. `high` and `negate` are what the statement's modifiers say of it."""
    if negated := re.fullmatch(r"neg\((.*)\)|-(\D.*)", text):
        text, negate = negated[1] or negated[2], not negate
    absolute = text.startswith("|")
    text = re.sub(r"lit\((.*)\)", r"\1", text.strip("|"))
    if (negate or absolute) and not TYPES[type_name].takes_signs:
        raise NotEmulated
    found = SourceOperand(Register.ZERO_VECTOR, Register.ZERO_SCALAR)
    if register := _REGISTER.fullmatch(text):
        setattr(found, "vector" if register[1] == "v" else "scalar", int(register[2]))
        high = high or register[3] == ".h"
    elif text in _NAMED_REGISTERS:
        found.scalar = _NAMED_REGISTERS[text]
    elif text not in ("off", "null"):
        found.constant[1], found.constant[0] = divmod(_constant(text, type_name) % 2**64, 2**32)
    found.modifiers = (
        Modifier.NEGATE * negate | Modifier.ABSOLUTE * absolute | Modifier.HIGH_HALF * high
    )
    return found


def _constant(text: str, type_name: str) -> int:
    if text in _APERTURES:
        return _APERTURES[text]
    if not _NUMBER.fullmatch(text) or ("." in text and type_name == "pair"):
        raise NotEmulated
    if "." in text:
        code = "e" if type_name == "f16" else "d" if TYPES[type_name].bits == 64 else "f"
        return int.from_bytes(struct.pack(f"<{code}", float(text)), "little")
    value = int(text, 0)
    is_literal = "x" in text and value < 2**32
    if is_literal and type_name == "f64":
        return value << 32
    if is_literal and type_name == "i64":
        return signed(value, 32)
    return value


def signed(value: int, bits: int) -> int:
    """Return the lowest bits of a value as a signed number."""
    half = 1 << bits - 1
    return (value + half) % (2 * half) - half


def destination(text: str, *, high: bool = False) -> DestinationOperand:
    if text == "null":
        return DestinationOperand(Register.DISCARD_SCALAR)
    if text in _NAMED_REGISTERS:
        return DestinationOperand(_NAMED_REGISTERS[text])
    if register := _REGISTER.fullmatch(text):
        return DestinationOperand(int(register[2]), high or register[3] == ".h")
    raise NotEmulated


def step(
    handler: str,
    results: Sequence[str | DestinationOperand] = (),
    sources: Sequence[str | SourceOperand] = (),
    **details: Any,
) -> Instruction:
    """Return one call of a handler. An operand that is given as text is 32 plain bits."""
    if handler not in opcodes():
        raise NotEmulated
    outputs = tuple(destination(to) if isinstance(to, str) else to for to in results)
    inputs = [source(given) if isinstance(given, str) else given for given in sources]
    inputs += [source("off")] * (4 - len(inputs))
    return Instruction(opcodes()[handler], outputs, tuple(inputs), **details)
