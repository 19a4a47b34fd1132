"""What the kernel says about GPUs while stages run, where this user may read it."""

import contextlib
import os
import re
import shutil
import time
from collections.abc import Collection, Sequence
from typing import Self

from wheelproof import guard
from wheelproof.diagnosis import catalogue
from wheelproof.host.sysfs import search, system_path
from wheelproof.text import one_line

_ABOUT_GPUS = re.compile(r"amdgpu|\bkfd|\[drm|NVRM(?!.*Serial Number)|Out of memory", re.IGNORECASE)
_MAX_MESSAGES = 5000
_FIRST_PID_NAMESPACE = "pid:[4026531836]"
"""Linux's PROC_PID_INIT_INO. The drivers log a process's number in that namespace."""

# amdgpu names the process on the fault's line or on the next, and its thread after it.
_AMD_PROCESS = r"[^\n]*?(?:\n[^\n]*?)??\b[Pp]rocess (?:(?! pid )[^\n])* pid (\d+)"
_FAULT_PATTERNS = {
    "page-fault": re.compile(rf"\bpage fault{_AMD_PROCESS}|\bXid \(\S+\): 31, pid=(\d+)"),
    "gpu-hang": re.compile(rf"\bring [\w.]+ timeout{_AMD_PROCESS}"),
    "kernel-exception": re.compile(r"\bXid \(\S+\): (?:13|43), pid=(\d+)"),
}
"""By cause. Other Xids, such as 45, also name processes that only suffered from the error."""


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
        text = self._from_journal() if self._device is None else _drain(self._device)
        lines = (re.sub(r"^\d+,\d+,\d+,[^;]*;", "", line) for line in text.splitlines())
        return [one_line(line, 200) for line in lines if _ABOUT_GPUS.search(line)][:_MAX_MESSAGES]

    def _from_journal(self) -> str:
        """Most systems keep /dev/kmsg for root, but not the journal.

        It is asked afterwards, because a reader that follows it gets lines up to 250 ms late.
        """
        tool = shutil.which("journalctl")
        if tool is None:
            return ""
        since = f"--since=@{self._since:.6f}"
        return guard.ask([tool, "--dmesg", "--quiet", "--output=cat", since], 2)


def _drain(device: int) -> str:
    data = bytearray()
    with contextlib.suppress(OSError):
        for _ in range(_MAX_MESSAGES):
            with contextlib.suppress(BrokenPipeError):  # The ring overran; read on from its start.
                if not (chunk := os.read(device, 8192)):
                    break
                data += chunk
    return data.decode(errors="replace")


def from_first_fault(messages: Sequence[str]) -> list[str]:
    """Drop the messages before the first of a fault or a reset. A sound GPU logs much else."""
    faults = [cause for cause in catalogue().causes if cause.fault == "kernel"]
    for number, message in enumerate(messages):
        if any(re.search(pattern, message) for cause in faults for pattern in cause.patterns):
            return list(messages[number:])
    return []


def fault_of(pids: Collection[int], messages: Sequence[str]) -> str | None:
    """Return the words in which the kernel puts a GPU fault down to one of these processes."""
    for pattern in _FAULT_PATTERNS.values():
        for match in pattern.finditer("\n".join(messages)):
            if int(match[match.lastindex or 0]) in pids and _has_the_kernels_pids():
                return match[0].replace("\n", " ")
    return None


def cause_of_fault(words: str) -> str | None:
    """Return the id of the cause, if `fault_of` gave these words."""
    return next((cause for cause, regex in _FAULT_PATTERNS.items() if regex.match(words)), None)


def _has_the_kernels_pids() -> bool:
    """Say whether our processes have the numbers that the kernel logs. A container's do not."""
    try:
        return str(system_path("proc/self/ns/pid").readlink()) == _FIRST_PID_NAMESPACE
    except OSError:
        return False


def oom_kills() -> int:
    return int(search("proc/vmstat", r"^oom_kill (\d+)") or 0)
