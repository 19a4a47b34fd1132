"""Every Python of an emulated venv runs this as it starts. It imports nothing of wheelproof."""

import ctypes
import os


def start(folder: str) -> None:
    # A library that is loaded already is the one that the plugin gets, whatever its RPATH names.
    # So a ROCm that the machine has is never used, and neither is a real GPU.
    for name in os.listdir(folder):  # noqa: PTH208
        ctypes.CDLL(f"{folder}/{name}")

    # The plugin counts GPUs in /sys/class/kfd, except under WSL, where it asks HIP.
    exists = os.path.exists
    os.path.exists = lambda path: path == "/dev/dxg" or exists(path)
