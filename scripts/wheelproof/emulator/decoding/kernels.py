"""Decode a whole kernel: how a wave starts, its instructions and its arguments."""

import bisect
import re
from collections.abc import Iterator
from ctypes import Structure, c_int64, c_uint8, c_uint16, c_uint32

from wheelproof.emulator.decoding import statements
from wheelproof.emulator.decoding.assembly import NotEmulated, step
from wheelproof.emulator.decoding.code_object import ArgumentNote, CodeObject, Extent
from wheelproof.emulator.decoding.disassembler import Disassembled, Disassembler
from wheelproof.emulator.decoding.generations import Generation
from wheelproof.emulator.decoding.program import (
    Argument,
    ArgumentKind,
    Instruction,
    Kernel,
    Register,
)
from wheelproof.emulator.instructions.table import opcodes

_REGISTER_GRANULE = 8
_BRANCH_BYTES = 4
_WATCHES_OTHER_GROUPS = re.compile(
    r"s_sleep"
    r"|(s|global|flat|buffer)_load.* (glc|dlc|scope:SCOPE_(SE|DEV|SYS))"
    r"|buffer_gl1_inv|global_inv scope:SCOPE_(DEV|SYS)"
    r"|(global|flat|buffer)_atomic.* (glc|th:TH_ATOMIC_\w*RETURN)"
)
"""A sleep, a load that sees what other waves write, or an atomic that returns a value."""
_HIDDEN_ARGUMENTS = {
    **{f"block_count_{axis}": ArgumentKind[f"GROUP_COUNT_{axis.upper()}"] for axis in "xyz"},
    **{f"group_size_{axis}": ArgumentKind[f"GROUP_SIZE_{axis.upper()}"] for axis in "xyz"},
    **{f"remainder_{axis}": ArgumentKind.ALWAYS_ZERO for axis in "xyz"},
    **{f"global_offset_{axis}": ArgumentKind.ALWAYS_ZERO for axis in "xyz"},
    "grid_dims": ArgumentKind.GRID_DIMENSIONS,
    "dynamic_lds_size": ArgumentKind.DYNAMIC_LDS_BYTES,
}


class _Descriptor(Structure):
    """The kernel descriptor: https://llvm.org/docs/AMDGPUUsage.html#kernel-descriptor"""

    _layout_ = "gcc-sysv"
    _fields_ = (
        ("lds_bytes", c_uint32),
        ("scratch_bytes", c_uint32),
        ("argument_bytes", c_uint32),
        ("entry_offset", c_int64),
        ("reserved", c_uint8 * 20),
        ("resources_3", c_uint32),
        # COMPUTE_PGM_RSRC1
        ("register_granules", c_uint32, 6),
        ("scalar_granules_and_priority", c_uint32, 6),
        ("rounding_modes", c_uint32, 4),
        ("f32_subnormal_mode", c_uint32, 2),
        ("f16_and_f64_subnormal_mode", c_uint32, 2),
        ("is_privileged", c_uint32, 1),
        ("clamps_nan_to_zero", c_uint32, 1),
        ("is_debugged", c_uint32, 1),
        ("follows_ieee", c_uint32, 1),
        ("debugger_bits", c_uint32, 2),
        ("saturates_f16", c_uint32, 1),
        ("scheduling", c_uint32, 5),
        # COMPUTE_PGM_RSRC2
        ("has_scratch", c_uint32, 1),
        ("user_register_count", c_uint32, 5),
        ("has_trap_handler", c_uint32, 1),
        ("group_ids", c_uint32, 3),
        ("wants_group_info", c_uint32, 1),
        ("last_thread_id", c_uint32, 2),
        ("exceptions", c_uint32, 19),
        # Which registers a wave starts with, in their order.
        ("wants_scratch_buffer", c_uint16, 1),
        ("wants_packet", c_uint16, 1),
        ("wants_queue", c_uint16, 1),
        ("wants_arguments", c_uint16, 1),
        ("wants_dispatch_id", c_uint16, 1),
        ("wants_flat_scratch", c_uint16, 1),
        ("wants_scratch_size", c_uint16, 4),
        ("has_32_lanes", c_uint16, 1),
        ("has_dynamic_stack", c_uint16, 1),
        ("unused", c_uint16, 4),
        ("preloaded_arguments", c_uint16),
    )


