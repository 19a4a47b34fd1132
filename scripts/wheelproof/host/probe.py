"""Gather the facts about this machine."""

import hmac
import os
import platform
import re
import uuid

import platformdirs
import psutil

from wheelproof import guard
from wheelproof.files import write_atomically
from wheelproof.host.gpus import amd_gpus, nvidia_gpus
from wheelproof.host.model import Gpu, Host
from wheelproof.host.sysfs import read, simulated, system_path


def probe_host(patience: float = 2.0) -> Host:
    """`patience` is how many seconds a vendor's tool gets to answer."""
    cpu = _first(r"^model name\s*: (.+)", "proc/cpuinfo")
    gpus = amd_gpus() + nvidia_gpus(patience)
    distribution = _first(r'^PRETTY_NAME="?([^"\n]+)', "etc/os-release")
    if platform.system() == "Darwin":
        cpu = guard.ask(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], patience).strip()
        gpus = [Gpu(vendor="apple", name=cpu or "Apple GPU")] * (platform.machine() == "arm64")
        distribution = f"macOS {platform.mac_ver()[0]}"
    return Host(
        system=platform.system(),
        distribution=distribution,
        kernel=platform.release(),
        architecture=platform.machine(),
        cpu=cpu,
        cores=os.cpu_count(),
        memory=psutil.virtual_memory().total,
        wsl=system_path("dev/dxg").exists(),
        container=any(system_path(mark).exists() for mark in (".dockerenv", "run/.containerenv")),
        system_rocm=_system_rocm(),
        parameters=_kernel_parameters(),
        gpus=gpus,
        simulated=simulated(),
    )


def _first(pattern: str, path: str) -> str | None:
    match = re.search(pattern, read(system_path(path)) or "", re.MULTILINE)
    return match[1] if match else None


def _system_rocm() -> str | None:
    if not system_path("opt/rocm").is_dir():
        return None
    return read(system_path("opt/rocm/.info/version")) or "unknown version"


def _kernel_parameters() -> dict[str, str]:
    """Only the GPU's words of the command line: the rest names disks and hosts."""
    words = (word.partition("=") for word in (read(system_path("proc/cmdline")) or "").split())
    found = {key: value for key, _, value in words if re.match(r"amdgpu\.|ttm\.|.*iommu", key)}
    for module, name in (("amdgpu", "cwsr_enable"), ("ttm", "pages_limit")):
        if value := read(system_path(f"sys/module/{module}/parameters/{name}")):
            found[f"{module}.{name}"] = value
    return found


def machine_id() -> str:
    """The same for each run on this machine, and useless for recognising it anywhere else."""
    own = platformdirs.user_state_path("wheelproof") / "machine-id"
    secret = read(system_path("etc/machine-id")) or read(own)
    if not secret:
        secret = uuid.uuid4().hex
        write_atomically(own, secret)
    return hmac.new(secret.encode(), b"wheelproof", "sha256").hexdigest()[:12]
