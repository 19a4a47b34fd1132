"""The one stage that needs no GPU. Its rules come from platforms.toml, as parameters.

running/plugin_checks.py checks the built-in kernels, before this starts.
"""

import ctypes
import functools
import importlib
import importlib.util
import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .check import Check, StageFailure
from .registry import LOAD, Role, stage

_LDD_LINE = re.compile(r"^\s*(\S+) => (?:not found|(/.*) \(0x[0-9a-f]+\))$", re.MULTILINE)
_OUTDATED = re.compile(r": (/.+?): version `((?:GLIBC|GLIBCXX|CXXABI|GCC)_[\d.]+)' not found")
_UNDEFINED = re.compile(r"^undefined symbol: ([^\s,]+).*\t\((.*)\)$", re.MULTILINE)
_RTLD_DI_LINKMAP = 2


@stage(
    Role(LOAD, proves="link"), needs=(), imports=(), takes=("rules", "packages"), can_compile=False
)
def link(check: Check) -> None:
    """The loader finds every library and symbol that the plugin needs, in the set's own ROCm or
    CUDA if it has one, and jax has a jaxlib that is no newer and one whole plugin. JAX's ROCm
    plugin has built-in kernels for the GPU. Needs no GPU."""
    check.phase("checking")
    rules = check.params["rules"]
    packages = check.params["packages"]
    if rules["plugin"] and not _find(rules["plugin"]):
        raise StageFailure(rules["absent"], f"no plugin for {check.platform} is installed")
    binaries = _find(rules["binaries"])
    if rules["binaries"] and not binaries:
        _check_nothing_remains(rules)
    libraries = _libraries(binaries, rules, packages)
    vendor = {n: p for n, p in libraries.items() if re.match(rules["libraries"], n) or not p}
    check.details["libraries"] = {
        name: path or "not found" for name, path in sorted(vendor.items())
    }
    _check_versions(packages)
    _check_libraries(vendor, rules)
    _check_symbols(binaries, libraries)


def _find(patterns: list[str]) -> list[Path]:
    roots = dict.fromkeys(Path(entry) for entry in sys.path if entry)
    return [path for pattern in patterns for root in roots for path in sorted(root.glob(pattern))]


def _check_nothing_remains(rules: dict[str, Any]) -> None:
    """Fail if an installed plugin has its Python, or only its bytecode, and no library."""
    site_packages = Path(sysconfig.get_path("platlib"))  # A source tree may keep it elsewhere.
    for pattern in rules["plugin"]:
        for remnant in site_packages.glob(f"{pattern}/__*"):
            raise StageFailure(rules["absent"], f"{remnant.parent} holds no library to load")


def _libraries(
    binaries: list[Path], rules: dict[str, Any], packages: dict[str, str]
) -> dict[str, str | None]:
    """Return where the real process gets each library that the binaries link or open."""
    linked = _linked(binaries)
    for module in rules["imports"]:
        if importlib.util.find_spec(module.partition(".")[0]):
            importlib.import_module(module)
    libraries = {name: _loaded(name) or path for name, path in linked.items()}
    if not binaries:
        return libraries
    folders = _find(rules["search"])
    for package in rules["opens"].keys() & packages.keys():
        for name in rules["opens"][package]:
            openers = [] if name in linked else binaries  # The loader has looked for a linked one.
            libraries[name] = libraries.get(name) or _opened(name, openers, folders)
    return libraries


def _ldd(
    binary: Path, *options: str, folders: Sequence[Path] = ()
) -> subprocess.CompletedProcess[str]:
    paths = [os.environ.get("LD_LIBRARY_PATH", ""), *map(str, folders)]
    env = os.environ | {"LD_LIBRARY_PATH": ":".join(filter(None, paths)), "LC_ALL": "C"}
    return subprocess.run(["ldd", *options, binary], env=env, capture_output=True, text=True)


def _linked(binaries: list[Path]) -> dict[str, str | None]:
    """Where the loader finds each library. One that any binary finds is loaded for them all."""
    libraries: dict[str, str | None] = {}
    for binary in binaries:
        ldd = _ldd(binary)
        output = ldd.stdout + ldd.stderr
        outdated = _OUTDATED.search(output)
        if outdated and not _is_in_the_venv(outdated[1]):
            raise StageFailure("old-system-library", f"{outdated[1]} lacks {outdated[2]}")
        if ldd.returncode != 0 or re.search(r"version `\S+' not found", output):
            raise StageFailure("abi-mismatch", f"{binary.name}: {output.strip().splitlines()[0]}")
        for name, path in _LDD_LINE.findall(output):
            libraries[name] = libraries.get(name) or (os.path.normpath(path) if path else None)
    return libraries


class _LinkMap(ctypes.Structure):
    """The start of the loader's entry for one library, as link.h has it."""

    _fields_ = (("address", ctypes.c_void_p), ("path", ctypes.c_char_p))


