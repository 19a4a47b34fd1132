"""The table of instructions: the TOML files in this folder.

A heading is a signature, results first, and an entry has a C expression for each result:

    ["u32 mask <- u32 u32"]
    v_add_co_u32 = ["a + b", "result < a"]

The sources are `a`, `b` and `c`, the first result is `result`, and `lane` is the lane's number.
An operand that the assembly leaves out, such as `scc`, goes by its type's name. native/numbers.h
has the functions. NAME.clamp is NAME with the clamp modifier, and clamp_f32 is what that modifier
does to any f32. decoding/arithmetic.py rewrites other forms, such as v_pk_ and v_cmpx, as these.
An instruction that RDNA 3 has goes by its name there, whatever another generation calls it.

To add an instruction, add its entry here and its reference in tests/emulator/references/.
"""

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Type:
    """How an operand's bits become a value in C, and back."""

    name: str
    bits: int
    c_type: str
    from_bits: str = "{}"
    to_bits: str = "{}"
    takes_signs: bool = False
    """The modifiers |x| and -x apply to it."""
    is_mask: bool = False
    """It is the lane's bit of a scalar register."""
    is_implied: bool = False
    """The assembly does not name it."""

    @property
    def is_float(self) -> bool:
        return self.name.startswith("f")


TYPES = {
    type_.name: type_
    for type_ in [
        Type("f16", 16, "float", "to_f16({})", "f16_bits({})", takes_signs=True),
        Type("f32", 32, "float", "to_f32({})", "f32_bits({})", takes_signs=True),
        Type("f64", 64, "double", "to_f64({})", "f64_bits({})", takes_signs=True),
        Type("u16", 16, "uint32_t"),
        Type("u32", 32, "uint32_t"),
        Type("u64", 64, "uint64_t"),
        Type("i16", 16, "int32_t", "sign_extended({}, 16)"),
        Type("i32", 32, "int32_t"),
        Type("i64", 64, "int64_t"),
        Type("b16", 16, "uint32_t", takes_signs=True),
        Type("b32", 32, "uint32_t", takes_signs=True),
        Type("pair", 32, "uint32_t"),  # Two 16-bit floats.
        Type("mask", 32, "uint32_t", is_mask=True),
        Type("vcc", 32, "uint32_t", is_mask=True, is_implied=True),
        Type("scc", 32, "uint32_t", is_implied=True),
        Type("exec", 32, "uint32_t", is_implied=True),
        Type("signs", 32, "uint32_t", is_implied=True),  # Which sources hold signed bytes.
    ]
}


@dataclass(frozen=True)
class Opcode:
    name: str
    results: list[Type]
    sources: list[Type]
    expressions: list[str]


WRITTEN_IN_C = (
    *("unsupported", "trap", "end_program", "yield", "flush_subnormals"),
    *("signal_barrier", "wait_at_barrier"),
    *("branch", "get_pc", "swap_pc"),
    *("load", "store", "scalar_load"),
    *("begin_shuffle", "end_shuffle", "pull_from_lanes", "push_to_lanes"),
    *("read_lane", "read_first_lane", "write_lane"),
    *("move_from_indexed_vector", "move_to_indexed_vector"),
    *("move_from_indexed_scalar", "move_to_indexed_scalar"),
    *("wmma_f16", "wmma_bf16", "wmma_bytes"),
    *("wmma_fp8_fp8", "wmma_fp8_bf8", "wmma_bf8_fp8", "wmma_bf8_bf8"),
)
"""The handlers that are not one expression. They are in native/."""


@functools.cache
def entries() -> dict[str, Opcode]:
    found = {}
    for path in sorted(Path(__file__).parent.glob("*.toml")):
        for signature, section in tomllib.loads(path.read_text(encoding="utf-8")).items():
            results, sources = (
                [TYPES[name] for name in side.split()] for side in signature.split("<-")
            )
            for name, c in section.items():
                found[name] = Opcode(name, results, sources, [c] if isinstance(c, str) else c)
    return found


@functools.cache
def opcodes() -> dict[str, int]:
    """Return each handler's place in the array that the interpreter calls through."""
    return {name: number for number, name in enumerate([*WRITTEN_IN_C, *entries()])}
