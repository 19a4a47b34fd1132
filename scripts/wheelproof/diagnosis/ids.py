"""The causes that code refers to. The catalogue refuses to load if it lacks one of them."""

import signal
from enum import StrEnum


class CauseId(StrEnum):
    ABI_MISMATCH = "abi-mismatch"
    API_MISMATCH = "api-mismatch"
    ARCH_UNSUPPORTED = "arch-unsupported"
    AUTOTUNE_FAILED = "autotune-failed"
    BAD_ENVIRONMENT = "bad-environment"
    BITCODE_MISSING = "bitcode-missing"
    BRAX_NEEDS_OLD_JAX = "brax-needs-old-jax"
    CASES_NOT_JUDGED = "cases-not-judged"
    COMPILER_ABORT = "compiler-abort"
    COMPILER_UNUSABLE = "compiler-unusable"
    CRASH = "crash"
    CRASH_AT_EXIT = "crash-at-exit"
    DAMAGED_PACKAGE = "damaged-package"
    DEVICE_NOT_FOUND = "device-not-found"
    DISK_FULL = "disk-full"
    ECC_ERROR = "ecc-error"
    EMULATED_FAULT = "emulated-fault"
    EMULATION_TOO_SLOW = "emulation-too-slow"
    EMULATOR_FAILED = "emulator-failed"
    EMULATOR_INCOMPLETE = "emulator-incomplete"
    FAILED_CHECK = "failed-check"
    GPU_UNRESPONSIVE = "gpu-unresponsive"
    HANG = "hang"
    HANG_AT_EXIT = "hang-at-exit"
    HEAP_CORRUPTION = "heap-corruption"
    HOST_OUT_OF_MEMORY = "host-out-of-memory"
    HOST_SEGFAULT = "host-segfault"
    LINKER_MISSING = "linker-missing"
    MACHINE_ERROR = "machine-error"
    MISCOMPILE = "miscompile"
    MISSING_LIBRARY = "missing-library"
    MISSING_MODULE = "missing-module"
    MUJOCO_MISMATCH = "mujoco-mismatch"
    NO_DEVICE = "no-device"
    NO_DRIVER = "no-driver"
    NO_KERNELS = "no-kernels"
    NO_RESULT = "no-result"
    NOEXEC = "noexec"
    NOTHING_EMULATED = "nothing-emulated"
    NUMPY_MISMATCH = "numpy-mismatch"
    OLD_SYSTEM_LIBRARY = "old-system-library"
    OUT_OF_MEMORY = "out-of-memory"
    OUT_OF_TIME = "out-of-time"
    PLUGIN_MISSING = "plugin-missing"
    PROGRAM_REFUSED = "program-refused"
    PROVIDER_NOT_LOADED = "provider-not-loaded"
    QUEUE_ABORTED = "queue-aborted"
    REQUIREMENT_UNMET = "requirement-unmet"
    RUNTIME_REFUSED = "runtime-refused"
    SCAN_INCOMPLETE = "scan-incomplete"
    SILENT = "silent"
    STALLED = "stalled"
    STARTUP_HANG = "startup-hang"
    SYSTEM_ROCM = "system-rocm"
    UNKILLABLE = "unkillable"
    UNKNOWN = "unknown"
    UNKNOWN_EXTRA = "unknown-extra"
    UNKNOWN_XLA_FLAG = "unknown-xla-flag"
    VERSION_MISMATCH = "version-mismatch"
    WARP_UNUSABLE = "warp-unusable"
    WENT_DOWN = "went-down"
    WRONG_RESULT = "wrong-result"


LEAST_HANG_SECONDS = 120.0
"""A short --timeout must not make a hang of a program that is only slow."""
UNEXPLAINED = (
    CauseId.COMPILER_ABORT,
    CauseId.CRASH,
    CauseId.FAILED_CHECK,
    CauseId.HEAP_CORRUPTION,
    CauseId.HOST_SEGFAULT,
    CauseId.UNKNOWN,
)
"""The causes that say at most how a process failed, and not why."""
_CRASH_SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT)


def is_crash(cause: str | None, exit_code: int | None) -> bool:
    return cause in UNEXPLAINED and -(exit_code or 0) in _CRASH_SIGNALS
