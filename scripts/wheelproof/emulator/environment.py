"""Put the emulator in the place of ROCm, for the plugin in one venv."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from wheelproof.compiling import stand_ins, targets
from wheelproof.emulator import build, llvm
from wheelproof.emulator.libraries.packages import packages_folder
from wheelproof.emulator.messages import create_folder, folder_in
from wheelproof.sets.environment import with_loader_folders

HARMLESS = re.compile(
    "__hipUnregisterFatBinary|__hipRegisterVar"  # Looking such a variable up is not emulated.
    "|hipblasLt(Create|Destroy|MatmulPreference.*)"  # They only help to choose an algorithm.
    "|rocblas_set_(atomics_mode|workspace)"  # Likewise.
    "|miopen(SetConvolutionAttribute|Convolution.*CompileSolution)"  # Likewise.
    # These build a plan of fused operations, which miopenCompileFusionPlan then declines.
    "|miopen(Create|Destroy|Set)(ActivationDescriptor|OperatorArgs|FusionPlan)"
    "|miopenCreateOp(Conv|Bias|Activation)Forward"
    "|hipsolver(Create|Destroy)(Syevj|Gesvdj)Info"  # Setting a tolerance in one is not emulated.
    "|hipfftSet(AutoAllocation|WorkArea)"  # No plan needs a work area.
    "|rocprofiler_force_configure"  # Profiling is offered, and never starts.
)
"""The only functions that report success and do nothing."""

_FOR_THE_HOST = re.compile("miopen|hipfft|hipsparse|hipblas[SDCZ]|hipsolver|rocblas_|rocsolver_")
"""These go to libraries/, which stops the process if it has no such function."""
_CALL_ON_HOST = (
    "int call_on_host(const char *, _Bool *, void *, va_list); static _Bool is_noted;"
    "va_list rest; va_start(rest, first); return call_on_host(__func__, &is_noted, first, rest);"
)
_START_UP = Path(__file__).with_name("start_up")
_FIGURES = ("cores", "registers", "l2_cache", "gigahertz", "gigabytes_a_second")
_ALLOCATOR = {"XLA_PYTHON_CLIENT_ALLOCATOR": "platform"}
"""Each buffer is then an allocation of its own, whose bounds are checked."""
_NO_AUTOTUNING = "--xla_gpu_autotune_level=0"
"""Times mean nothing here, and the autotuner's kernel waits for a host that is busy running it."""
_SMALL_TILE = "block_m:32,block_n:16,block_k:32,num_stages:1,num_warps:4,num_ctas:1"
_IN_PLACE_OF_TUNING = {"gfx1030": f"--xla_gpu_override_gemm_autotuner={_SMALL_TILE}"}
"""Without autotuning XLA tries one tile for a product. It finds that too large for RDNA 2, which
has no hipBLASLt to fall back on."""


def install(
    site_packages: Path, folder: Path, device: Mapping[str, str], on_tick: Callable[[str], None]
) -> None:
    """Put stand-ins into `folder`, and have the venv's Python load them. Raises BuildError."""
    required = stand_ins.required_libraries(site_packages)
    library = build.library(on_tick)
    on_tick("building stand-ins")
    build_stand_ins(required, folder, [library])
    shutil.copytree(_START_UP, site_packages / "wheelproof_emulator")
    messages = folder_in(site_packages)
    create_folder(messages)
    flags = _xla_flags(device)
    arguments = str(folder), library.name, str(messages), dict(device), _ALLOCATOR, flags
    start_up = f"import wheelproof_emulator as it; it.start{arguments!a}\n"
    (site_packages / "wheelproof_emulator.pth").write_text(start_up, "ascii")


def build_stand_ins(
    required: Mapping[str, stand_ins.Library], folder: Path, providers: Sequence[Path]
) -> None:
    """Build libraries in which any function that the providers lack stops the process."""
    folder.mkdir(parents=True, exist_ok=True)
    copies = [Path(shutil.copy(provider, folder)) for provider in providers]
    stand_ins.build(required, folder, _missing_function, copies)


def _missing_function(library: stand_ins.Library, function: str) -> str:
    says_it_fails = library.name in stand_ins.ALWAYS_FAILING
    if says_it_fails or stand_ins.RETURNS_TEXT.search(function) or HARMLESS.fullmatch(function):
        return stand_ins.do_nothing(library, function)
    if _FOR_THE_HOST.match(function):
        return _CALL_ON_HOST
    stop = "stop_not_emulated"
    return f'_Noreturn void {stop}(const char *, ...); {stop}("the call {function}");'


def device_variables(target: str, on_tick: Callable[[str], None]) -> dict[str, str]:
    """Return what native/settings.h reads, with a fixed seed. Raises CannotJudge or BuildError."""
    figures = targets.figures_of("rocm", target)
    settings = {name: figures[name] for name in _FIGURES} | {
        "target": target,
        "seed": 0,
        "name": f"Emulated {figures['like']}",
        "python": sys.executable,
        "python_path": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
        "llvm": str(llvm.llvm_folder(on_tick)),
        "packages": str(packages_folder(on_tick)),
    }
    return {f"WHEELPROOF_EMULATOR_{name.upper()}": str(value) for name, value in settings.items()}


def with_emulator(env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Return `env` with the changes that the plugin needs."""
    flags = " ".join(filter(None, [env.get("XLA_FLAGS"), _xla_flags(env)]))
    return with_loader_folders(env, [folder]) | _ALLOCATOR | {"XLA_FLAGS": flags}


def _xla_flags(device: Mapping[str, str]) -> str:
    own = _IN_PLACE_OF_TUNING.get(device.get("WHEELPROOF_EMULATOR_TARGET", ""))
    return f"{_NO_AUTOTUNING} {own}" if own else _NO_AUTOTUNING
