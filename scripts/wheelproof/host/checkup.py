"""The doctor's findings: each fact about this machine, with a verdict and a fix."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import platformdirs

from wheelproof.errors import CannotJudge
from wheelproof.host.fitness import choose_gpu, no_gpu, no_permission
from wheelproof.host.hardware import hardware, known_bad
from wheelproof.host.model import Gpu, Host, gibibytes
from wheelproof.sets.environment import interfering
from wheelproof.sets.pythons import pyenv_pythons

_ROOM_FOR_A_GPU_SET = 10 << 30
_PLATFORMS = {"amd": "rocm", "nvidia": "cuda", "apple": "metal"}


@dataclass(frozen=True)
class Item:
    name: str
    verdict: Literal["ok", "warning", "fail"]
    detail: str
    fix: str | None = None


def checkup(host: Host, env: Mapping[str, str]) -> Iterator[Item]:
    where = [host.distribution, host.kernel, "WSL" * host.wsl, "in a container" * host.container]
    yield Item("System", "ok", ", ".join(filter(None, where)))
    if host.wsl and not host.gpus:
        fix = "Name the set for your GPU yourself (`wheelproof sets --all`), with a recent plugin."
        yield Item("GPU", "warning", "WSL passes one through, and does not say which", fix)
    elif not host.gpus:
        fix = f"{no_gpu(host, 'amd').remedy} The CPU sets need none."
        yield Item("GPU", "warning", "none found", fix)
    for number, gpu in enumerate(host.gpus):
        prefix = f"GPU {number}: " if len(host.gpus) > 1 else ""
        for item in _gpu(host, gpu, env):
            yield Item(prefix + item.name, item.verdict, item.detail, item.fix)
    if len({gpu.target for gpu in host.gpus if gpu.target}) > 1:
        fix = (
            "Sessions pick the set's GPU. For jaxcheck and your programs, set ROCR_VISIBLE_DEVICES."
        )
        yield Item("Several GPUs", "warning", "they differ, and JAX takes the first", fix)
    yield _system_rocm(host)
    yield _variables(env)
    yield _pythons(env)
    yield _disk()


def _gpu(host: Host, gpu: Gpu, env: Mapping[str, str]) -> Iterator[Item]:
    yield Item("GPU", "ok", ", ".join(filter(None, [gpu.target, gpu.name, gpu.driver])))
    try:
        if not gpu.accessible:
            raise no_permission(gpu.vendor)
        choose_gpu(host, _PLATFORMS[gpu.vendor], gpu.target, env)
        yield Item("Access", "ok", "this user may use it")
    except CannotJudge as error:
        yield Item("Access", "fail", error.problem, error.remedy)
    if gpu.vendor == "nvidia" and gpu.driver is None:
        fix = "If it hangs, the GPU has probably faulted: reboot."
        yield Item("Driver", "warning", "nvidia-smi is missing, or did not answer at once", fix)
    if gpu.vendor == "amd":
        yield from _amd(host, gpu)
    elif gpu.memory_total:
        yield Item(
            "Memory", "ok", f"{gibibytes(gpu.memory_free)} of {gibibytes(gpu.memory_total)} free"
        )


def _amd(host: Host, gpu: Gpu) -> Iterator[Item]:
    bad = {rule.fact: rule for rule in known_bad(host, gpu)}
    for name, fact, detail in (
        (
            "Kernel fix",
            "cwsr_size",
            "has cwsr_size" if gpu.cwsr_size else "not needed for this GPU",
        ),
        ("Firmware", "MES firmware", f"MES {gpu.mes_firmware or 'version not shown'}"),
    ):
        rule = bad.get(fact)
        yield Item(name, "fail", rule.problem, rule.fix) if rule else Item(name, "ok", detail)
    detail = f"VRAM {gibibytes(gpu.vram_total)}, GTT {gibibytes(gpu.gtt_total)}"
    detail += f", {gibibytes(gpu.memory_free)} free"
    if gpu.target in hardware().apus and (gpu.vram_total or 0) > (gpu.gtt_total or 0):
        fix = "If memory runs out, choose the smallest carve-out in the BIOS, so that GTT is used."
        yield Item("Memory", "warning", f"{detail}; the carve-out is the limit", fix)
    else:
        yield Item("Memory", "ok", detail)


def _system_rocm(host: Host) -> Item:
    if host.system_rocm is None:
        return Item("System ROCm", "ok", "none; the sets bring their own")
    rules = [r for gpu in host.gpus for r in known_bad(host, gpu) if r.fact == "system ROCm"]
    if rules:
        return Item(
            "System ROCm", "warning", f"{host.system_rocm}: {rules[0].problem}", rules[0].fix
        )
    fix = "The link stage tells when a set takes libraries from it. Keep it out of LD_LIBRARY_PATH."
    return Item("System ROCm", "warning", f"{host.system_rocm} in /opt/rocm", fix)


def _variables(env: Mapping[str, str]) -> Item:
    if names := interfering(env):
        fix = "Sessions ignore them. jaxcheck and your own programs do not: unset any stray ones."
        return Item("Variables", "warning", ", ".join(names), fix)
    return Item("Variables", "ok", "none that interfere")


def _pythons(env: Mapping[str, str]) -> Item:
    """By their file names, because starting each one would take too long."""
    folders = [
        Path(entry) for entry in env.get("PATH", "").split(os.pathsep) if "shims" not in entry
    ]
    managed = Path(env.get("UV_PYTHON_INSTALL_DIR") or Path.home() / ".local/share/uv/python")
    names = [path.name for folder in folders for path in folder.glob("python3.*")]
    names += [*pyenv_pythons(), *(path.name for path in managed.glob("cpython-*"))]
    minors = sorted({int(found[1]) for name in names if (found := re.search(r"3\.(\d+)", name))})
    detail = ", ".join(f"3.{minor}" for minor in minors if minor >= 11) or "none from 3.11 on"
    if 12 in minors:
        return Item("Pythons", "ok", detail)
    fix = "Most sets name 3.12. uv downloads it if it can reach GitHub; or pass --python."
    return Item("Pythons", "warning", detail, fix)


def _disk() -> Item:
    cache = platformdirs.user_cache_path("wheelproof")
    free = shutil.disk_usage(next(path for path in (cache, *cache.parents) if path.exists())).free
    if free >= _ROOM_FOR_A_GPU_SET:
        return Item("Disk", "ok", f"{gibibytes(free)} free")
    fix = f"A GPU set can take {gibibytes(_ROOM_FOR_A_GPU_SET)}. `uv cache prune` may free some."
    return Item("Disk", "warning", f"{gibibytes(free)} free", fix)
