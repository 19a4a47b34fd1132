"""Offload bundles, in which hipcc builds kernels for several GPUs into a library.

https://clang.llvm.org/docs/ClangOffloadBundler.html has the formats.
"""

import io
import mmap
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import zstandard
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_ENTRY_COUNT = struct.Struct("<Q")
_ENTRY = struct.Struct("<QQQ")
"""The offset and the size of a code object, and the length of the name that follows."""
_LONGEST_NAME = 256

_COMPRESSED_MAGIC = b"CCOB"
_VERSION_AND_METHOD = struct.Struct("<HH")
_SIZES_AND_HASH = {2: struct.Struct("<IIQ"), 3: struct.Struct("<QQQ")}
"""What follows in each version. The first size is that of the whole compressed bundle."""
_ZSTD = 1
_NOT_PADDING = re.compile(rb"[^\0]")

# https://llvm.org/docs/AMDGPUUsage.html#amdgpu-generic-processor-table
_MEMBERS = {
    "gfx9-generic": "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c",
    "gfx9-4-generic": "gfx942 gfx950",
    "gfx10-1-generic": "gfx1010 gfx1011 gfx1012 gfx1013",
    "gfx10-3-generic": "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036",
    "gfx11-generic": "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153",
    "gfx12-generic": "gfx1200 gfx1201",
}
_GENERIC_OF = {gpu: generic for generic, gpus in _MEMBERS.items() for gpu in gpus.split()}


class Unreadable(Exception):
    """The kernels are elsewhere, damaged, or in a form that is not known here."""


class _BundleEntry(NamedTuple):
    name: str
    offset: int
    size: int


def targets_run_by(gpu: str) -> list[str]:
    """Return the targets whose code this GPU is known to run, the best first."""
    return [gpu, _GENERIC_OF[gpu]] if gpu in _GENERIC_OF else [gpu]


def may_run(gpu: str, target: str) -> bool:
    """Say no only if the GPU surely cannot run code for this target.

    The runtime compiles SPIR-V for any GPU, and LLVM adds generic targets and members to them.
    """
    is_one_gpu = re.fullmatch(r"gfx[0-9a-f]+", target)
    is_known = is_one_gpu or (target in _MEMBERS and gpu in _GENERIC_OF)
    return not is_known or target in targets_run_by(gpu)


def target_in(name: str) -> str:
    """Return the gfx90a of amdgcn-amd-amdhsa--gfx90a:xnack-, or else the whole name.

    The features are left out: they name modes that a machine can be switched to.
    """
    match = re.search(r"gfx[^:]+", name)
    return match[0] if match else name


def code_object_for(gpu: str, file: bytes) -> bytes | None:
    """Return a bundle's code object for this GPU, if it has one. Any other file is returned."""
    if not file.startswith((_MAGIC, _COMPRESSED_MAGIC)):
        return file
    bundle, _ = _decompress(io.BytesIO(file))
    entries = {target_in(entry.name): entry for entry in _read_entries(bundle)}
    for target in targets_run_by(gpu):
        if entry := entries.get(target):
            bundle.seek(entry.offset)
            return bundle.read(entry.size)
    return None


def targets_of(library: Path) -> Iterator[str]:
    """Yield the target of each code object in a library. Raises Unreadable."""
    try:
        with library.open("rb") as file:
            for entry in _read_library_entries(file):
                if not entry.name.startswith("host-"):
                    yield target_in(entry.name)
    except (OSError, ValueError, OverflowError, ELFError, struct.error, zstandard.ZstdError) as e:
        raise Unreadable(f"{library}: {e}") from None


def _read_library_entries(file: BinaryIO) -> Iterator[_BundleEntry]:
    """A library has a bundle for each source file, one after another with zeros between."""
    elf = ELFFile(file)
    if elf.has_section(".rocm_kpack_ref"):
        raise Unreadable("kernels that are kept in a kpack archive")
    section = elf.get_section_by_name(".hip_fatbin")
    if section is None:
        return
    position, end = section["sh_offset"], section["sh_offset"] + section["sh_size"]
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        while match := _NOT_PADDING.search(mapped, position, end):
            file.seek(match.start())
            bundle, size = _decompress(file)
            entries = _read_entries(bundle)
            yield from entries
            if size is None:
                size = max(entry.offset + entry.size for entry in entries)
            position = max(match.start() + size, match.end())


def _decompress(file: BinaryIO) -> tuple[BinaryIO, int | None]:
    """Return the bundle that starts here as a plain one, and its size if it is compressed.

    Only what is read gets decompressed, which for the list of entries is little.
    """
    start = file.tell()
    if file.read(len(_COMPRESSED_MAGIC)) != _COMPRESSED_MAGIC:
        file.seek(start)
        return file, None
    version, method = _read(_VERSION_AND_METHOD, file)
    if version not in _SIZES_AND_HASH or method != _ZSTD:
        raise Unreadable(f"a compressed bundle of kernels of version {version}, method {method}")
    size, _, _ = _read(_SIZES_AND_HASH[version], file)
    return zstandard.ZstdDecompressor().stream_reader(file, closefd=False), size


def _read_entries(bundle: BinaryIO) -> list[_BundleEntry]:
    if bundle.read(len(_MAGIC)) != _MAGIC:
        raise Unreadable("kernels that are in no offload bundle")
    (count,) = _read(_ENTRY_COUNT, bundle)
    entries = []
    for _ in range(count):
        offset, size, name_length = _read(_ENTRY, bundle)
        if not 0 < name_length <= _LONGEST_NAME:
            raise Unreadable("a damaged bundle of kernels")
        entries.append(_BundleEntry(bundle.read(name_length).decode(), offset, size))
    return entries


def _read(form: struct.Struct, stream: BinaryIO) -> tuple[int, ...]:
    return form.unpack(stream.read(form.size))
