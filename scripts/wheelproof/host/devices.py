"""Which GPUs the kernel shows. The noxfile imports this, so it uses the standard library alone."""

import platform
import re

from wheelproof.host.sysfs import read, system_path


def amd_nodes() -> list[dict[str, int]]:
    nodes = system_path("sys/class/kfd/kfd/topology/nodes").glob("[0-9]*")
    gpus = []
    for node in sorted(nodes, key=lambda path: (len(path.name), path.name)):
        lines = re.findall(r"^(\w+) (\d+)\s*$", read(node / "properties") or "", re.MULTILINE)
        properties = {key: int(value) for key, value in lines}
        if properties.get("simd_count", 0) > 0:  # The CPU is a node too.
            gpus.append(properties)
    return gpus


def kernel_target(properties: dict[str, int]) -> str | None:
    """Return an AMD node's target, or None if the kernel is too old to give it."""
    number = properties.get("gfx_target_version")
    return f"gfx{number // 10000}{number // 100 % 100:x}{number % 100:x}" if number else None


def has_nvidia_nodes() -> bool:
    return any(system_path("dev").glob("nvidia[0-9]*"))


def has_cuda_under_wsl() -> bool:
    return system_path("usr/lib/wsl/lib/libcuda.so.1").exists()


def visible_targets() -> list[str]:
    """Return what the sets for this machine's GPUs are listed under, starting no program."""
    targets = [kernel_target(node) or "rocm" for node in amd_nodes()]
    if has_nvidia_nodes() or has_cuda_under_wsl():
        targets.append("cuda")
    if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        targets.append("apple")
    return targets
