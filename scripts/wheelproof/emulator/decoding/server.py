"""The helper process that answers native/decoder.c."""

import contextlib
import functools
import itertools
import os
import sys
from ctypes import c_uint64, sizeof
from pathlib import Path
from typing import BinaryIO

from wheelproof.compiling import bundles
from wheelproof.emulator.decoding import kernels
from wheelproof.emulator.decoding.assembly import NotEmulated
from wheelproof.emulator.decoding.code_object import CodeObject
from wheelproof.emulator.decoding.disassembler import Disassembler, load_llvm
from wheelproof.emulator.decoding.program import (
    DecoderRequest,
    Image,
    Question,
    Reply,
    ReplyStatus,
    Symbol,
)


class Decoder:
    """Each method answers one Question, or returns None if what was asked for is not there."""

    def __init__(self, llvm: Path, target: str) -> None:
        self._llvm = llvm
        self._target = target
        self._modules: dict[int, CodeObject] = {}
        self._numbers = itertools.count()

    @functools.cached_property
    def _disassembler(self) -> Disassembler:
        return Disassembler(load_llvm(self._llvm), self._target)

    def open(self, _: int, file: bytes) -> bytes | None:
        chosen = bundles.code_object_for(self._target, file)
        code = CodeObject(chosen) if chosen else None
        if code is None or code.target not in bundles.targets_run_by(self._target):
            return None
        number = next(self._numbers)
        self._modules[number] = code
        pointers = (c_uint64 * len(code.pointers))(*code.pointers)
        return bytes(Image(number, len(pointers), len(code.image))) + bytes(pointers) + code.image

    def close(self, module: int, _: bytes) -> bytes:
        del self._modules[module]
        return b""

    def find_symbol(self, module: int, name: bytes) -> bytes | None:
        extent = self._modules[module].symbols.get(name.decode())
        return bytes(Symbol(*extent)) if extent else None

    def decode(self, module: int, name: bytes) -> bytes | None:
        code = self._modules[module]
        if name.decode() not in code.kernels:
            return None
        return kernels.decode(code, name.decode(), self._disassembler)

    def disassemble(self, module: int, data: bytes) -> bytes:
        address = int.from_bytes(data, "little")
        (line,) = self._disassembler.lines(self._modules[module].image, address, address + 1)
        return line.text.encode()


def serve(decoder: Decoder, requests: BinaryIO, replies: BinaryIO) -> None:
    while header := requests.read(sizeof(DecoderRequest)):
        request = DecoderRequest.from_buffer_copy(header)
        method = getattr(decoder, Question(request.question).name.lower())
        try:
            answer = method(request.module, requests.read(request.bytes))
            status = ReplyStatus.NOT_FOUND if answer is None else ReplyStatus.ANSWERED
        except (NotEmulated, bundles.Unreadable) as error:
            answer, status = str(error).encode(), ReplyStatus.NOT_EMULATED
        answer = answer or b""
        replies.writelines([bytes(Reply(status, len(answer))), answer])
        replies.flush()


def main() -> None:
    """The arguments are LLVM's folder and the target."""
    replies = open(0, "wb")  # Standard input is a socket.  # noqa: SIM115
    with contextlib.suppress(ConnectionError):
        serve(Decoder(Path(sys.argv[1]), sys.argv[2]), sys.stdin.buffer, replies)
    os._exit(0)  # Freeing all that it has cached would keep the stage's output open.
