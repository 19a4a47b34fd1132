"""Talk to native/libraries.c, in the process that has called a library."""

import enum
import functools
import struct
from collections.abc import Sequence
from typing import BinaryIO

WORDS = struct.Struct("24Q")
"""A call's arguments, and whatever follows them."""
_HEADER = struct.Struct("QQ")


class MessageKind(enum.IntEnum):
    CALL = 0
    """From the caller: WORDS, and a function's name. The answer is DONE or a JOB."""
    JOB = 1
    """Work for the stream of the call's handle. The caller sends it back each time it is due."""
    READ = 2
    """A count of pieces, the size of each, and their addresses. The caller sends their bytes."""
    WRITE = 3
    """The same, followed by the bytes."""
    DONE = 4
    LACKING = 5
    """The text with which the caller stops, as not emulated."""
    FAILED = 6
    """The same, for an error of the helper's own."""


class Unsupported(Exception):
    """A call has arguments that are not emulated. The text follows its name and "with"."""


@functools.cache
def _socket(mode: str) -> BinaryIO:
    return open(0, mode, closefd=False)  # type: ignore[return-value]


def send(kind: MessageKind, *parts: bytes) -> None:
    _socket("wb").writelines([_HEADER.pack(kind, sum(map(len, parts))), *parts])
    _socket("wb").flush()


def receive() -> tuple[MessageKind, bytes]:
    kind, size = _HEADER.unpack(_receive(_HEADER.size))
    return MessageKind(kind), _receive(size)


def _receive(size: int) -> bytes:
    data = _socket("rb").read(size)
    if len(data) < size:
        raise ConnectionError("the caller has ended")
    return data


def read(addresses: Sequence[int], size: int) -> bytes:
    """Return `size` bytes from each address."""
    send(MessageKind.READ, _pieces(addresses, size))
    return _receive(len(addresses) * size)


def write(addresses: Sequence[int], data: bytes) -> None:
    """Put an equal share of `data` at each address."""
    send(MessageKind.WRITE, _pieces(addresses, len(data) // len(addresses)), data)


def _pieces(addresses: Sequence[int], size: int) -> bytes:
    return struct.pack(f"QQ{len(addresses)}Q", len(addresses), size, *addresses)
