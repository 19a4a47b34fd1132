"""Read what native/stop.c has said."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

_LINE = re.compile(r"^wheelproof emulator: ([a-z -]+): (.*)$", re.MULTILINE)
_LAUNCHES = "launches"
"""A 64-bit counter. Running processes have this file mapped, so it must stay, and never shrink."""
_NO_LAUNCHES = bytes(8)


@dataclass(frozen=True)
class Messages:
    fault: str | None
    not_emulated: str | None
    """What the program needed, such as "the instruction ..."."""
    failure: str | None
    """How the emulator itself went wrong."""
    no_kernels_for: str | None
    host_calls: list[str]
    has_run_kernels: bool


def messages_in(log: str) -> Messages:
    lines = _LINE.findall(log)
    first = dict(reversed(lines))
    return Messages(
        fault=first.get("fault"),
        not_emulated=first.get("not emulated"),
        failure=first.get("failed"),
        no_kernels_for=first.get("no built-in kernels for"),
        host_calls=sorted({text for kind, text in lines if kind == "ran on the host"}),
        has_run_kernels="ran" in first,
    )


def folder_in(site_packages: Path) -> Path:
    """Where each process of an emulated venv leaves its messages."""
    return site_packages / "wheelproof_emulator_messages"


def create_folder(folder: Path) -> None:
    folder.mkdir()
    (folder / _LAUNCHES).write_bytes(_NO_LAUNCHES)


def launches_so_far(folder: Path) -> int:
    """Count the kernels that have been launched since the messages were last taken."""
    try:
        return int.from_bytes((folder / _LAUNCHES).read_bytes(), "little")
    except OSError:
        return 0


def has_stopped(folder: Path) -> bool:
    return (folder / "stopped").exists()


def take_messages(folder: Path) -> str:
    """Return the messages as lines for a log, and remove them."""
    text = ""
    for path in sorted(folder.glob("*")):
        if path.name != _LAUNCHES:
            text += path.read_text("utf-8", "replace")
            path.unlink()
    with contextlib.suppress(OSError), (folder / _LAUNCHES).open("r+b") as counter:
        counter.write(_NO_LAUNCHES)
    return text and text + "\n"
