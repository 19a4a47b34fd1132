"""From machine code to assembly text, with AMD's libLLVM."""

import ctypes
import re
from collections.abc import Iterator
from ctypes import c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import NamedTuple

from wheelproof.emulator.decoding.generations import Generation, generation_of

_LONGEST_INSTRUCTION = 12
_WORD = 4


class Disassembled(NamedTuple):
    address: int
    text: str


def load_llvm(folder: Path) -> ctypes.CDLL:
    """Load the library that llvm.py has put into this folder."""
    for stand_in in folder.glob("librocm_sysdeps_*"):
        ctypes.CDLL(str(stand_in))
    llvm = ctypes.CDLL(str(folder / "libLLVM.so"))
    for part in ("TargetInfo", "TargetMC", "Disassembler"):
        llvm[f"LLVMInitializeAMDGPU{part}"]()
    return llvm


class Disassembler:
    def __init__(self, llvm: ctypes.CDLL, target: str) -> None:
        create = llvm.LLVMCreateDisasmCPUFeatures
        create.argtypes = [c_char_p, c_char_p, c_char_p, c_void_p, c_int, c_void_p, c_void_p]
        create.restype = c_void_p
        self.generation = generation_of(target)
        # With this feature, a 16-bit operand says which half of its register it is.
        features = b"" if self.generation is Generation.RDNA2 else b"+real-true16"
        self._context = create(b"amdgcn-amd-amdhsa", target.encode(), features, None, 0, None, None)
        self._disassemble = llvm.LLVMDisasmInstruction
        self._disassemble.argtypes = [c_void_p, c_char_p, c_uint64, c_uint64, c_char_p, c_size_t]
        self._text = ctypes.create_string_buffer(512)

    def lines(self, image: bytes, start: int, end: int) -> Iterator[Disassembled]:
        while start < end:
            code = image[start : start + _LONGEST_INSTRUCTION]
            size = self._disassemble(self._context, code, len(code), 0, self._text, len(self._text))
            if size == 0:
                size, text = _WORD, f".long {int.from_bytes(code[:_WORD], 'little'):#x}"
            else:
                text = self._text.value.decode().partition(";")[0].strip()
            if text.startswith("ds_swizzle"):  # LLVM puts its offset into words, of many kinds.
                text = re.sub(r"swizzle\(.*\)", str(int.from_bytes(code[:2], "little")), text)
            yield Disassembled(start, text)
            start += size
