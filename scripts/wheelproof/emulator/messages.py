"""Read what native/stop.c has said."""

import re
from dataclasses import dataclass
from pathlib import Path

_LINE = re.compile(r"^wheelproof emulator: ([a-z -]+): (.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Messages:
    fault: str | None
    not_emulated: str | None
    """What the program needed, such as "the instruction ..."."""
    library_work: str | None
    """Likewise, where one of AMD's libraries would do it."""
    failure: str | None
    """How the emulator itself went wrong."""
    no_kernels_for: str | None
    host_calls: list[str]


def messages_in(log: str) -> Messages:
    lines = _LINE.findall(log)
    last = dict(lines)  # A stop is in the log twice, and only the second time with its place.
    return Messages(
        fault=last.get("fault"),
        not_emulated=last.get("not emulated"),
        library_work=last.get("needs a library"),
        failure=last.get("failed"),
        no_kernels_for=last.get("no built-in kernels for"),
        host_calls=sorted({text for kind, text in lines if kind == "ran on the host"}),
    )


def folder_in(site_packages: Path) -> Path:
    """Where each process of an emulated venv leaves its messages."""
    return site_packages / "wheelproof_emulator_messages"


def has_stopped(folder: Path) -> bool:
    return (folder / "stopped").exists()


def take_messages(folder: Path) -> str:
    """Return the messages as lines for a log, and remove them."""
    text = ""
    for path in sorted(folder.glob("*")):
        text += path.read_text("utf-8", "replace")
        path.unlink()
    return text and text + "\n"
