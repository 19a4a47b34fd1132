"""Which platform to test in an environment that exists. The CPU never stands in for a GPU."""

import re
from collections.abc import Mapping

from wheelproof.errors import BadInput
from wheelproof.host.gpus import vendors_on_the_bus
from wheelproof.host.model import Host
from wheelproof.host.sysfs import system_path
from wheelproof.platforms import CPU, PLATFORMS, Platform, platform_for_vendor
from wheelproof.sets.venv import Venv

_ROCM = PLATFORMS["rocm"]
_GPU_WHEELS = {
    "rocm": r"jax-rocm\d*-\w+|rocm|rocm-sdk-.*|migraphx.*|onnxruntime-(rocm|(ep-)?migraphx)",
    "cuda": r"jax-cuda\d*-\w+|onnxruntime-gpu",
    "metal": "jax-metal",
    "mps": "jax-mps",
}
"""Packages that show what a venv is for, even when it has lost its plugin."""
_DRIVER_FILES = {"amd": ["sys/class/kfd", "dev/kfd"], "nvidia": ["proc/driver/nvidia/gpus"]}


def platform_to_test(
    given: str | None, env: Mapping[str, str], venv: Venv, host: Host
) -> tuple[Platform, str | None]:
    """Return the platform; and if neither the user nor a plugin names it, a sentence on why."""
    name = (given or env.get("JAX_PLATFORMS", "")).partition(",")[0].strip().lower()
    if name in PLATFORMS:
        return PLATFORMS[name], None
    if name not in ("", "gpu"):
        source = "--platform" if given else "JAX_PLATFORMS"
        problem = f"{source}: unknown platform '{name}'"
        raise BadInput(problem, f"Use one of {', '.join(PLATFORMS)}.")
    if installed := venv.plugin_platforms():
        at_hand = (one for one in installed if any(one.runs_on(gpu.vendor) for gpu in host.gpus))
        return next(at_hand, installed[0]), None
    guess = _gpu_wheels_in(venv) or _sign_of_a_gpu(host)
    if guess is None and name == "gpu":
        guess = _ROCM, "a GPU was asked for"
    if guess is None:
        return CPU, "There is no GPU plugin and no GPU, so only the CPU is tested."
    platform, sign = guess
    return platform, f"This venv has no GPU plugin, but {sign}. --platform cpu tests the CPU."


def _gpu_wheels_in(venv: Venv) -> tuple[Platform, str] | None:
    for platform, pattern in _GPU_WHEELS.items():
        for package in venv.packages:
            if re.fullmatch(pattern, package):
                return PLATFORMS[platform], f"it has {package}"
    return None


def _sign_of_a_gpu(host: Host) -> tuple[Platform, str] | None:
    vendors = [*(gpu.vendor for gpu in host.gpus), *vendors_on_the_bus()]
    for vendor, files in _DRIVER_FILES.items():
        vendors += [vendor for file in files if system_path(file).exists()]
    if vendors:
        platform = platform_for_vendor(vendors[0])
        return platform, f"this machine has an {platform.vendor} GPU or its driver"
    # A container under WSL has no /dev/dxg unless it is given one.
    if host.wsl or (not host.simulated and "microsoft" in (host.kernel or "").lower()):
        return _ROCM, "WSL does not show whether there is a GPU"
    return None
