"""Keep a standard stream that is closed, full or unread from ending in a traceback.

tasks.py and the noxfile import this, so it uses the standard library alone.
"""

import errno
import io
import os
import sys
from typing import Any, TextIO, cast

from wheelproof.errors import CannotJudge

_STDOUT = 1
_READER_LEFT = (errno.EPIPE, errno.EIO)  # A closed pipe, and a closed terminal.
_failed_writes: list[OSError] = []


class _Forgiving:
    """A stream that drops whatever cannot be written."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            if self._stream.fileno() == _STDOUT and error.errno not in _READER_LEFT:
                _failed_writes.append(error)
            _send_to_null(self._stream.fileno())
        return len(text)


def forgiving(stream: TextIO) -> TextIO:
    """Wrap `stream` so that no write raises. A lost line must not cost a run its record."""
    return cast(TextIO, _Forgiving(stream))


def prepare() -> None:
    """Open the standard streams that are closed, and make standard error forgiving.

    Otherwise the next file to be opened would take a closed stream's number, and get its output.
    """
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            _send_to_null(descriptor)
            mode = "r" if name == "stdin" else "w"
            setattr(sys, name, os.fdopen(descriptor, mode, closefd=False))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    sys.stderr = forgiving(sys.stderr)


def flush_output() -> None:
    """Write out what standard output still holds. Python's own try, at exit, fails noisily."""
    forgiving(sys.stdout).write("")


def lost_output() -> CannotJudge | None:
    if not _failed_writes:
        return None
    return CannotJudge(
        f"standard output: {_failed_writes[0].strerror}",
        "Free some disk space, or send the output elsewhere.",
    )


def _send_to_null(descriptor: int) -> None:
    """Make `descriptor` stand for the null device, in this process and in those that it starts."""
    null = os.open(os.devnull, os.O_RDWR)
    if null != descriptor:
        os.dup2(null, descriptor)
        os.close(null)
    os.set_inheritable(descriptor, True)