def decode(code: CodeObject, name: str, disassembler: Disassembler) -> bytes:
    """Return a Kernel, followed by its instructions and its arguments."""
    note, body = code.kernels[name], code.symbols[name]
    descriptor = _Descriptor.from_buffer_copy(code.image, code.symbols[note.symbol].start)
    generation = disassembler.generation
    _require_the_usual(descriptor, generation)
    lines = _lines(code, body, disassembler)
    instructions, addresses = _instructions(lines, generation)
    may_wait = any(_WATCHES_OTHER_GROUPS.match(line.text) for line in lines)
    kernel = Kernel(
        instruction_count=len(addresses),
        argument_count=len(note.args),
        entry=bisect.bisect_left(addresses, body.start),
        address=body.start,
        argument_bytes=note.kernarg_segment_size,
        lds_bytes=descriptor.lds_bytes,
        scratch_bytes=descriptor.scratch_bytes,
        vector_registers=(descriptor.register_granules + 1) * _REGISTER_GRANULE,
        most_threads=note.max_flat_workgroup_size,
        thread_id_dimensions=descriptor.last_thread_id + 1,
        flushes_subnormals=statements.flushes(
            descriptor.f32_subnormal_mode, descriptor.f16_and_f64_subnormal_mode
        ),
        has_lone_waves=not (may_wait or any(_involves_other_waves(line.text) for line in lines)),
        may_wait_for_groups=may_wait,
        has_separate_thread_ids=generation is Generation.RDNA2,
        has_ids_in_trap_registers=generation is Generation.RDNA4,
        has_scratch_buffer=descriptor.wants_scratch_buffer,
    )
    _assign_registers(kernel, descriptor, generation)
    return b"".join([bytes(kernel), instructions, *(bytes(_argument(a)) for a in note.args)])


def _require_the_usual(descriptor: _Descriptor, generation: Generation) -> None:
    usual_arithmetic = generation is Generation.RDNA4 or (  # Which has no such modes.
        descriptor.follows_ieee and descriptor.clamps_nan_to_zero
    )
    sets_up_scratch = descriptor.wants_scratch_buffer or descriptor.wants_flat_scratch
    unusual = {
        "waves of 64 lanes": not descriptor.has_32_lanes,
        "a stack of unknown size": descriptor.has_dynamic_stack,
        "an unusual mode of arithmetic": (
            descriptor.rounding_modes or descriptor.saturates_f16 or not usual_arithmetic
        ),
        "unusual registers at its start": (
            (sets_up_scratch and generation is not Generation.RDNA2)
            or descriptor.wants_scratch_size
            or descriptor.wants_group_info
            or descriptor.preloaded_arguments
        ),
    }
    for feature, is_used in unusual.items():
        if is_used:
            raise NotEmulated(f"a kernel with {feature}")


def _assign_registers(kernel: Kernel, descriptor: _Descriptor, generation: Generation) -> None:
    free = 4 * descriptor.wants_scratch_buffer
    for pointer in ("packet", "queue", "arguments", "dispatch_id", "flat_scratch"):
        is_wanted = getattr(descriptor, f"wants_{pointer}")
        setattr(kernel, f"{pointer}_register", free if is_wanted else Register.DISCARD_SCALAR)
        free += 2 * is_wanted
    free = descriptor.user_register_count
    for axis in range(3):
        is_wanted = descriptor.group_ids >> axis & 1
        kernel.group_id_registers[axis] = free if is_wanted else Register.DISCARD_SCALAR
        free += is_wanted
    is_wanted = descriptor.has_scratch and generation is Generation.RDNA2
    kernel.scratch_offset_register = free if is_wanted else Register.DISCARD_SCALAR


def _lines(code: CodeObject, body: Extent, disassembler: Disassembler) -> list[Disassembled]:
    """Return the kernel's own lines, and if it makes any call, those of every function."""

    def lines_of(extent: Extent) -> Iterator[Disassembled]:
        return disassembler.lines(code.image, extent.start, extent.start + extent.size)

    lines = list(lines_of(body))
    if any(line.text.startswith("s_swappc") for line in lines):
        lines = sorted([*lines, *(line for other in code.functions for line in lines_of(other))])
    return lines


def _involves_other_waves(text: str) -> bool:
    uses_lds = text.startswith("ds_") and "permute" not in text and "swizzle" not in text
    return uses_lds or text.startswith("s_barrier") or "src_shared_base" in text


def _instructions(lines: list[Disassembled], generation: Generation) -> tuple[bytes, list[int]]:
    """Return the decoded instructions, and the address that each comes from."""
    steps = [(line, part) for line in lines for part in statements.decode(line.text, generation)]
    steps.append((Disassembled(lines[-1].address + 1, ""), step("unsupported")))  # Past the end.
    addresses = [line.address for line, _ in steps]
    instructions = (Instruction * len(steps))(*(decoded for _, decoded in steps))
    branch = opcodes()["branch"]
    for index, (instruction, (line, _)) in enumerate(zip(instructions, steps, strict=True)):
        instruction.address = line.address
        if (distance := statements.branch_distance(line.text)) is not None:
            target = bisect.bisect_left(addresses, line.address + _BRANCH_BYTES + distance)
            instruction.branch.target = min(target, len(steps) - 1)
        elif instruction.opcode == branch:  # Among one statement's steps, counted from itself.
            instruction.branch.target += index
    return bytes(instructions), addresses


def _argument(note: ArgumentNote) -> Argument:
    kind = ArgumentKind.EXPLICIT
    if note.value_kind.startswith("hidden_"):
        kind = _HIDDEN_ARGUMENTS.get(note.value_kind.removeprefix("hidden_"), ArgumentKind.SERVICE)
        if note.size > 8:
            raise NotEmulated(f"a kernel with the argument {note.value_kind}")
    return Argument(note.offset, note.size, kind)
