"""Offload bundles, in which hipcc builds kernels for several GPUs into a library.

https://clang.llvm.org/docs/ClangOffloadBundler.html has the formats.
"""

import io
import struct

import zstandard

from wheelproof.emulator.decoding.assembly import NotEmulated

_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_ENTRY_COUNT = struct.Struct("<Q")
_ENTRY = struct.Struct("<QQQ")
"""The offset and the size of a code object, and the length of the name that follows."""

_COMPRESSED_MAGIC = b"CCOB"
_COMPRESSED = struct.Struct("<4sHH")
"""The magic, the version and the method."""
_SIZES_AND_HASH = {2: struct.Struct("<IIQ"), 3: struct.Struct("<QQQ")}
"""What follows in each version."""
_ZSTD = 1


def targets_run_by(target: str) -> list[str]:
    """Return the targets whose code this GPU runs, the best first."""
    return [target, "gfx11-generic"]


def code_object_for(target: str, file: bytes) -> bytes | None:
    """Return a bundle's code object for this GPU, if it has one. Any other file is returned."""
    if file.startswith(_COMPRESSED_MAGIC):
        file = _decompressed(file)
    if not file.startswith(_MAGIC):
        return file
    places = _contents(file)
    return next((file[places[name]] for name in targets_run_by(target) if name in places), None)


def target_in(name: str) -> str:
    """Return the gfx1151 of amdgcn-amd-amdhsa--gfx1151:xnack-."""
    return "gfx" + name.partition("-gfx")[2].partition(":")[0]


def _decompressed(file: bytes) -> bytes:
    _, version, method = _COMPRESSED.unpack_from(file)
    if method != _ZSTD:
        raise NotEmulated("a bundle of kernels that is not compressed with zstd")
    start = _COMPRESSED.size + _SIZES_AND_HASH[version].size
    return zstandard.ZstdDecompressor().decompressobj().decompress(file[start:])


def _contents(bundle: bytes) -> dict[str, slice]:
    stream = io.BytesIO(bundle)
    stream.seek(len(_MAGIC))
    (count,) = _ENTRY_COUNT.unpack(stream.read(_ENTRY_COUNT.size))
    places = {}
    for _ in range(count):
        offset, size, name_length = _ENTRY.unpack(stream.read(_ENTRY.size))
        places[target_in(stream.read(name_length).decode())] = slice(offset, offset + size)
    return places
