"""Make the plugin see a driver when the test's made-up machine has one. Runs in the tested venv.

Before it loads anything, the plugin counts GPUs in the real /sys/class/kfd. It skips that count
where /dev/dxg exists, as under WSL, and leaves the question to the HIP runtime.
"""

import os

_exists = os.path.exists


def exists(path):
    if path == "/dev/dxg" and "WHEELPROOF_SYSROOT" in os.environ:
        return _exists(f"{os.environ['WHEELPROOF_SYSROOT']}/dev/kfd")
    return _exists(path)


os.path.exists = exists
