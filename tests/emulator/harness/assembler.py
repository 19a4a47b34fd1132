"""From assembly text to a code object, with the libLLVM that the emulator decodes with."""

import ctypes
import functools
import io
import json
from ctypes import byref, c_char_p, c_size_t, c_void_p

from elftools.elf.elffile import ELFFile

from wheelproof.emulator import llvm
from wheelproof.emulator.decoding import statements
from wheelproof.emulator.decoding.code_object import CodeObject
from wheelproof.emulator.decoding.disassembler import Disassembler, load_llvm
from wheelproof.emulator.instructions.table import opcodes

TARGET = "gfx1151"
RDNA2, RDNA4 = "gfx1030", "gfx1201"
KERNEL = "the_kernel"
_TRIPLE = b"amdgcn-amd-amdhsa"
_OBJECT_FILE = 1
_USUAL = {
    "next_free_vgpr": 48,
    "next_free_sgpr": 64,
    "wavefront_size32": 1,
    "float_denorm_mode_32": 3,
    "user_sgpr_kernarg_segment_ptr": 1,
}
"""A wave then starts with its arguments' address in s[0:1], and its workgroup's number in s2."""


@functools.cache
def _library():
    library = load_llvm(llvm.llvm_folder())
    for part in ("Target", "AsmParser", "AsmPrinter"):
        library[f"LLVMInitializeAMDGPU{part}"]()
    return library


def _call(name, *arguments, returns=c_void_p):
    function = _library()[f"LLVM{name}"]
    function.restype = returns
    result = function(*arguments)
    return c_void_p(result) if returns is c_void_p else result


@functools.cache
def _machine(target, features):
    backend = c_void_p()
    _call("GetTargetFromTriple", _TRIPLE, byref(backend), byref(c_char_p()))
    return _call("CreateTargetMachine", backend, _TRIPLE, target.encode(), features, 0, 0, 0)


def _object_file(text, machine):
    errors = []

    @ctypes.CFUNCTYPE(None, c_void_p, c_void_p)
    def on_error(error, _):
        errors.append(_call("GetDiagInfoDescription", c_void_p(error), returns=c_char_p).decode())

    context, buffer = _call("ContextCreate"), c_void_p()
    _call("ContextSetDiagnosticHandler", context, on_error, None)
    module = _call("ModuleCreateWithNameInContext", b"test", context)
    _call("SetTarget", module, _TRIPLE)
    _call("SetModuleInlineAsm2", module, text.encode(), c_size_t(len(text)))
    output = (_OBJECT_FILE, byref(c_char_p()), byref(buffer))
    _call("TargetMachineEmitToMemoryBuffer", machine, module, *output)
    size = _call("GetBufferSize", buffer, returns=c_size_t)
    file = ctypes.string_at(_call("GetBufferStart", buffer), size)
    _call("DisposeMemoryBuffer", buffer)
    _call("ContextDispose", context)
    if errors:
        raise ValueError("\n".join(errors))
    return file


def _without_relocations(file):
    """Blank the header of their section. The only one is a field that the emulator never reads."""
    elf, changed = ELFFile(io.BytesIO(file)), bytearray(file)
    start = elf["e_shoff"] + elf.get_section_index(".rela.text") * elf["e_shentsize"]
    changed[start : start + elf["e_shentsize"]] = bytes(elf["e_shentsize"])
    return bytes(changed)


def assemble(code, *, pointers=1, hidden=(), functions="", target=TARGET, **descriptor):
    """Return a code object with one kernel. A semicolon in its code starts a new line.

    The kernel takes `pointers` arguments, and then `hidden` ones, all 8 bytes apart.
    `descriptor` has .amdhsa_ directives, and `functions` is assembly that follows the kernel.
    """
    kinds = [("global_buffer", 8)] * pointers + [(f"hidden_{name}", size) for name, size in hidden]
    note = {
        ".name": KERNEL,
        ".symbol": f"{KERNEL}.kd",
        ".args": [
            {".offset": 8 * index, ".size": size, ".value_kind": kind}
            for index, (kind, size) in enumerate(kinds)
        ],
        ".kernarg_segment_size": 8 * len(kinds),
        ".max_flat_workgroup_size": 1024,
        # LLVM requires these, and the emulator reads them from the descriptor.
        **dict.fromkeys([".group_segment_fixed_size", ".private_segment_fixed_size"], 0),
        **dict.fromkeys([".kernarg_segment_align", ".wavefront_size"], 32),
        **dict.fromkeys([".sgpr_count", ".vgpr_count"], 0),
    }
    metadata = {
        "amdhsa.version": [1, 2],
        "amdhsa.target": f"{_TRIPLE.decode()}--{target}",
        "amdhsa.kernels": [note],
    }
    directives = _USUAL | descriptor
    # With the descriptor in .text too, the file needs no linker.
    text = f"""
        .text; .type {KERNEL},@function; {KERNEL}:; {code}; s_endpgm
        .size {KERNEL}, .-{KERNEL}; {functions}
        .p2align 6; .amdhsa_kernel {KERNEL}
        {";".join(f".amdhsa_{name} {value}" for name, value in directives.items())}
        .end_amdhsa_kernel
        .amdgpu_metadata;{json.dumps(metadata)};.end_amdgpu_metadata
    """
    features = b"+wavefrontsize32" if directives["wavefront_size32"] else b"+wavefrontsize64"
    features += b"" if target == RDNA2 else b",+real-true16"
    return _without_relocations(_object_file(text.replace(";", "\n"), _machine(target, features)))


@functools.cache
def disassembler(target=TARGET):
    return Disassembler(_library(), target)


def steps_in(file):
    """Return the steps to which the kernel of a code object is decoded."""
    code = CodeObject(file)
    start, size = code.symbols[KERNEL]
    reader = disassembler(code.target)
    lines = reader.lines(code.image, start, start + size)
    return [step for line in lines for step in statements.decode(line.text, reader.generation)]


def handlers_in(file):
    names = list(opcodes())
    return {names[step.opcode] for step in steps_in(file)}
