"""Choose the smallest change that mends a venv. Each rule is one function."""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from wheelproof.diagnosis import CauseId
from wheelproof.investigating.repairing.case import Case, is_about_the_wheels, is_for_another_vendor
from wheelproof.investigating.repairing.damage import changed_files
from wheelproof.investigating.repairing.nearest import Nearest
from wheelproof.platforms import PLATFORMS
from wheelproof.sets.environment import has_old_plugin
from wheelproof.sets.installing.commands import left_out, pip, switch_venv
from wheelproof.sets.installing.origins import reinstall
from wheelproof.sets.model import WheelSet
from wheelproof.sets.vendors import family_of, is_placeholder
from wheelproof.sets.venv import Venv

_PLUGIN = re.compile(r"(jax-([a-z]+)(\d*))-(?:plugin|pjrt)")
_NEEDS_LIBRARY_PATHS = (CauseId.MISSING_LIBRARY, CauseId.LINKER_MISSING, CauseId.BITCODE_MISSING)


@dataclass(frozen=True)
class Repair:
    reason: str
    commands: list[str] = field(default_factory=list)
    """To be run in order, each only if the one before it succeeds."""
    nearest: Nearest | None = None
    """The set to show the venv's differences from."""
    needs_rocm_run: bool = False
    """Nothing is to be installed: programs only have to be started through rocm-run."""
    new_venv: Path | None = None
    """Where the commands build another venv, if this one cannot be mended."""

    def as_json(self) -> dict[str, Any]:
        return {
            "reason": self.reason,
            "commands": self.commands,
            "nearest": self.nearest and self.nearest.wheel_set.name,
            "differences": self.nearest.differences if self.nearest else [],
        }


def repair_for(case: Case) -> Repair | None:
    rules = (
        _other_vendors_plugin,
        _second_plugin,
        _overwritten_runtime,
        _damaged_packages,
        _unmet_requirements,
        _started_without_rocm_run,
        _unfit_system_rocm,
        _other_wheels,
    )
    for rule in rules:
        if repair := rule(case):
            return repair
    return None


def _other_vendors_plugin(case: Case) -> Repair | None:
    if not (PLATFORMS[case.platform].vendor and is_for_another_vendor(case.venv, case.host)):
        return None
    gpu = case.host.gpus[0]
    reason = (
        f"This venv's plugin is for {case.venv.plugin_platforms()[0].vendor}'s GPUs, and this "
        f"machine has {gpu.target or gpu.name}."
    )
    if case.nearest is None:
        return Repair(f"{reason} No set is known for that: `wheelproof doctor` says more.")
    return move_to(case.nearest, case.venv, reason)


def _second_plugin(case: Case) -> Repair | None:
    plugins: dict[str, list[str]] = {}
    for name in case.venv.packages:
        if match := _PLUGIN.fullmatch(name):
            plugins.setdefault(match[1], []).append(name)
    if len(plugins) < 2 or not case.gpu_wheels_have_failed:
        return None
    fitness = {plugin: _fitness(names, case) for plugin, names in plugins.items()}
    kept, second = sorted(plugins, key=fitness.__getitem__, reverse=True)[:2]
    if fitness[kept] == fitness[second]:
        return None
    others = [name for plugin, names in plugins.items() if plugin != kept for name in names]
    reason = f"Keep only {kept}, the plugin that best fits this machine and this jaxlib."
    return Repair(reason, [pip(case.venv, "uninstall", *others)])


def _fitness(names: list[str], case: Case) -> tuple[bool, ...]:
    """A sort key for the plugin with these packages: the greater, the better."""
    match = _PLUGIN.fullmatch(names[0])
    assert match
    platform, major = match[2], match[3].replace("60", "6")  # jax-rocm60 is for ROCm 6.
    packages = case.venv.packages
    if platform == "rocm":
        runtime = packages.get("rocm-sdk-core") or case.host.system_rocm
    else:
        name = "nvidia-cuda-runtime"
        runtime = packages.get(f"{name}-cu{major}") or packages.get(name)
    release = packages[names[0]].partition("+")[0].partition(".post")[0]
    return (
        platform == case.platform,
        (runtime or "").partition(".")[0] == major,
        release == packages.get("jaxlib") and len(names) == 2,
        case.nearest is not None and names[0] in case.nearest.wheel_set.pins,
    )


def _overwritten_runtime(case: Case) -> Repair | None:
    """ONNX Runtime's builds have different names and the same files, so the last one wins."""
    if "onnxruntime" not in case.venv.packages or not case.gpu_wheels_have_failed:
        return None
    for file in changed_files(case.venv):
        name = file.package
        if name.startswith("onnxruntime-") and file.is_library and file.size is not None:
            if not (again := reinstall(name, case.venv, case.sets)):
                return None
            reason = f"The plain onnxruntime has overwritten {name}. Remove it, and put that back."
            return Repair(reason, [pip(case.venv, "uninstall", "onnxruntime"), again])
    return None


