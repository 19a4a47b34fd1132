"""List the GPUs, without ROCm, CUDA or root."""

import re
import shutil

from wheelproof import guard
from wheelproof.host.hardware import hardware
from wheelproof.host.model import Gpu
from wheelproof.host.sysfs import may_open, read, read_number, system_path


def amd_gpus() -> list[Gpu]:
    """In the order in which the ROCm runtime numbers them."""
    nodes = system_path("sys/class/kfd/kfd/topology/nodes").glob("[0-9]*")
    gpus = []
    for node in sorted(nodes, key=lambda path: (len(path.name), path.name)):
        lines = re.findall(r"^(\w+) (\d+)\s*$", read(node / "properties") or "", re.MULTILINE)
        properties = {key: int(value) for key, value in lines}
        if properties.get("simd_count", 0) > 0:
            gpus.append(_amd_gpu(properties))
    return gpus


def _amd_gpu(properties: dict[str, int]) -> Gpu:
    number = properties.get("gfx_target_version", 0)
    target = f"gfx{number // 10000}{number // 100 % 100:x}{number % 100:x}"
    render = f"renderD{properties.get('drm_render_minor')}"
    device = system_path(f"sys/class/drm/{render}/device")
    vram, gtt = (read_number(device / f"mem_info_{pool}_total") for pool in ("vram", "gtt"))
    uses_gtt = target in hardware().apus and (gtt or 0) > (vram or 0)
    total = gtt if uses_gtt else vram
    used = read_number(device / f"mem_info_{'gtt' if uses_gtt else 'vram'}_used")
    firmware = read_number(device / "fw_version/mes_fw_version")
    return Gpu(
        vendor="amd",
        name=read(device / "product_name") or hardware().names.get(target, "AMD GPU"),
        target=target,
        accessible=may_open("dev/kfd") and may_open(f"dev/dri/{render}"),
        memory_total=total,
        memory_free=None if total is None or used is None else total - used,
        vram_total=vram,
        gtt_total=gtt,
        mes_firmware=hex(firmware) if firmware else None,
        cwsr_size="cwsr_size" in properties,
        driver=read(system_path("sys/module/amdgpu/version")),
    )


def nvidia_gpus(patience: float) -> list[Gpu]:
    """Ask nvidia-smi, but only for `patience` seconds: it hangs after a fault."""
    nodes = list(system_path("dev").glob("nvidia[0-9]*"))
    under_wsl = system_path("usr/lib/wsl/lib/libcuda.so.1").exists()
    if not (nodes or under_wsl):
        return []
    accessible = under_wsl or may_open("dev/nvidiactl")
    answer = ""
    if tool := shutil.which("nvidia-smi"):
        query = "--query-gpu=name,driver_version,memory.total,memory.free"
        answer = guard.ask([tool, query, "--format=csv,noheader,nounits"], patience)
    gpus = [
        Gpu(
            vendor="nvidia",
            name=name,
            driver=driver,
            accessible=accessible,
            memory_total=int(total) << 20 if total.isdigit() else None,
            memory_free=int(free) << 20 if free.isdigit() else None,
        )
        for name, driver, total, free in re.findall(r"^(.+), ([\d.]+), (.+), (.+)$", answer, re.M)
    ]
    cards = sorted(system_path("proc/driver/nvidia/gpus").glob("*/information"))
    names = re.findall(r"^Model:\s*(.+)$", "\n".join(read(card) or "" for card in cards), re.M)
    return gpus or [
        Gpu(vendor="nvidia", name=n, accessible=accessible) for n in names or ["NVIDIA GPU"]
    ]
