"""What the kernel said about GPUs while a stage ran, where this user may read it."""

import contextlib
import os
import re
import shutil
import time
from typing import Self

from wheelproof import guard
from wheelproof.host.sysfs import read, system_path
from wheelproof.text import one_line

_ABOUT_GPUS = re.compile(r"amdgpu|\bkfd|\[drm|NVRM|Out of memory", re.IGNORECASE)
_MAX_READS = 5000
_MAX_LINES = 30


class KernelLog:
    """The kernel's messages from now on. Open it before the stage starts."""

    def __init__(self) -> None:
        self._since = time.time()
        self._device: int | None = None
        with contextlib.suppress(OSError):
            self._device = os.open(system_path("dev/kmsg"), os.O_RDONLY | os.O_NONBLOCK)
            os.lseek(self._device, 0, os.SEEK_END)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._device is not None:
            os.close(self._device)

    def messages(self) -> list[str]:
        """Return the first new messages that concern a GPU or memory."""
        text = self._from_journal() if self._device is None else _drain(self._device)
        messages = []
        for line in text.splitlines():
            message = re.sub(r"^\d+,\d+,\d+,[^;]*;", "", line)  # /dev/kmsg's own prefix.
            if _ABOUT_GPUS.search(message):
                messages.append(one_line(message, 200))
        return messages[:_MAX_LINES]

    def _from_journal(self) -> str:
        """Ask journalctl: most systems keep /dev/kmsg for root, but not the journal."""
        tool = shutil.which("journalctl")
        if tool is None:
            return ""
        since = f"--since=@{self._since:.0f}"
        return guard.ask([tool, "--dmesg", "--quiet", "--output=cat", since], 2)


def _drain(device: int) -> str:
    data = bytearray()
    with contextlib.suppress(OSError):
        for _ in range(_MAX_READS):
            with contextlib.suppress(BrokenPipeError):  # The ring overran; read on from its start.
                data += os.read(device, 8192)
    return data.decode(errors="replace")


def oom_kills() -> int:
    """Count the processes that the kernel has killed for want of memory since it started."""
    match = re.search(r"^oom_kill (\d+)", read(system_path("proc/vmstat")) or "", re.MULTILINE)
    return int(match[1]) if match else 0
