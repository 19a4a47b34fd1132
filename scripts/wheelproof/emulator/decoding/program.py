"""The structures and numbers of native/program.h and native/decoder.h, which explain them."""

import enum
from collections.abc import Iterator
from ctypes import Structure, Union, c_bool, c_int32, c_uint8, c_uint16, c_uint32, c_uint64, sizeof

LANES = 32


class Register(enum.IntEnum):
    VECTOR_REGISTERS = 256
    SPARE_VECTOR = 256
    ZERO_VECTOR = 259
    SCALAR_REGISTERS = 106
    VCC = 106
    GROUP_ID_Y_AND_Z = 115
    WAVE_ID = 116
    GROUP_ID_X = 117
    M0 = 125
    EXEC = 126
    SCC = 128
    ZERO_SCALAR = 130
    DISCARD_SCALAR = 132
    SPARE_SCALAR = 134


class Modifier(enum.IntEnum):
    NEGATE = 1
    ABSOLUTE = 2
    HIGH_HALF = 4


class Space(enum.IntEnum):
    GLOBAL = 0
    GLOBAL_FROM_BASE = 1
    FLAT = 2
    SCRATCH = 3
    LDS = 4
    BUFFER = 5


class ArgumentKind(enum.IntEnum):
    EXPLICIT = 0
    GROUP_COUNT_X = 1
    GROUP_COUNT_Y = 2
    GROUP_COUNT_Z = 3
    GROUP_SIZE_X = 4
    GROUP_SIZE_Y = 5
    GROUP_SIZE_Z = 6
    GRID_DIMENSIONS = 7
    DYNAMIC_LDS_BYTES = 8
    ALWAYS_ZERO = 9
    SERVICE = 10


class Question(enum.IntEnum):
    OPEN = 0
    CLOSE = 1
    FIND_SYMBOL = 2
    DECODE = 3
    DISASSEMBLE = 4


class ReplyStatus(enum.IntEnum):
    ANSWERED = 0
    NOT_FOUND = 1
    NOT_EMULATED = 2


class SourceOperand(Structure):
    _fields_ = (
        ("vector", c_uint16),
        ("scalar", c_uint8),
        ("modifiers", c_uint8),
        ("constant", c_uint32 * 2),
    )


class DestinationOperand(Structure):
    _fields_ = (("number", c_uint16), ("is_high_half", c_bool))


class Access(Structure):
    _fields_ = (
        ("offset", c_int32),
        ("space", c_uint8),
        ("bytes", c_uint8),
        ("is_signed", c_bool),
        ("fills_half", c_bool),
    )


class Branch(Structure):
    _fields_ = (("target", c_uint32), ("if_zero", c_bool))


class Shuffle(Structure):
    _fields_ = (
        ("has_source", c_uint16),
        ("reads_inactive", c_bool),
        ("zero_if_no_source", c_bool),
        ("reads_other_row", c_bool),
        ("lanes", c_uint32),
    )


class Wmma(Structure):
    _fields_ = (("splits_factors", c_bool),)


class _Details(Union):
    _fields_ = (("access", Access), ("branch", Branch), ("shuffle", Shuffle), ("wmma", Wmma))


class Instruction(Structure):
    _anonymous_ = ("_details",)
    _fields_ = (
        ("opcode", c_uint16),
        ("results", DestinationOperand * 3),
        ("sources", SourceOperand * 4),
        ("address", c_uint32),
        ("_details", _Details),
    )


class Argument(Structure):
    _fields_ = (("offset", c_uint32), ("bytes", c_uint32), ("kind", c_uint32))


class Kernel(Structure):
    _fields_ = (
        ("instruction_count", c_uint32),
        ("argument_count", c_uint32),
        ("entry", c_uint32),
        ("address", c_uint32),
        ("argument_bytes", c_uint32),
        ("lds_bytes", c_uint32),
        ("scratch_bytes", c_uint32),
        ("vector_registers", c_uint32),
        ("most_threads", c_uint32),
        ("thread_id_dimensions", c_uint8),
        ("flushes_subnormals", c_bool),
        ("has_lone_waves", c_bool),
        ("may_wait_for_groups", c_bool),
        ("has_separate_thread_ids", c_bool),
        ("has_ids_in_trap_registers", c_bool),
        ("has_scratch_buffer", c_bool),
        ("flat_scratch_register", c_uint8),
        ("scratch_offset_register", c_uint8),
        ("packet_register", c_uint8),
        ("queue_register", c_uint8),
        ("arguments_register", c_uint8),
        ("dispatch_id_register", c_uint8),
        ("group_id_registers", c_uint8 * 3),
    )


class DecoderRequest(Structure):
    _fields_ = (("question", c_uint32), ("module", c_uint32), ("bytes", c_uint64))


class Reply(Structure):
    _fields_ = (("status", c_uint32), ("bytes", c_uint64))


class Image(Structure):
    _fields_ = (("module", c_uint64), ("pointer_count", c_uint64), ("bytes", c_uint64))


class Symbol(Structure):
    _fields_ = (("offset", c_uint64), ("bytes", c_uint64))


def agreement_with_c() -> str:
    """Return C that compiles only if its headers declare just what this module does."""
    lines = ['#include "decoder.h"', '#include "program.h"']
    lines += [f'_Static_assert({fact}, "decoding/program.py differs");' for fact in _facts()]
    return "\n".join(lines) + "\n"


def _facts() -> Iterator[str]:
    for numbers in (Register, Modifier, Space, ArgumentKind, Question, ReplyStatus):
        yield from (f"{name} == {number:d}" for name, number in numbers.__members__.items())
    parts = (
        SourceOperand,
        DestinationOperand,
        Access,
        Branch,
        Shuffle,
        Wmma,
        Instruction,
        Argument,
        Kernel,
    )
    for structure in (*parts, DecoderRequest, Reply, Image, Symbol):
        yield f"sizeof({structure.__name__}) == {sizeof(structure)}"
        for name, *_ in structure._fields_:
            if not name.startswith("_"):
                yield f"offsetof({structure.__name__}, {name}) == {getattr(structure, name).offset}"
