"""Write the bytecode of some modules and of what they import, on all cores, and run none of it.

usage: python -I -S compile_imports.py SITE_PACKAGES CACHE MODULE ...

It is a script for the Python of the venv under test, since bytecode differs between versions. So
it needs only the standard library of Python 3.10.
"""

import contextlib
import gc
import hashlib
import marshal
import multiprocessing
import os
import re
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from importlib.machinery import SourceFileLoader
from pathlib import Path
from queue import SimpleQueue
from types import CodeType
from typing import Any

_MAX_WORKERS = 8
# Parsing a file would take as long as compiling it, and a wrong guess costs only time.
_IMPORT = re.compile(
    r"^(?P<indent> *)(?:from (?P<dots>\.*)(?P<origin>[\w.]*) )?import (?P<names>\([^)]*|.*)",
    re.MULTILINE,
)


class CachingLoader(SourceFileLoader):
    """Keeps the code that it compiles, under a hash of the source text and of Python's build.

    So a venv gets just what compiling would give it. Only the file's name in the code can be an
    earlier venv's, and an import corrects that.
    """

    def __init__(self, name: str, source: Path, cache: Path) -> None:
        super().__init__(name, str(source))
        self._cache = cache

    def source_to_code(self, data: Any, path: Any) -> CodeType:  # type: ignore[override]
        """Return the code for this source text, and compile it only if it is not kept."""
        entry = self._cache / hashlib.sha256(sys.version.encode() + data).hexdigest()
        with contextlib.suppress(OSError):
            checksum, _, dumped = entry.read_bytes().partition(b"\n")
            if checksum == _checksum(dumped):  # Not being written, nor torn by a crash.
                kept: CodeType = marshal.loads(dumped)
                return kept
        code = super().source_to_code(data, path)
        dumped = marshal.dumps(code)
        with contextlib.suppress(OSError):
            self._cache.mkdir(exist_ok=True)
            entry.write_bytes(_checksum(dumped) + b"\n" + dumped)
        return code


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


def compile_module(name: str, source: Path, cache: Path) -> list[str]:
    """Write one module's bytecode as an import would, and return the names that it imports."""
    try:
        CachingLoader(name, source, cache).get_code(name)
        return list(_imported_by(name, source))
    except Exception:  # A broken module is for the stage to report.
        return []


def _imported_by(name: str, source: Path) -> Iterator[str]:
    """Yield the modules that this one is sure to import, among other names that it takes from them.

    An indented import is mostly optional or late, and following those would double the work. The
    exception is a relative one in an `__init__.py`, which is how NumPy imports all its parts.
    """
    is_package = source.name == "__init__.py"
    package = name if is_package else name.rpartition(".")[0]
    for statement in _IMPORT.finditer(source.read_text(encoding="utf-8")):
        origin, dots = statement["origin"], statement["dots"]
        if statement["indent"] and not (is_package and dots):
            continue
        base = package.rsplit(".", len(dots) - 1)[0] if dots else ""
        for member in re.findall(r"(?:^|[(,])\s*([\w.*]+)", re.sub("#.*", "", statement["names"])):
            yield ".".join(filter(None, [base, origin, member]))


def _source_of(name: str, site_packages: Path) -> Path | None:
    stem = name.replace(".", "/")
    for relative in (f"{stem}/__init__.py", f"{stem}.py"):
        if (site_packages / relative).is_file():
            return site_packages / relative
    return None


def main(site_packages: Path, cache: Path, modules: list[str]) -> None:
    """Compile the modules, and then each that a compiled one turns out to import."""
    warnings.simplefilter("ignore")
    gc.disable()
    seen = {""}
    finished: SimpleQueue[Future[list[str]]] = SimpleQueue()
    unfinished = 0
    workers = min(os.cpu_count() or 1, _MAX_WORKERS)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        while True:
            for name in modules:
                while name not in seen:  # Importing a.b.c also imports a.b and a.
                    seen.add(name)
                    if source := _source_of(name, site_packages):
                        task = pool.submit(compile_module, name, source, cache)
                        task.add_done_callback(finished.put)
                        unfinished += 1
                    name = name.rpartition(".")[0]
            if not unfinished:
                return
            modules = finished.get().result()
            unfinished -= 1


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
