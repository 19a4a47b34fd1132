"""Generate stand-ins for the ROCm libraries that an installed JAX plugin links or opens.

The names of the libraries and of their functions are read from the plugin's own binaries, so this
needs no part of ROCm: only `cc` and `readelf`. For --compile-only a generated function does no
work. The emulator supplies a library with the functions that it has, and bodies for the others.
"""

import graphlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wheelproof.errors import CannotJudge

HIP = "libamdhip64"
TOOLS = ("cc", "readelf")
GET_A_COMPILER = "Run `sudo apt install gcc libc6-dev`, or `sudo dnf install gcc`."

_PLUGIN_BINARIES = ("jax_plugins/*rocm*/*.so", "jax_rocm*_plugin/*.so")
_ROCM_FILE = re.compile(r"lib(amd|hip|hsa|roc|rccl|MIOpen|drm|numa)")

# An import does not say which library it comes from, so its name decides. The first match counts.
_LIBRARY_BY_PREFIX = {
    r"hipblasLt|_ZNK?\d+hipblaslt": "libhipblaslt",
    r"hipblas": "libhipblas",
    r"hipfft": "libhipfft",
    r"hiprtc": "libhiprtc",
    r"hipsolver": "libhipsolver",
    r"hipsparse": "libhipsparse",
    r"_*hip[A-Z]": HIP,
    r"rocblas_": "librocblas",
    r"rocsolver_": "librocsolver",
    r"miopen": "libMIOpen",
    r"nccl": "librccl",
    r"rocprofiler_": "librocprofiler-sdk",
    r"rsmi_": "librocm_smi64",
    r"amdsmi_": "libamd_smi",
    r"hsa_": "libhsa-runtime64",
    r"amdgpu_": "librocm_sysdeps_drm_amdgpu",
    r"drm[A-Z]": "librocm_sysdeps_drm",
    r"numa_|mbind$": "librocm_sysdeps_numa",
}

# The plugin's modules call functions of libraries that they do not link, and reach them only
# because ROCm's libraries link one another. JAX ignores a module that fails to load, so without
# these links its handlers would be missing with no message. Every library links HIP as well.
_DEPENDENCIES = {
    "libhipsolver": ["librocblas", "librocsolver"],
    "librocsolver": ["librocblas"],
}

# These describe the machine. The plugin copes when they fail, but would trust an empty answer.
ALWAYS_FAILING = ("libamd_smi", "libhsa-runtime64", "librocm_smi64")
RETURNS_TEXT = re.compile(r"(ErrorString|ErrorName|_status_string|_to_string)$")
_CREATES_HANDLE = re.compile(r"(hip[a-z]\w+|miopen)Create|rocblas_create_handle")

# Plugins up to 0.10.0 open some libraries at run time. This is their loader's error message.
_LOADER_MESSAGE = b"Could not load dynamic library"
_FUNCTION_NAME = re.compile(rb"\0((?:hip|rocblas_|rocsolver_|miopen)\w+)(?=\0)")
# They put these names together as they run, so the binaries do not hold them. They are ROCm 7's.
_OPENED_FILES = {"libhipfft": "libhipfft.so.0", "librocblas": "librocblas.so.5"}

# Lines of readelf's output.
_NEEDED = re.compile(r"\(NEEDED\).*\[(.+)\]")
_IMPORT = re.compile(r" GLOBAL +DEFAULT +UND (\w+)(?:@(\S+))?")
_EXPORT = re.compile(r" FUNC +GLOBAL +DEFAULT +\d+ (\w+)")
_CONSTANTS = re.compile(r" \.rodata +PROGBITS +\w+ (\w+) (\w+)")


class BuildError(Exception):
    """A library could not be built."""


@dataclass
class Library:
    name: str
    """The file's name without its suffixes, such as libamdhip64."""
    soname: str | None = None
    """The file that the plugin links, such as libamdhip64.so.7, if it links one."""
    functions: dict[str, str | None] = field(default_factory=dict)
    """The name of each function, and the symbol version that the plugin asks for."""

    @property
    def filename(self) -> str:
        return self.soname or _OPENED_FILES.get(self.name, f"{self.name}.so")


def require_tools(who_needs: str) -> None:
    """Raise CannotJudge if one is missing. `who_needs` starts the message: "the emulator needs"."""
    for tool in TOOLS:
        if not shutil.which(tool):
            problem = f"{who_needs} a C compiler, and {tool} is not on PATH"
            raise CannotJudge(problem, GET_A_COMPILER)


def required_libraries(site_packages: Path) -> dict[str, Library]:
    libraries: dict[str, Library] = {}
    for pattern in _PLUGIN_BINARIES:
        for binary in sorted(site_packages.glob(pattern)):
            _add_requirements(binary, libraries)
    if HIP not in libraries:
        raise BuildError(f"{site_packages} holds no ROCm plugin for JAX")
    return libraries


