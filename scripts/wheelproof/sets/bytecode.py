"""Give a fresh venv the bytecode that its stages will need, and no more."""

from collections.abc import Callable, Iterable
from pathlib import Path

from wheelproof import guard
from wheelproof.workspace import cache_path

_SCRIPT = Path(__file__).with_name("compile_imports.py")
_SECONDS = 300


def compile_imports(venv: Path, modules: Iterable[str], on_tick: Callable[[str], None]) -> None:
    """Compile these modules of the venv, and what they import.

    The stages import a small part of a venv. Left to them, that part would be compiled on one
    core, and again by each stage that starts early. They do compile whatever is missed here, so
    a failure is no error.
    """
    site_packages = next(venv.glob("lib/python*/site-packages"))
    if wanted := sorted(set(modules)):
        argv: list[str | Path] = [venv / "bin/python", "-I", "-S", _SCRIPT]
        argv += [site_packages, cache_path() / "bytecode", *wanted]
        guard.run(argv, _SECONDS, env={}, on_tick=lambda _: on_tick("compiling bytecode"))
