"""Gather the facts about this machine."""

import hmac
import os
import platform
import re
import uuid

import psutil

from wheelproof import guard
from wheelproof.files import write_atomically
from wheelproof.host.gpus import amd_gpus, nvidia_gpus
from wheelproof.host.model import Gpu, Host
from wheelproof.host.sysfs import read, search, system_path
from wheelproof.host.system_rocm import with_installed_rocm
from wheelproof.workspace import state_path


def probe_host(timeout: float = 2.0) -> Host:
    cpu = search("proc/cpuinfo", r"^model name\s*: (.+)")
    gpus = amd_gpus() + nvidia_gpus(timeout)
    distribution = search("etc/os-release", r'^PRETTY_NAME="?([^"\n]+)')
    if platform.system() == "Darwin":
        cpu = guard.ask(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], timeout).strip()
        if platform.machine() == "arm64":
            gpus = [Gpu(vendor="apple", name=cpu or "Apple GPU")]
        distribution = f"macOS {platform.mac_ver()[0]}"
    host = Host(
        system=platform.system(),
        distribution=distribution,
        kernel=platform.release(),
        architecture=platform.machine(),
        cpu=cpu,
        cores=os.cpu_count(),
        memory=psutil.virtual_memory().total,
        wsl=system_path("dev/dxg").exists(),
        container=any(system_path(mark).exists() for mark in (".dockerenv", "run/.containerenv")),
        parameters=_kernel_parameters(),
        gpus=gpus,
        simulated=bool(os.environ.get("WHEELPROOF_SYSROOT")),
    )
    return with_installed_rocm(host)


def _kernel_parameters() -> dict[str, str]:
    """Return the GPU's settings. The rest of the kernel's command line names disks and hosts."""
    parameters = {}
    for word in (read(system_path("proc/cmdline")) or "").split():
        key, _, value = word.partition("=")
        if re.match(r"amdgpu\.|ttm\.|.*iommu", key):
            parameters[key] = value
    for module, name in (("amdgpu", "cwsr_enable"), ("ttm", "pages_limit")):
        if setting := read(system_path(f"sys/module/{module}/parameters/{name}")):
            parameters[f"{module}.{name}"] = setting
    return parameters


def machine_id() -> str:
    """Return an id that is the same for each run here, and useless for recognising the machine."""
    secret = read(system_path("etc/machine-id"))
    if not secret:
        path = state_path() / "machine-id"
        secret = read(path)
        if not secret:
            secret = uuid.uuid4().hex
            write_atomically(path, secret)
    return hmac.new(secret.encode(), b"wheelproof", "sha256").hexdigest()[:12]


def boot_id() -> str:
    """Return a text that changes whenever the machine starts. macOS has only the time of that."""
    return read(system_path("proc/sys/kernel/random/boot_id")) or f"{psutil.boot_time():.0f}"
