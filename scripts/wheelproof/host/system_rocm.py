"""The ROCm in /opt/rocm: what it holds, and whether that will do for a set."""

import glob
import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from wheelproof.errors import CannotJudge
from wheelproof.host.model import Host
from wheelproof.host.sysfs import read, system_path
from wheelproof.platforms import target_under
from wheelproof.sets.model import WheelSet
from wheelproof.sets.rocm import RocmNeed, need_of_plugin, release_of, rocm_need
from wheelproof.sets.vendors import vendors
from wheelproof.text import natural

_FIRST_WITH_DEVICE_PACKAGES = (7, 14)
_OLDEST_MAJOR = 7
"""The first ROCm that the sets' plugins are for."""


class Shortfall(NamedTuple):
    """Why the installed ROCm will not do, as words that follow its version; and the cure."""

    lack: str
    cure: str


def with_installed_rocm(host: Host) -> Host:
    root = system_path("opt/rocm")
    if not root.is_dir():
        return host
    # From 7.14, releases stand side by side in core-X.Y, and `lib` and `core` link to one.
    releases = sorted(_list_names([root], "core-*"), key=natural, reverse=True)
    homes = [root / "core", root, *(root / name for name in releases)]
    if (linked := (root / "lib").resolve().parent) != root.resolve():
        homes.insert(0, linked)
    home = next((folder for folder in homes if read(folder / ".info/version")), root)
    folders = [root / "lib", home / "lib"]
    return replace(
        host,
        system_rocm=read(home / ".info/version") or "unknown version",
        rocm_lacks=_missing_libraries(folders),
        rocm_targets=_targets_with_kernels(folders),
        rocm_others=[name for name in releases if (root / name).resolve() != home.resolve()],
    )


def _list_names(folders: list[Path], *patterns: str) -> set[str]:
    """Unlike `Path.glob`, this takes a folder that may not be read for an empty one."""
    paths = []
    for folder, pattern in itertools.product(folders, patterns):
        paths += glob.glob(pattern, root_dir=folder)  # noqa: PTH207
    return {Path(path).name for path in paths}


def _missing_libraries(folders: list[Path]) -> list[str]:
    """Without HIP's own library, these are not the folders that hold ROCm, and say nothing."""
    files = _list_names(folders, "lib*", "rocm_sysdeps/lib/lib*")
    if not any(name.startswith("libamdhip64.so") for name in files):
        return []
    return [name for rule in vendors().system_rocm for name in rule.libraries if name not in files]


def _targets_with_kernels(folders: list[Path]) -> list[str]:
    """rocBLAS names its files, or a folder of them, by target. A generic one serves several."""
    names = " ".join(_list_names(folders, "rocblas/library/*", "hipblaslt/library/*"))
    return [] if "generic" in names else sorted(set(re.findall(r"gfx[0-9a-f]{3,4}", names)))


def system_rocm_problem(host: Host, wheel_set: WheelSet) -> CannotJudge | None:
    if not wheel_set.system_rocm:
        return None
    instead = "Or test a set that brings its own ROCm: `wheelproof sets` lists them."
    if host.system_rocm is None:
        problem = f"{wheel_set.name} uses the system's ROCm, and there is none in /opt/rocm"
        return CannotJudge(problem, f"Install {rocm_need(wheel_set)}. {instead}")
    if shortfall := shortfall_for(host, wheel_set):
        problem = f"{wheel_set.name} cannot use the ROCm {host.system_rocm} in /opt/rocm"
        return CannotJudge(f"{problem}, which {shortfall.lack}", f"{shortfall.cure} {instead}")
    return None


def shortfall_for(host: Host, wheel_set: WheelSet) -> Shortfall | None:
    """Say why the installed ROCm will not do for a set that uses it. None if there is no ROCm."""
    if not (wheel_set.system_rocm and host.system_rocm) or _loads_another_rocm(host, wheel_set):
        return None
    shortfall = _unmet_need(host, rocm_need(wheel_set))
    if shortfall is None and any(gpu.target == wheel_set.target for gpu in host.gpus):
        return _missing_kernels(host, target_under(wheel_set.env, wheel_set.target))
    return shortfall


def first_shortfall(host: Host, targets: Iterable[str | None]) -> Shortfall | None:
    shortfalls = [_missing_kernels(host, target) for target in targets]
    if installed := release_of(host.system_rocm or ""):
        major = str(max(installed[0], _OLDEST_MAJOR))
        for rule in vendors().system_rocm:
            shortfalls.append(_unmet_need(host, need_of_plugin(major, rule.since)))
    return next(filter(None, shortfalls), None)


def _unmet_need(host: Host, need: RocmNeed) -> Shortfall | None:
    installed = release_of(host.system_rocm or "")
    if installed and need.major and str(installed[0]) != need.major:
        return Shortfall(f"is not a ROCm {need.major}", f"Install {need}.")
    if installed and need.minimum and installed < release_of(need.minimum):
        lack = f"is older than {need.minimum}: {need.because}"
        return Shortfall(lack, f"Upgrade to ROCm {need.minimum}.")
    if missing := [name for name in need.libraries if name in host.rocm_lacks]:
        cure = "Install the whole of ROCm, with its libraries, and not only its runtime."
        return Shortfall(f"lacks {', '.join(missing)}", cure)
    return None


def _missing_kernels(host: Host, target: str | None) -> Shortfall | None:
    """Without its device packages ROCm opens the GPU, and then fails in each of its libraries."""
    if not (target and host.rocm_targets) or target in host.rocm_targets:
        return None
    lack = f"has kernels for {', '.join(host.rocm_targets)}, and none for {target}"
    installed = release_of(host.system_rocm or "")
    if installed < _FIRST_WITH_DEVICE_PACKAGES:
        return Shortfall(lack, f"Install a ROCm that is built for {target}.")
    suffix = f"{'.'.join(map(str, installed[:2]))}-{target}"
    cure = (
        f"Install the package amdrocm-core{suffix}, which draws in amdrocm-blas{suffix} and the "
        "other device packages."
    )
    return Shortfall(lack, cure)


def _loads_another_rocm(host: Host, wheel_set: WheelSet) -> bool:
    """Say whether its LD_LIBRARY_PATH leads to a ROCm of which `host` tells nothing."""
    for folder in wheel_set.env.get("LD_LIBRARY_PATH", "").split(":"):
        if within := re.match(r"/opt/rocm/([^/]+)", folder):
            if within[1] in host.rocm_others:
                return True
        elif "rocm" in folder.lower():
            return True
    return False
