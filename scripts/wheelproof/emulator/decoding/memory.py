"""Decode loads, stores and atomics."""

import re
from dataclasses import dataclass

from wheelproof.emulator.decoding.assembly import (
    SPARE_SCALAR,
    SPARES,
    NotEmulated,
    Statement,
    destination,
    register_after,
    source,
    step,
)
from wheelproof.emulator.decoding.program import Access, Instruction, Space

BASE = 1
"""Which source of an access that is."""

_SPACES = {
    "global": Space.GLOBAL,
    "flat": Space.FLAT,
    "scratch": Space.SCRATCH,
    "ds": Space.LDS,
    "buffer": Space.BUFFER,
}
_TRANSFER = re.compile(
    r"(?P<verb>load|store)(_d16(_hi)?)?_(?P<sign>[bui])(?P<bits>\d+)(_d16(_hi)?)?"
)
_TWO_ADDRESSES = re.compile(r"ds_(?P<verb>load|store)_2addr(?P<far>_stride64)?_b(?P<bits>\d+)")
_ATOMIC_NAMES = {"cmpstore": "cmpswap", "storexchg": "swap"}


@dataclass
class _Operands:
    result: str = SPARES[0]
    address: str = "off"
    base: str = "off"
    data: str = "off"
    extra: str = "off"
    """A buffer's scalar offset, or the value that a compare-and-swap expects."""


def decode(statement: Statement) -> list[Instruction]:
    if match := _TWO_ADDRESSES.fullmatch(statement.name):
        return _two_addresses(statement, match)
    prefix, action = statement.name.split("_", 1)
    transfer = _TRANSFER.fullmatch(action)
    is_load = action.startswith("load_")
    # On a load or a store, glc only says how to use the caches, as slc and dlc do.
    returns = _take_cache_flags(statement) and not transfer
    operands = _operands(statement, prefix, is_load, is_load or returns or "_rtn" in action)
    space = _SPACES[prefix]
    if space == Space.GLOBAL and operands.base != "off":
        space = Space.GLOBAL_FROM_BASE
    access = Access(statement.take_number("offset"), space)
    if transfer is None:
        return _atomic(action, operands, access)
    access.bytes = int(transfer["bits"]) // 8
    access.is_signed = transfer["sign"] == "i"
    access.fills_half = "d16" in action
    is_high = "d16_hi" in action
    result = destination(operands.result, high=is_high)
    sources = [operands.address, operands.base, source(operands.data, high=is_high), operands.extra]
    return [step(transfer["verb"], [result], sources, access=access)]  # type: ignore[arg-type]


def _take_cache_flags(statement: Statement) -> bool:
    """Return whether glc is among them."""
    statement.take_flag("slc")
    statement.take_flag("dlc")
    return statement.take_flag("glc")


def _operands(statement: Statement, prefix: str, is_load: bool, has_result: bool) -> _Operands:
    if prefix == "buffer":
        if len(statement.operands) != 4:  # A load into LDS, or an order to a cache.
            raise NotEmulated
        statement.take_flag("offen")  # Without it, the address is "off".
        data, address, base, offset = statement.operands
        return _Operands(data if has_result else SPARES[0], address, base, data, offset)
    names = ["result"] * has_result + ["address"] + ["data"] * (not is_load)
    names.append("extra" if prefix == "ds" else "base")
    if not len(names) - 1 <= len(statement.operands) <= len(names):
        raise NotEmulated
    return _Operands(**dict(zip(names, statement.operands, strict=False)))


def _atomic(action: str, operands: _Operands, access: Access) -> list[Instruction]:
    words = [word for word in action.split("_") if word not in ("atomic", "rtn")]
    handler = "_".join(["atomic", *(_ATOMIC_NAMES.get(word, word) for word in words)])
    access.bytes = 8 if action.endswith("64") else 4
    if "cmpswap" in action:  # Outside LDS, the expected value follows the new one.
        if access.space == Space.BUFFER:
            raise NotEmulated
        operands.extra = register_after(operands.data, access.bytes // 4)
    sources = [operands.address, operands.base, operands.data, operands.extra]
    return [step(handler, [operands.result], sources, access=access)]


def _two_addresses(statement: Statement, match: re.Match[str]) -> list[Instruction]:
    size = int(match["bits"]) // 8
    unit = size * (64 if match["far"] else 1)
    first, second = (
        Access(statement.take_number(name) * unit, Space.LDS, size)
        for name in ("offset0", "offset1")
    )
    if match["verb"] == "store":
        address, one, other = statement.operands
        return [
            step("store", [], [address, "off", one], access=first),
            step("store", [], [address, "off", other], access=second),
        ]
    result, address = statement.operands
    return [
        step("v_mov_b32", [SPARES[0]], [address]),  # The first load may overwrite it.
        step("load", [result], [SPARES[0]], access=first),
        step("load", [register_after(result, size // 4)], [SPARES[0]], access=second),
    ]


def decode_scalar_load(statement: Statement) -> list[Instruction]:
    result, base, added = statement.operands
    _take_cache_flags(statement)
    offset = statement.take_number("offset")
    if re.match(r"-?\d", added):
        offset, added = int(added, 0), "off"
    type_name = statement.name.removeprefix("s_load_")
    kind, bits = type_name[0], int(type_name[1:])
    access = Access(offset, bytes=max(bits // 8, 4))
    load = step("scalar_load", [result], [added, base], access=access)
    if bits >= 32:
        return [load]
    # That loads the word around the value. The address's last bits say which part to keep.
    part = SPARE_SCALAR
    return [
        step("s_add_u32", [part, "null"], [base, added]),
        step("s_add_u32", [part, "null"], [part, str(offset)]),
        step("s_and_b32", [part, "null"], [part, str(4 - bits // 8)]),
        step("s_lshl3_add_u32", [part, "null"], [part, str(bits << 16)]),
        load,
        step(f"s_bfe_{kind}32", [result, "null"], [result, part]),
    ]
