"""Every Python of an emulated venv runs this as it starts. It imports nothing of wheelproof."""

import ctypes
import os
import sys
from typing import Any

from . import memory_stats


def start(
    folder: str,
    library: str,
    messages: str,
    defaults: dict[str, str],
    variables: dict[str, str],
    xla_flags: str,
) -> None:
    # A library that is loaded already is the one that the plugin gets, whatever its RPATH names.
    # So a ROCm that the machine has is never used, and neither is a real GPU.
    for name in os.listdir(folder):  # noqa: PTH208
        ctypes.CDLL(f"{folder}/{name}")
    emulator = ctypes.CDLL(f"{folder}/{library}")
    emulator.report_to(os.fsencode(messages), _LOCATOR)

    # The plugin counts GPUs in /sys/class/kfd, except under WSL, where it asks HIP.
    exists = os.path.exists
    os.path.exists = lambda path: path == "/dev/dxg" or exists(path)
    sys.meta_path.insert(0, _PluginWatcher(emulator, defaults, variables, xla_flags))


class _PluginWatcher:
    """Acts just before JAX loads its plugins.

    It sets the variables again, since programs often assign XLA_FLAGS, and start children with an
    environment of their own. `defaults` only fill gaps, as each attempt brings its own seed.
    """

    def __init__(
        self,
        emulator: ctypes.CDLL,
        defaults: dict[str, str],
        variables: dict[str, str],
        xla_flags: str,
    ) -> None:
        self._emulator, self._xla_flags = emulator, xla_flags
        self._defaults, self._variables = defaults, variables

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name.startswith("jax_plugins.") and "jax" in sys.modules:
            memory_stats.provide(sys.modules["jax"].Device, self._emulator)
            for variable, value in self._defaults.items():
                os.environ.setdefault(variable, value)
            os.environ.update(self._variables)
            flags = os.environ.get("XLA_FLAGS", "")
            if not flags.endswith(self._xla_flags):
                os.environ["XLA_FLAGS"] = f"{flags} {self._xla_flags}".lstrip()


def _locate(message: bytes, thread: int, file: int) -> None:
    from .locating import locate

    os.write(file, os.fsencode(locate(os.fsdecode(message), sys._current_frames().get(thread))))


_LOCATOR = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_ulong, ctypes.c_int)(_locate)
"""As native/stop.h declares it."""