def _damaged_packages(case: Case) -> Repair | None:
    if not case.damaged:
        return None
    commands, pins, unknown = [], [], []
    for name in sorted({file.package for file in case.damaged}):
        pins.append(f"{name} {case.venv.packages[name]}")
        if command := reinstall(name, case.venv, case.sets):
            commands.append(command)
        else:
            unknown.append(name)
    reason = f"Reinstall {', '.join(pins)}, to put back the damaged files."
    if unknown:
        reason += (
            f" Take {', '.join(unknown)} from where you first got it, with --force-reinstall "
            "--no-deps: it is not PyPI's, and wheelproof does not know where it is."
        )
    return Repair(reason, commands)


def _unmet_requirements(case: Case) -> Repair | None:
    needed: dict[str, SpecifierSet] = {}
    for unmet in case.unmet:
        needed[unmet.name] = needed.get(unmet.name, SpecifierSet()) & unmet.specifier
    # JAX's own packages move only together, and PyPI has placeholders for ROCm's.
    of_jax = family_of("jax")
    if not needed or any(re.fullmatch(of_jax, name) or is_placeholder(name) for name in needed):
        return None
    wanted = [f"{name}{specifier}" for name, specifier in sorted(needed.items())]
    reason = "Install the versions that its packages need."
    return Repair(reason, [pip(case.venv, "install", *wanted)])


def _started_without_rocm_run(case: Case) -> Repair | None:
    if case.failure is None:
        return None
    packages = case.venv.packages
    has_paths = "_rocm_sdk_core" in case.env.get("LD_LIBRARY_PATH", "")
    needs_paths = has_old_plugin(packages) and "rocm-sdk-core" in packages and not has_paths
    if needs_paths and case.failure.cause in _NEEDS_LIBRARY_PATHS:
        need = "This plugin cannot find ROCm's wheels by itself."
    elif case.failure.cause in (CauseId.BRAX_NEEDS_OLD_JAX, CauseId.WARP_UNUSABLE):
        need = "Brax and Playground need a little help with these wheels."
        if case.venv.defaults is not None:
            return None  # They have that already.
    else:
        return None
    return Repair(f"{need} Start your programs through rocm-run.", needs_rocm_run=True)


def _unfit_system_rocm(case: Case) -> Repair | None:
    """This holds even if a flag seemed to cure the failure: on 7.2.0 one only delays the crash."""
    if case.unfit_rocm is None or not case.gpu_wheels_have_failed:
        return None
    lack, cure = case.unfit_rocm
    reason = f"This venv uses the ROCm {case.host.system_rocm} in /opt/rocm, which {lack}. {cure}"
    if case.nearest and case.nearest.differences:
        return move_to(case.nearest, case.venv, f"{reason} Or, to keep this ROCm:")
    return Repair(reason)


def _other_wheels(case: Case) -> Repair | None:
    failure, nearest = case.failure, case.nearest
    if failure is None or nearest is None or not nearest.differences or failure.cures:
        return None
    return move_to(nearest, case.venv, "") if is_about_the_wheels(failure) else None


def move_to(nearest: Nearest, venv: Venv, reason: str) -> Repair:
    wheel_set = nearest.wheel_set
    flags = [line for cure in nearest.workarounds for line in cure.recipe.splitlines()]
    if why_not := _why_not_in_place(wheel_set, venv):
        folder, number = Path("jax-env"), 1
        while folder.exists():
            number += 1
            folder = Path(f"jax-env-{number}")
        command = shlex.join(["wheelproof", "install", wheel_set.name, "--venv", str(folder)])
        reason += f" Build {wheel_set.name} as a new venv, since {why_not}."
        return Repair(reason.strip(), [command, *flags], new_venv=folder)
    surplus = [change.package for change in nearest.differences if change.in_set is None]
    reason += f" Give it the wheels of {wheel_set.name}."
    return Repair(reason.strip(), [*switch_venv(venv, wheel_set, surplus), *flags])


def _why_not_in_place(wheel_set: WheelSet, venv: Venv) -> str | None:
    if venv.folder is None:
        return "this Python is not a venv's"
    if Version(venv.version) < Version(wheel_set.python.removesuffix("t")):
        return f"it needs Python {wheel_set.python}"
    pins = {name: version or "" for name, version in wheel_set.pins.items()}
    if wheel_set.library_paths or wheel_set.symlinks or wheel_set.imports or has_old_plugin(pins):
        return "it needs more than its wheels"
    if left_out(wheel_set.env):
        return "it needs variables that are not known to be safe to paste"
    if venv.plugin_platforms() and not PLATFORMS[wheel_set.platform].vendor:
        return "this one's GPU plugin needs the JAX that it has"
    return None
