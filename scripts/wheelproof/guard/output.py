"""What a guarded process says, kept within fixed bounds."""

import json
from typing import Any

# Small enough that the text stays under 2 MB even if redaction triples it.
HEAD_BYTES = 200_000
TAIL_BYTES = 400_000
AFTER_FAULT_BYTES = 50_000
_EVENT_BYTES = 64_000


class Log:
    """The head and the tail of a stream of any length."""

    def __init__(self) -> None:
        self._head = bytearray()
        self._tail = bytearray()
        self._dropped = 0
        self._room: int | None = None

    def add(self, data: bytes) -> None:
        if self._room is not None:
            data = data[: self._room]
            self._room -= len(data)
        fits = HEAD_BYTES - len(self._head)
        self._head += data[:fits]
        self._tail += data[fits:]
        excess = max(len(self._tail) - TAIL_BYTES, 0)
        del self._tail[:excess]
        self._dropped += excess

    def hold(self) -> None:
        """Take only a little more, so that a flood cannot push out what was just added."""
        self._room = AFTER_FAULT_BYTES

    def text(self) -> str:
        gap = f"\n[{self._dropped:,} bytes left out]\n".encode() if self._dropped else b""
        # U+FFFD takes three bytes for each invalid one, which would break the bound on the size.
        return (self._head + gap + self._tail).decode(errors="replace").replace("\ufffd", "?")


class Events:
    """The side channel: JSON lines with a phase or a result, and the text of a stack dump."""

    def __init__(self) -> None:
        self.phase: str | None = None
        self.result: dict[str, Any] | None = None
        self.details: dict[str, Any] = {}
        self.hang: str | None = None
        self.stack = ""
        self._partial = b""

    def add(self, data: bytes) -> None:
        *lines, rest = (self._partial + data).split(b"\n")
        self._partial = rest[-_EVENT_BYTES:]
        for line in lines:
            try:
                event = json.loads(line)
            except ValueError:
                event = None
            if isinstance(event, dict):
                self.phase = event.get("phase", self.phase)
                self.result = event.get("result", self.result)
                self.details = event.get("details", self.details)
                self.hang = event.get("hang", self.hang)
                self.stack = event.get("stack", self.stack)
            else:
                self.stack = (self.stack + line.decode(errors="replace") + "\n")[-_EVENT_BYTES:]
