"""The doctor's findings: each fact about this machine, with a verdict and a fix."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import msgspec

from wheelproof.errors import CannotJudge
from wheelproof.host.coverage import needed_override, targets_to_compute_on, why_no_set
from wheelproof.host.gpu_choice import choose_gpu, no_gpu_error, no_permission_error, own_target
from wheelproof.host.hardware import SYSTEM_ROCM, KnownBad, hardware, known_bad
from wheelproof.host.model import Gpu, Host, gibibytes
from wheelproof.host.obstacles import (
    held_gpu_memory,
    is_full,
    missing_system_libraries,
    noexec_folder,
)
from wheelproof.host.system_rocm import first_shortfall
from wheelproof.platforms import OVERRIDE, platform_for_vendor, target_under
from wheelproof.sets.environment import interfering, without_interference
from wheelproof.sets.model import WheelSet
from wheelproof.sets.pythons import installed_minor_versions
from wheelproof.sets.vendors import vendors
from wheelproof.workspace import cache_path

_ROOM_FOR_A_GPU_SET = 10 << 30


@dataclass(frozen=True)
class Item:
    name: str
    verdict: Literal["ok", "warning", "fail"]
    detail: str
    fix: str | None = None


def checkup(host: Host, env: Mapping[str, str], sets: Sequence[WheelSet]) -> Iterator[Item]:
    yield _system(host)
    yield from _gpus(host, env)
    for target in targets_to_compute_on(host):
        if error := why_no_set(host, target, sets):
            name = f"Sets for {target}" if target else "Sets"
            yield Item(name, "warning", error.problem, error.remedy)
    yield _system_rocm(host, env)
    if host.system == "Linux":
        yield _libraries(host, env)
    yield _variables(host, env, sets)
    yield _pythons()
    yield _disk()


def _system(host: Host) -> Item:
    words = [host.distribution, host.kernel]
    if host.wsl:
        words.append("WSL")
    if host.container:
        words.append("in a container")
    return Item("System", "ok", ", ".join(filter(None, words)))


def _gpus(host: Host, env: Mapping[str, str]) -> Iterator[Item]:
    if host.wsl and not host.gpus:
        fix = "Name the set for your GPU yourself (`wheelproof sets --all`), with a recent plugin."
        yield Item("GPU", "warning", "WSL passes one through, and does not say which", fix)
    elif not host.gpus:
        fix = (
            f"{no_gpu_error(host, platform_for_vendor('amd')).remedy} The CPU sets need none, "
            "and `wheelproof run SET --emulate` tests a Radeon's set without one."
        )
        yield Item("GPU", "warning", "none found", fix)
    # GPUs that differ only in their free memory are reported once, unless some are full.
    groups: dict[tuple[Gpu, bool], list[int]] = defaultdict(list)
    for number, gpu in enumerate(host.gpus):
        groups[msgspec.structs.replace(gpu, memory_free=None), is_full(gpu)].append(number)
    for numbers in groups.values():
        prefix = f"{_title(numbers)}: " if len(host.gpus) > 1 else ""
        for item in _group(host, [host.gpus[number] for number in numbers], env):
            yield replace(item, name=prefix + item.name)
    if len({gpu.target for gpu in host.gpus if gpu.target}) > 1:
        fix = "Sessions pick the right one. For jaxcheck and your code, set ROCR_VISIBLE_DEVICES."
        yield Item("Several GPUs", "warning", "they differ, and JAX takes the first", fix)


def _title(numbers: list[int]) -> str:
    firsts = [number for number in numbers if number - 1 not in numbers]
    lasts = [number for number in numbers if number + 1 not in numbers]
    spans = [str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True)]
    return f"{'GPU' if len(numbers) == 1 else 'GPUs'} {', '.join(spans)}"


def _group(host: Host, group: list[Gpu], env: Mapping[str, str]) -> Iterator[Item]:
    gpu = group[0]
    yield Item("GPU", "ok", ", ".join(filter(None, [gpu.target, gpu.name, gpu.driver])))
    yield _access(host, group, env)
    if gpu.vendor == "nvidia" and gpu.driver is None:
        fix = "If it hangs, the GPU has probably faulted: reboot."
        yield Item("Driver", "warning", "nvidia-smi is missing, or did not answer at once", fix)
    if gpu.vendor == "amd":
        yield from _amd_driver(host, gpu)
        yield _amd_memory(group)
    elif gpu.memory_total:
        free = _free_memory(group) or "unknown"
        yield Item("Memory", "ok", f"{free} of {gibibytes(gpu.memory_total)} free")


def _access(host: Host, group: list[Gpu], env: Mapping[str, str]) -> Item:
    """A full GPU fails only if a run would take it."""
    gpu = group[0]
    platform = platform_for_vendor(gpu.vendor)
    try:
        if not gpu.accessible:
            raise no_permission_error(platform)
        chosen = choose_gpu(host, platform, gpu.target, env).gpu
    except CannotJudge as error:
        return Item("Access", "fail", error.problem, error.remedy)
    held = held_gpu_memory(gpu)
    if held is None or not is_full(gpu):
        return Item("Access", "ok", "this user may use it")
    return Item("Access", "fail" if chosen in group else "warning", held.problem, held.remedy)


def _free_memory(group: list[Gpu]) -> str | None:
    sizes = [gpu.memory_free for gpu in group if gpu.memory_free is not None]
    if not sizes:
        return None
    least, most = gibibytes(min(sizes)), gibibytes(max(sizes))
    return least if least == most else f"{least} to {most}"


def _known_bad_rule(host: Host, gpu: Gpu, fact: str) -> KnownBad | None:
    return next((rule for rule in known_bad(host, gpu) if rule.fact == fact), None)


def _amd_driver(host: Host, gpu: Gpu) -> Iterator[Item]:
    if rule := _known_bad_rule(host, gpu, "cwsr_size"):
        yield Item("Kernel fix", "fail", rule.problem, rule.fix)
    else:
        detail = "has cwsr_size" if gpu.cwsr_size else "not needed for this GPU"
        yield Item("Kernel fix", "ok", detail)
    if rule := _known_bad_rule(host, gpu, "MES firmware"):
        yield Item("Firmware", "fail", rule.problem, rule.fix)
    else:
        yield Item("Firmware", "ok", f"MES {gpu.mes_firmware or 'version not shown'}")


def _amd_memory(group: list[Gpu]) -> Item:
    gpu = group[0]
    pools = {"VRAM": gpu.vram_total, "GTT": gpu.gtt_total}
    words = [f"{pool} {gibibytes(size)}" for pool, size in pools.items() if size is not None]
    if free := _free_memory(group):
        words.append(f"{free} free")
    detail = ", ".join(words) or "not shown by the driver"
    if gpu.target in hardware().apus and gpu.gtt_total and (gpu.vram_total or 0) > gpu.gtt_total:
        fix = "If memory runs out, choose the smallest carve-out in the BIOS, so that GTT is used."
        return Item("Memory", "warning", f"{detail}; the carve-out is the limit", fix)
    return Item("Memory", "ok", detail)


def _system_rocm(host: Host, env: Mapping[str, str]) -> Item:
    """What is wrong with it is only a warning, since a set can bring its own."""
    name, version = "System ROCm", host.system_rocm
    if version is None:
        return Item(name, "ok", "none; most sets bring their own")
    for gpu in host.gpus:
        if rule := _known_bad_rule(host, gpu, SYSTEM_ROCM):
            return Item(name, "warning", f"{version}: {rule.problem}", rule.fix)
    amd = {gpu.target for gpu in host.gpus if gpu.vendor == "amd"}
    targets = [target_under(env, t) for t in targets_to_compute_on(host) if t in amd]
    if short := first_shortfall(host, targets):
        fix = f"{short.cure} That is only for sets that need it: see `wheelproof recommend`."
        return Item(name, "warning", f"{version} {short.lack}", fix)
    fix = "The link stage tells when a set takes libraries from it. Keep it out of LD_LIBRARY_PATH."
    return Item(name, "warning", f"{version} in /opt/rocm", fix)


def _libraries(host: Host, env: Mapping[str, str]) -> Item:
    needed = [library for library in vendors().system_libraries if library.needed_by]
    missing = missing_system_libraries(needed, without_interference(env))
    if not missing:
        return Item("Libraries", "ok", ", ".join(library.name for library in needed))
    if any(gpu.vendor == "amd" for gpu in host.gpus):
        return Item("Libraries", "fail", missing[0].problem, missing[0].remedy)
    return Item("Libraries", "warning", missing[0].problem, missing[0].remedy)


def _variables(host: Host, env: Mapping[str, str], sets: Sequence[WheelSet]) -> Item:
    names = interfering(env)
    detail = "none that interfere"
    target = own_target(host)
    if OVERRIDE in names and env[OVERRIDE] == needed_override(target, sets):
        names.remove(OVERRIDE)
        detail = f"{OVERRIDE}={env[OVERRIDE]}, which JAX needs on {target}"
    if names:
        fix = "Sessions ignore them. jaxcheck and your own programs do not: unset any stray ones."
        return Item("Variables", "warning", ", ".join(names), fix)
    return Item("Variables", "ok", detail)


def _pythons() -> Item:
    versions = [f"3.{minor}" for minor in sorted(installed_minor_versions()) if minor >= 11]
    detail = ", ".join(versions) or "none from 3.11 on"
    if "3.12" in versions:
        return Item("Pythons", "ok", detail)
    fix = "Most sets name 3.12. uv downloads it if it can reach GitHub; or pass --python."
    return Item("Pythons", "warning", detail, fix)


def _disk() -> Item:
    """Check the place where sessions build their venvs, which may not exist yet."""
    try:
        folder = cache_path() / "runs"
    except CannotJudge as error:
        return Item("Disk", "fail", error.problem, error.remedy)
    while not folder.exists():
        folder = folder.parent
    if noexec := noexec_folder(folder):
        return Item("Disk", "fail", noexec.problem, noexec.remedy)
    free = shutil.disk_usage(folder).free
    if free >= _ROOM_FOR_A_GPU_SET:
        return Item("Disk", "ok", f"{gibibytes(free)} free")
    fix = f"A GPU set can take {gibibytes(_ROOM_FOR_A_GPU_SET)}. `uv cache prune` may free some."
    return Item("Disk", "warning", f"{gibibytes(free)} free", fix)
