"""Read what native/stop.c has printed."""

import re
from dataclasses import dataclass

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
    first = dict(reversed(lines))
    return Messages(
        fault=first.get("fault"),
        not_emulated=first.get("not emulated"),
        library_work=first.get("needs a library"),
        failure=first.get("failed"),
        no_kernels_for=first.get("no built-in kernels for"),
        host_calls=sorted({text for kind, text in lines if kind == "ran on the host"}),
    )
