"""Fetch AMD's libLLVM from PyPI. Its disassembler has to be as new as the plugin's compiler."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from wheelproof.compiling import stand_ins
from wheelproof.emulator.cache import cached_file, download

_PACKAGE, _VERSION = "rocm-bindings-compiler", "10.0.0.0.1.2"
_SHA256 = "62de4d99b017789c5c88e2fc34dca0ff69948beb6ae8265ca66da62751e87926"
_LIBRARY = "libLLVM.so"


def llvm_folder(on_tick: Callable[[str], None] = lambda doing: None) -> Path:
    """Return a folder with the library and all that it links. Raises CannotJudge or BuildError."""

    def make(folder: Path) -> None:
        on_tick("fetching LLVM's disassembler, once")
        _download(folder)
        _stand_in_for_compression(folder)

    return cached_file(f"llvm-{_VERSION}", _LIBRARY, make).parent


def _download(folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as name:
        scratch = Path(name)
        (scratch / "pin.txt").write_text(f"{_PACKAGE}=={_VERSION} --hash=sha256:{_SHA256}\n")
        # The wheel is for a later Python than ours may be, but only its library is used.
        download(_PACKAGE, scratch / "pin.txt", scratch / "wheel", "--python-version", "3.12")
        (scratch / "wheel/rocm/bindings/llvm" / _LIBRARY).rename(folder / _LIBRARY)


def _stand_in_for_compression(folder: Path) -> None:
    """The library links ROCm's own builds of zlib and zstd, which a disassembler never calls."""
    imported = stand_ins.imported_functions(folder / _LIBRARY).items()
    functions: dict[str, str | None] = {
        function: version for function, version in imported if version.startswith("AMDROCM")
    }
    names = ("librocm_sysdeps_z", "librocm_sysdeps_zstd")
    libraries = {name: stand_ins.Library(name, f"{name}.so.1", functions) for name in names}
    stand_ins.build(libraries, folder, body=lambda library, function: "abort();")
