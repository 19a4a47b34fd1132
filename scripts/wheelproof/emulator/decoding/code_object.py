"""A code object: an ELF file with kernels, their constants and a description of each.

https://llvm.org/docs/AMDGPUUsage.html has the format.
"""

import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from wheelproof.compiling.bundles import target_in
from wheelproof.emulator.decoding.assembly import NotEmulated

_METADATA_NOTE = 32
_ABSOLUTE_64, _RELATIVE_64 = 3, 13
"""The kinds of relocation that make a pointer."""


def _dotted(name: str) -> str:
    return f".{name}"


class ArgumentNote(msgspec.Struct, rename=_dotted):
    offset: int
    size: int
    value_kind: str


class KernelNote(msgspec.Struct, rename=_dotted):
    name: str
    symbol: str
    """The name of its descriptor."""
    kernarg_segment_size: int
    max_flat_workgroup_size: int
    args: list[ArgumentNote] = []


class _Metadata(msgspec.Struct, rename=lambda name: f"amdhsa.{name}"):
    target: str
    kernels: list[KernelNote] = []


class Extent(NamedTuple):
    start: int
    size: int


class CodeObject:
    """`image` is how it lies in memory, but that `pointers` still need its address added."""

    def __init__(self, file: bytes) -> None:
        sections: list[Any] = list(ELFFile(io.BytesIO(file)).iter_sections())
        notes = list(_metadata(sections))
        if not notes:
            raise NotEmulated("a code object with no description of its kernels")
        self.target = target_in(notes[0].target)
        self.kernels = {kernel.name: kernel for note in notes for kernel in note.kernels}
        self.symbols: dict[str, Extent] = {}
        self.functions: set[Extent] = set()
        """Those that kernels can call."""
        for symbol in _defined_symbols(sections):
            extent = self.symbols[symbol.name] = Extent(symbol["st_value"], symbol["st_size"])
            if symbol["st_info"]["type"] == "STT_FUNC" and symbol.name not in self.kernels:
                self.functions.add(extent)
        image = _laid_out(sections)
        self.pointers = dict(_pointers(sections))
        for place, value in self.pointers.items():
            image[place : place + 8] = value.to_bytes(8, "little")
        self.image = bytes(image)


def _of_type(sections: list[Any], *types: str) -> list[Any]:
    return [section for section in sections if section["sh_type"] in types]


def _metadata(sections: list[Any]) -> Iterator[_Metadata]:
    for section in _of_type(sections, "SHT_NOTE"):
        for note in section.iter_notes():
            if (note["n_name"], note["n_type"]) == ("AMDGPU", _METADATA_NOTE):
                yield msgspec.msgpack.decode(note["n_descdata"], type=_Metadata)


def _defined_symbols(sections: list[Any]) -> Iterator[Any]:
    # The full table, where it has not been stripped, holds all that the dynamic one does.
    for table in _of_type(sections, "SHT_SYMTAB") or _of_type(sections, "SHT_DYNSYM"):
        yield from (symbol for symbol in table.iter_symbols() if symbol["st_shndx"] != "SHN_UNDEF")


def _laid_out(sections: list[Any]) -> bytearray:
    with_contents = _of_type(sections, "SHT_PROGBITS", "SHT_NOBITS")
    loaded = [section for section in with_contents if section["sh_flags"] & SH_FLAGS.SHF_ALLOC]
    image = bytearray(max((part["sh_addr"] + part["sh_size"] for part in loaded), default=0))
    for part in loaded:
        image[part["sh_addr"] : part["sh_addr"] + part["sh_size"]] = part.data()
    return image


def _pointers(sections: list[Any]) -> Iterator[tuple[int, int]]:
    """Yield the place of each pointer in the image, and the place to which it points."""
    for section in _of_type(sections, "SHT_RELA"):
        for relocation in section.iter_relocations():
            kind = relocation["r_info_type"]
            symbol = sections[section["sh_link"]].get_symbol(relocation["r_info_sym"])
            is_own_symbol = kind == _ABSOLUTE_64 and symbol["st_shndx"] != "SHN_UNDEF"
            if not (is_own_symbol or kind == _RELATIVE_64):
                raise NotEmulated(f"a code object with a relocation of kind {kind}")
            yield relocation["r_offset"], symbol["st_value"] + relocation["r_addend"]
