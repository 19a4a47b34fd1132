"""Say where in the program's Python the emulator stopped. The process ends right after this."""

import os
import re
import sys
import sysconfig
import traceback
from pathlib import Path
from types import FrameType
from typing import NamedTuple

_FOLDERS = {name: f"{path}/" for name, path in sysconfig.get_paths().items()}
_PACKAGES = _FOLDERS["purelib"]
_OF_NO_INTEREST = (f"{_PACKAGES}jax/", _FOLDERS["stdlib"], _FOLDERS["scripts"], "<")


class SourceLine(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        path = self.file.removeprefix(_PACKAGES).removeprefix(f"{Path.cwd()}/")
        return f"{path}:{self.number}"


def locate(message: str, frame: FrameType | None) -> str:
    """Return sentences to follow the message. `frame` is that of the thread that made the call."""
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    sentences = ""
    kernel = re.search(r" in kernel (\S+)", message)
    if kernel and (origin := _origin_of(kernel[1], frame)):
        sentences += f". It was compiled from {origin}"
    frames = traceback.walk_stack(frame) if frame else []
    if call := _describe([SourceLine(each.f_code.co_filename, line) for each, line in frames]):
        sentences += f". The program was at {call}"
    return sentences


def _origin_of(kernel: str, frame: FrameType | None) -> str | None:
    """Names are unique only within an executable. If two could be meant, this does not guess."""
    # A first call shows its executable. JAX makes the later ones in C++.
    running = getattr(frame.f_locals.get("self"), "xla_executable", None) if frame else None
    client = sys.modules["jax"].devices()[0].client
    name = re.escape(kernel).replace("_", "[_.-]")
    origins = set()
    for executable in [running] if running else client.live_executables():
        for module in executable.hlo_modules():
            hlo = module.to_string()
            if instruction := re.search(rf"%{name} = .*", hlo):
                origins.add(_describe(_stack_of(instruction[0], hlo)))
    return origins.pop() if len(origins) == 1 else None


def _stack_of(instruction: str, hlo: str) -> list[SourceLine]:
    """Return the lines that traced an instruction, innermost first, from its module's tables."""
    innermost = re.search(r"stack_frame_id=(\d+)", instruction)
    if innermost is None:
        return []
    files = dict(re.findall(r'^(\d+) "(.*)"$', hlo.partition("\nFunctionNames")[0], re.MULTILINE))
    places = {
        number: SourceLine(_unescape(files[file]), int(line))
        for number, file, line in re.findall(r"(\d+) \{file_name_id=(\d+) .*? line=(\d+)", hlo)
    }
    frames = {
        int(number): (places[place], int(parent) - 1)  # XLA prints a parent's number plus one.
        for number, place, parent in re.findall(
            r"(\d+) \{file_location_id=(\d+) parent_frame_id=(\d+)", hlo
        )
    }
    stack, number = [], int(innermost[1])
    while number in frames:
        line, number = frames.pop(number)
        stack.append(line)
    return stack


def _unescape(text: str) -> str:
    return os.fsdecode(os.fsencode(text).decode("unicode_escape").encode("latin-1"))


def _describe(stack: list[SourceLine]) -> str:
    """Name the innermost line outside JAX and Python. If that is a library's, add the user's."""
    lines = [line for line in stack if not line.file.startswith(_OF_NO_INTEREST)]
    own = [line for line in lines if not line.file.startswith(_PACKAGES)]
    return ", under ".join(map(str, dict.fromkeys([*lines[:1], *own[:1]])))
