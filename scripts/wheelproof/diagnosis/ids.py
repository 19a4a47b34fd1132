"""The causes that code refers to. The catalogue refuses to load if it lacks one of them."""

from enum import StrEnum


class CauseId(StrEnum):
    """The id of a cause in catalogue.toml."""

    ABI_MISMATCH = "abi-mismatch"
    BAD_ENVIRONMENT = "bad-environment"
    CRASH = "crash"
    CRASH_AT_EXIT = "crash-at-exit"
    DISK_FULL = "disk-full"
    GPU_UNRESPONSIVE = "gpu-unresponsive"
    HANG = "hang"
    HANG_AT_EXIT = "hang-at-exit"
    HOST_OUT_OF_MEMORY = "host-out-of-memory"
    MISSING_LIBRARY = "missing-library"
    NO_DEVICE = "no-device"
    NO_RESULT = "no-result"
    OUT_OF_MEMORY = "out-of-memory"
    PLUGIN_MISSING = "plugin-missing"
    PROVIDER_NOT_LOADED = "provider-not-loaded"
    QUEUE_ABORTED = "queue-aborted"
    SYSTEM_ROCM = "system-rocm"
    UNKILLABLE = "unkillable"
    UNKNOWN = "unknown"
    UNKNOWN_EXTRA = "unknown-extra"
    WENT_DOWN = "went-down"
    WRONG_GPU = "wrong-gpu"
