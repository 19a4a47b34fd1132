"""What the emulator needs of the machine. Each is checked before anything is downloaded."""

import mmap
import tempfile
from pathlib import Path

from wheelproof.compiling import stand_ins
from wheelproof.errors import CannotJudge
from wheelproof.text import one_line

FLAGS = (
    *("-std=gnu2x", "-D_GNU_SOURCE", "-fPIC", "-fvisibility=hidden"),
    *("-O3", "-march=native", "-mprefer-vector-width=512"),
    # & and | on truth values are meant: unlike && and ||, they make no branch.
    *("-Wall", "-Wextra", "-Wno-bitwise-instead-of-logical"),
    # Registers are read as any type, and signed integers wrap as the GPU's do.
    *("-fno-strict-aliasing", "-fwrapv"),
    # Each operation rounds just as it is written, and nothing looks at errno or at exceptions.
    *("-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"),
)
"""With which its C is compiled."""

_RECENT_C = "#include <pthread.h>\nint has_an_unnamed_parameter(int) { return 0; }\n"
_ARENA_BYTES = 1 << 42
"""As in native/memory.h."""
_MAP_NORESERVE = 0x4000


def require_compiler() -> None:
    stand_ins.require_tools("the emulator needs")
    with tempfile.TemporaryDirectory() as folder:
        sample = Path(folder, "sample.c")
        sample.write_text(_RECENT_C)
        try:
            stand_ins.run_tool("cc", *FLAGS, "-fsyntax-only", sample)
        except stand_ins.BuildError as error:
            raise CannotJudge(
                f"the emulator needs gcc 11, clang 14 or later, but {one_line(str(error))}",
                f"Put one on PATH as `cc`. {stand_ins.GET_A_COMPILER}",
            ) from None


def require_address_space() -> None:
    try:
        mmap.mmap(-1, _ARENA_BYTES, flags=mmap.MAP_PRIVATE | _MAP_NORESERVE).close()
    except OSError:
        raise CannotJudge(
            "the emulator reserves 4 TB of addresses, though no memory, and this machine refuses",
            "Run `ulimit -v unlimited`, and check that vm.overcommit_memory is not 2.",
        ) from None
