"""Compile the emulator for this machine's CPU."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from wheelproof.compiling.stand_ins import run_tool
from wheelproof.emulator.cache import cached_file
from wheelproof.emulator.decoding.program import agreement_with_c
from wheelproof.emulator.instructions import handlers, table
from wheelproof.emulator.requirements import FLAGS

LIBRARY = "libwheelproof_emulator.so"
NATIVE = Path(__file__).with_name("native")
_FILES_OF_HANDLERS = 4
"""So that several cores can compile them."""


def library(on_tick: Callable[[str], None] = lambda doing: None) -> Path:
    """Return the emulator's library, and build it if this machine has not. Raises BuildError."""
    files = sources(table.entries().values())
    # The macros name the compiler and all that it finds in this CPU: a home folder may be shared.
    macros = run_tool("cc", *FLAGS, "-dM", "-E", "-x", "c", os.devnull)
    digest = hashlib.sha256(repr([files, FLAGS, macros]).encode()).hexdigest()

    def make(folder: Path) -> None:
        on_tick("building the emulator, once")
        compile_library(files, folder / LIBRARY)

    return cached_file(f"library-{digest[:16]}", LIBRARY, make)


def sources(entries: Iterable[table.Opcode]) -> dict[str, str]:
    """Return the text of each C file and header by its name, the slowest to compile first."""
    listed = list(entries)
    files = {
        f"handlers_{number}.c": handlers.definitions(listed[number::_FILES_OF_HANDLERS])
        for number in range(_FILES_OF_HANDLERS)
    }
    files |= {"dispatch_table.c": handlers.dispatch_table(), "agreement.c": agreement_with_c()}
    return files | {path.name: path.read_text("utf-8") for path in sorted(NATIVE.glob("*.[ch]"))}


def compile_library(files: Mapping[str, str], output: Path, *more_flags: str) -> None:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        for name, text in files.items():
            Path(scratch, name).write_text(text, "utf-8")

        def compile_file(name: str) -> Path:
            source = Path(scratch, name)
            run_tool("cc", *FLAGS, *more_flags, "-c", source, "-o", source.with_suffix(".o"))
            return source.with_suffix(".o")

        objects = pool.map(compile_file, [name for name in files if name.endswith(".c")])
        # Its threads run until the process ends, so it must never be unloaded.
        linking = f"-Wl,-soname,{LIBRARY},-Bsymbolic,-z,nodelete,-z,defs"
        run_tool("cc", "-shared", *objects, "-o", output, "-lm", "-pthread", linking)