def _loaded(name: str) -> str | None:
    """Return the file of a library that this process has loaded. The loader looks no further."""
    try:
        handle = ctypes.c_void_p(ctypes.CDLL(name, os.RTLD_NOLOAD)._handle)
    except OSError:
        return None
    entry = ctypes.POINTER(_LinkMap)()
    ctypes.CDLL(None).dlinfo(handle, _RTLD_DI_LINKMAP, ctypes.byref(entry))
    return os.path.normpath(os.fsdecode(entry.contents.path))


def _opened(name: str, binaries: list[Path], folders: list[Path]) -> str | None:
    """Return where a library that the plugin opens at run time would come from."""
    if path := _loaded(name):
        return path
    for folder in folders:
        if (folder / name).is_file():
            return str(folder / name)
    # The loader looks for a preload where dlopen would, RUNPATH included. It is started directly,
    # because ldd is a script, and its shell would really load the library.
    env = os.environ | {"LD_TRACE_LOADED_OBJECTS": "1", "LD_PRELOAD": name}
    for binary in binaries:
        traced = subprocess.run([_loader(), binary], env=env, capture_output=True, text=True)
        listed: dict[str, str] = dict(_LDD_LINE.findall(traced.stdout))
        if listed.get(name):
            return os.path.normpath(listed[name])
    return None


@functools.cache
def _loader() -> str:
    """Return the path of the dynamic loader, which ldd lists for any program."""
    return str(re.findall(r"(/\S*/ld[-\w.]*\.so\.\d+) ", _ldd(Path(sys.executable)).stdout)[0])


def _is_in_the_venv(path: str) -> bool:
    roots = tuple(form(entry) + os.sep for entry in sys.path for form in (str, os.path.realpath))
    return path.startswith(roots) or os.path.realpath(path).startswith(roots)


def _check_libraries(libraries: dict[str, str | None], rules: dict[str, Any]) -> None:
    missing = sorted(name for name, path in libraries.items() if path is None)
    if missing:
        raise StageFailure("missing-library", f"not found: {', '.join(missing)}", library=missing)
    foreign = {
        name: path for name, path in sorted(libraries.items()) if path and not _is_in_the_venv(path)
    }
    if foreign and _find(rules["own"]):
        places = ", ".join(f"{name} from {path}" for name, path in foreign.items())
        raise StageFailure(rules["foreign"], f"not the set's own: {places}", library=list(foreign))


def _check_symbols(binaries: list[Path], libraries: dict[str, str | None]) -> None:
    """Fail if a binary imports a symbol that neither its libraries nor Python define."""
    python = ctypes.CDLL(None)
    for binary in binaries:
        ldd = _ldd(binary, "-r")
        # A library that only another binary or an import finds is in the process all the same.
        found_by_others = []
        for name, path in _LDD_LINE.findall(ldd.stdout):
            if not path:
                found_by_others.append(Path(libraries[name] or "").parent)
        if found_by_others:
            ldd = _ldd(binary, "-r", folders=found_by_others)
        undefined = []
        for symbol, importer in _UNDEFINED.findall(ldd.stdout + ldd.stderr):
            # The vendor's own libraries may leave symbols open that are never called.
            if importer == str(binary) and not hasattr(python, symbol):
                undefined.append(symbol)
        if undefined:
            listed = ", ".join(sorted(set(undefined))[:5])
            raise StageFailure("abi-mismatch", f"{binary.name}: undefined symbol: {listed}")


def _release(version: str) -> tuple[int, ...]:
    """0.9.1, from 0.9.1.post3 and from 0.9.1+rocm7.13.0."""
    return tuple(int(number) for number in re.findall(r"\d+", version)[:3])


def _check_versions(packages: dict[str, str]) -> None:
    plugins = {n: v for n, v in packages.items() if re.fullmatch(r"jax-\w+-(plugin|pjrt)", n)}
    if "jax" not in packages:
        return
    versions = {name: packages[name] for name in ("jax", "jaxlib") if name in packages} | plugins
    jaxlib = _release(packages.get("jaxlib", ""))
    families = {name.rpartition("-")[0] for name in plugins}
    # A plugin of another release may well compute, so the other stages judge that.
    together = () < jaxlib <= _release(packages["jax"]) and all(
        {f"{family}-plugin", f"{family}-pjrt"} <= plugins.keys() for family in families
    )
    if len(families) > 1:
        message = f"more than one plugin is installed: {', '.join(sorted(families))}"
        raise StageFailure("version-mismatch", message, plugins=sorted(families))
    if not together:
        listed = ", ".join(f"{name} {version}" for name, version in versions.items())
        raise StageFailure("version-mismatch", f"these do not make one whole release: {listed}")
