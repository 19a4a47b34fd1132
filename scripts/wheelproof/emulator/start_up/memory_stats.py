"""Give `Device.memory_stats` the emulator's own figures.

XLA's `platform` allocator keeps none, and a program that logs them would fail for that alone.
"""

import ctypes
from typing import Any


class MemoryUse(ctypes.Structure):
    """As native/memory.h has it, under JAX's names."""

    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in (
            *("num_allocs", "bytes_in_use", "peak_bytes_in_use"),
            *("largest_alloc_size", "bytes_limit"),
        )
    )


def provide(device_class: Any, emulator: ctypes.CDLL) -> None:
    emulator.device_memory_use.restype = MemoryUse
    jaxs_own = device_class.memory_stats

    def memory_stats(device: Any) -> Any:
        if device.platform != "gpu":
            return jaxs_own(device)
        use = emulator.device_memory_use()
        return {field[0]: getattr(use, field[0]) for field in MemoryUse._fields_} | {
            "bytes_reserved": 0,
            "peak_bytes_reserved": 0,
            "largest_free_block_bytes": use.bytes_limit - use.bytes_in_use,
            "pool_bytes": use.bytes_in_use,
            "peak_pool_bytes": use.peak_bytes_in_use,
        }

    device_class.memory_stats = memory_stats