def do_nothing(library: Library, function: str) -> str:
    """Return the least that a function must do. In all of ROCm's libraries, 0 means success."""
    if RETURNS_TEXT.search(function):
        return 'return (long)"stand-in";'
    if library.name in ALWAYS_FAILING:
        return "return 1;"
    if _CREATES_HANDLE.match(function):
        return "*first = calloc(1, 256); return 0;"
    return "return 0;"


def build(
    libraries: Mapping[str, Library],
    folder: Path,
    body: Callable[[Library, str], str] = do_nothing,
    providers: Sequence[Path] = (),
) -> None:
    """Compile a stand-in for each library into `folder`. `body` gives each function's C.

    Each stand-in links the `providers`, which must be in that folder, and leaves to them the
    functions that they define.
    """
    folder.mkdir(parents=True, exist_ok=True)
    provided = {name for path in providers for name in _EXPORT.findall(_readelf(path))}
    links = {name: _dependencies(name, libraries) for name in libraries}
    built: dict[str, Path] = {}
    for name in graphlib.TopologicalSorter(links).static_order():
        library = libraries[name]
        bodies = {f: body(library, f) for f in sorted(library.functions.keys() - provided)}
        linked = [*providers, *(built[other] for other in links[name])]
        built[name] = _compile(library, bodies, linked, folder.absolute())


def imported_functions(binary: Path) -> dict[str, str]:
    """Return each function that a binary imports, with the version that it asks for, or ""."""
    return dict(_IMPORT.findall(_readelf(binary)))


def _readelf(binary: Path) -> str:
    return run_tool("readelf", "--wide", "--dynamic", "--dyn-syms", "--section-headers", binary)


def _add_requirements(binary: Path, libraries: dict[str, Library]) -> None:
    listing = _readelf(binary)
    for soname in _NEEDED.findall(listing):
        if _ROCM_FILE.match(soname):
            name = soname.partition(".so")[0]
            libraries.setdefault(name, Library(name)).soname = soname
    for function, version in _IMPORT.findall(listing):
        if library := _find_or_add_library(function, libraries):
            # One binary may ask for a version where another takes any.
            library.functions[function] = version or library.functions.get(function)
    for function in _looked_up_functions(binary, listing):
        if library := _find_or_add_library(function, libraries):
            library.functions.setdefault(function, None)


def _find_or_add_library(function: str, libraries: dict[str, Library]) -> Library | None:
    for prefix, name in _LIBRARY_BY_PREFIX.items():
        if re.match(prefix, function):
            return libraries.setdefault(name, Library(name))
    return None


def _looked_up_functions(binary: Path, listing: str) -> Iterator[str]:
    """Yield the names that a binary may pass to dlsym: its strings that look like ROCm's."""
    section = _CONSTANTS.search(listing)
    if section is None:
        return
    with binary.open("rb") as file:
        file.seek(int(section[1], 16))
        constants = file.read(int(section[2], 16))
    if _LOADER_MESSAGE in constants:
        for name in _FUNCTION_NAME.findall(constants):
            yield name.decode()


def _dependencies(name: str, libraries: Mapping[str, Library]) -> list[str]:
    wanted = [HIP, *_DEPENDENCIES.get(name, [])]
    return [other for other in wanted if other in libraries and other != name]


def _compile(library: Library, bodies: Mapping[str, str], linked: list[Path], folder: Path) -> Path:
    output = folder / library.filename
    lines = [f"long {name}(void **first, ...) {{ {body} }}\n" for name, body in bodies.items()]
    with tempfile.TemporaryDirectory() as scratch:
        generated = Path(scratch, "generated.c")
        generated.write_text("#include <stdarg.h>\n#include <stdlib.h>\n" + "".join(lines))
        versions = Path(scratch, "versions.map")
        versions.write_text(_version_script(library, bodies))
        command: list[str | Path] = ["cc", "-shared", "-fPIC", "-o", output, generated]
        command += [f"-Wl,-soname,{library.filename}", f"-Wl,--version-script,{versions}"]
        # The stand-ins find one another in their own folder, wherever it is moved.
        command += ["-Wl,-rpath,$ORIGIN", "-Wl,--no-as-needed", *linked]
        run_tool(*command)
    return output


def _version_script(library: Library, defined: Mapping[str, str]) -> str:
    """Return a linker script with every version that the plugin asks for, and its functions.

    The loader takes a provider's function, which has no version, for any of them.
    """
    by_version: dict[str, str] = {}
    for function, version in sorted(library.functions.items()):
        if version:
            entry = f"{function}; " if function in defined else ""
            by_version[version] = by_version.get(version, "") + entry
    script = "".join(f"{version} {{ {entries}}};\n" for version, entries in by_version.items())
    return script or "{ global: *; };\n"


def run_tool(*command: str | Path) -> str:
    env = os.environ | {"LC_ALL": "C"}  # readelf translates its output.
    try:
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BuildError(f"could not run {command[0]}: {error}") from error
    if done.returncode != 0:
        raise BuildError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout
