"""Say where in the program's Python the emulator stopped. The process ends right after this."""

import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import NamedTuple

_MAX_ORIGINS = 3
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


def _origin_of(kernel: str, frame: FrameType | None) -> str:
    """Name each line that it may be. A kernel's name is unique only within its executable."""
    # A first call shows its executable. JAX makes the later ones in C++.
    running = getattr(frame.f_locals.get("self"), "xla_executable", None) if frame else None
    client = sys.modules["jax"].devices()[0].client
    origins = []
    for executable in [running] if running else client.live_executables():
        for module in executable.hlo_modules():
            hlo = module.to_string()
            origins += [_describe(stack) for stack in _stacks_of(_users_of(kernel, hlo), hlo)]
    named = [origin for origin in dict.fromkeys(origins) if origin][:_MAX_ORIGINS]
    if named and len(set(origins)) > len(named):
        named.append("elsewhere")
    return " or ".join(named)


def _users_of(kernel: str, hlo: str) -> list[str]:
    """Return the instructions that may run a kernel. Equal fusions share the first one's."""
    name = re.escape(kernel).replace("_", "[_.-]")
    namesake = re.search(rf"%{name} = .*", hlo)
    if namesake is None:
        return []
    bodies = {
        computation: re.sub(r"%[\w.-]+|, metadata=.*", "", body)
        for computation, body in re.findall(r"(?ms)^%(\S+) [^\n]*\n(.*?)^\}", hlo)
    }
    fusions = {
        line: bodies[called] for line, called in re.findall(r"(%.* calls=%([\w.-]+).*)", hlo)
    }
    own = fusions.get(namesake[0])
    return [line for line, body in fusions.items() if body == own] or [namesake[0]]


def _stacks_of(instructions: list[str], hlo: str) -> Iterator[list[SourceLine]]:
    """Yield the lines that traced each instruction, innermost first, from its module's tables."""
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
    for instruction in instructions:
        innermost = re.search(r"stack_frame_id=(\d+)", instruction)
        number = int(innermost[1]) if innermost else 0
        stack: list[SourceLine] = []
        while number in frames and len(stack) < len(frames):
            line, number = frames[number]
            stack.append(line)
        yield stack


def _unescape(text: str) -> str:
    return os.fsdecode(os.fsencode(text).decode("unicode_escape").encode("latin-1"))


def _describe(stack: list[SourceLine]) -> str:
    """Name the innermost line outside JAX and Python. If that is a library's, add the user's."""
    lines = [line for line in stack if not line.file.startswith(_OF_NO_INTEREST)]
    own = [line for line in lines if not line.file.startswith(_PACKAGES)]
    return ", under ".join(map(str, dict.fromkeys([*lines[:1], *own[:1]])))
