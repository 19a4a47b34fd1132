"""List the GPUs, without ROCm, CUDA or root."""

import re
import shutil
from typing import NamedTuple

from wheelproof import guard
from wheelproof.host.devices import amd_nodes, has_cuda_under_wsl, has_nvidia_nodes, kernel_target
from wheelproof.host.hardware import hardware
from wheelproof.host.model import Gpu
from wheelproof.host.sysfs import may_open, read, read_number, system_path

_PCI_VENDORS = {"amd": 0x1002, "nvidia": 0x10DE}
_PCI_GPU_CLASSES = (0x03, 0x12)  # Displays, and accelerators such as an Instinct.


class Identity(NamedTuple):
    """What tells one GPU from the machine's others."""

    name: str
    """The same in every job and container on the machine."""
    uuid: str
    """How a variable can select it, besides by its index; empty if it cannot."""
    model: str = ""


def vendors_on_the_bus() -> list[str]:
    """Return the vendors that have a GPU in this machine, even one whose driver is not loaded."""
    vendor_ids = set()
    for device in system_path("sys/bus/pci/devices").glob("*"):
        if (read_number(device / "class") or 0) >> 16 in _PCI_GPU_CLASSES:
            vendor_ids.add(read_number(device / "vendor"))
    return [vendor for vendor, number in _PCI_VENDORS.items() if number in vendor_ids]


def amd_gpus() -> list[Gpu]:
    """Return AMD's GPUs, in the order in which the ROCm runtime numbers them."""
    return [_amd_gpu(properties) for properties in amd_nodes()]


def amd_identities() -> list[Identity]:
    """Return the GPUs that the ROCm runtime can open, in its order."""
    identities = []
    for properties in amd_nodes():
        render = f"renderD{properties.get('drm_render_minor')}"
        if may_open(f"dev/dri/{render}"):
            uuid = f"GPU-{properties['unique_id']:016x}" if properties.get("unique_id") else ""
            identities.append(Identity(render, uuid))
    return identities


def _amd_gpu(properties: dict[str, int]) -> Gpu:
    target = _amd_target(properties)
    render = f"renderD{properties.get('drm_render_minor')}"
    device = system_path(f"sys/class/drm/{render}/device")
    vram = read_number(device / "mem_info_vram_total")
    if vram is None:
        vram = properties.get("local_mem_size") or None  # Only old kernels fill this in.
    gtt = read_number(device / "mem_info_gtt_total")
    if target in hardware().apus and (gtt or 0) > (vram or 0):
        total, used = gtt, read_number(device / "mem_info_gtt_used")
    else:
        total, used = vram, read_number(device / "mem_info_vram_used")
    firmware = read_number(device / "fw_version/mes_fw_version")
    return Gpu(
        vendor="amd",
        name=read(device / "product_name") or _amd_name(target, properties),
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


def _amd_target(properties: dict[str, int]) -> str | None:
    if stated := kernel_target(properties):
        return stated
    for target, ids in hardware().device_ids.items():
        if properties.get("device_id") in ids:
            return target
    return None


def _amd_name(target: str | None, properties: dict[str, int]) -> str:
    """Name a GPU that has no product name. Without a target, its id is all that tells its kind."""
    if target:
        return hardware().names.get(target, "AMD GPU")
    if device_id := properties.get("device_id"):
        return f"AMD GPU 1002:{device_id:04x}"
    return "AMD GPU"


def nvidia_gpus(timeout: float) -> list[Gpu]:
    """nvidia-smi gets only `timeout` seconds, as it hangs after a fault."""
    under_wsl = has_cuda_under_wsl()
    if not (has_nvidia_nodes() or under_wsl):
        return []
    accessible = under_wsl or may_open("dev/nvidiactl")
    answer = _ask_nvidia_smi("name,driver_version,memory.total,memory.free", timeout)
    gpus = []
    for name, driver, total, free in re.findall(r"^(.+), ([\d.]+), (.+), (.+)$", answer, re.M):
        gpu = Gpu(
            vendor="nvidia",
            name=name,
            driver=driver,
            accessible=accessible,
            memory_total=int(total) << 20 if total.isdigit() else None,
            memory_free=int(free) << 20 if free.isdigit() else None,
        )
        gpus.append(gpu)
    if gpus:
        return gpus
    names = []
    for card in sorted(system_path("proc/driver/nvidia/gpus").glob("*/information")):
        names += re.findall(r"^Model:\s*(.+)$", read(card) or "", re.MULTILINE)
    return [
        Gpu(vendor="nvidia", name=name, accessible=accessible) for name in names or ["NVIDIA GPU"]
    ]


def nvidia_identities() -> list[Identity]:
    lines = re.findall(r"^(GPU-[\w-]+), (.+)$", _ask_nvidia_smi("uuid,name", timeout=10), re.M)
    return [Identity(uuid, uuid, model) for uuid, model in lines]


def _ask_nvidia_smi(fields: str, timeout: float) -> str:
    tool = shutil.which("nvidia-smi")
    if tool is None:
        return ""
    return guard.ask([tool, f"--query-gpu={fields}", "--format=csv,noheader,nounits"], timeout)
