"""Choose the smallest change that mends a venv. Each rule is one function."""

import re

from packaging.specifiers import SpecifierSet

from wheelproof.diagnosis import CauseId, finding
from wheelproof.investigating.repairing.case import Case, is_for_another_vendor
from wheelproof.investigating.repairing.commands import Repair, VenvCommands
from wheelproof.investigating.repairing.installed_files import changed_files
from wheelproof.investigating.repairing.moving import move_to
from wheelproof.investigating.repairing.reinstalling import reinstall
from wheelproof.platforms import PLATFORMS
from wheelproof.records.model import StageResult
from wheelproof.sets.environment import has_old_plugin
from wheelproof.sets.vendors import family_of, is_placeholder
from wheelproof.stages import role_of

_PLUGIN = re.compile(r"(jax-([a-z]+)(\d*))-(?:plugin|pjrt)")
_NEEDS_LIBRARY_PATHS = (CauseId.MISSING_LIBRARY, CauseId.LINKER_MISSING, CauseId.BITCODE_MISSING)


def repair_for(case: Case) -> Repair | None:
    """Return the repair of the first rule that has one."""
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
    if len(plugins) < 2 or not _gpu_wheels_have_failed(case):
        return None
    fitness = {plugin: _fitness(names, case) for plugin, names in plugins.items()}
    kept, second = sorted(plugins, key=fitness.__getitem__, reverse=True)[:2]
    if fitness[kept] == fitness[second]:
        return None
    others = [name for plugin, names in plugins.items() if plugin != kept for name in names]
    reason = f"Keep only {kept}, the plugin that best fits this machine and this jaxlib."
    return Repair(reason, [VenvCommands(case.venv).uninstall(others)])


def _gpu_wheels_have_failed(case: Case) -> bool:
    is_for_a_gpu = bool(PLATFORMS[case.platform].vendor)
    return is_for_a_gpu and case.failure is not None and is_about_the_wheels(case.failure)


def _fitness(names: list[str], case: Case) -> tuple[bool, ...]:
    """Return a sort key by which the plugin with these packages is the greater, the better."""
    match = _PLUGIN.fullmatch(names[0])
    assert match
    platform, major = match[2], match[3].replace("60", "6")  # jax-rocm60 is for ROCm 6.
    packages = case.venv.packages
    if platform == "rocm":
        runtime = packages.get("rocm-sdk-core") or case.host.system_rocm
    else:
        runtime = packages.get(
            f"nvidia-cuda-runtime-cu{major}", packages.get("nvidia-cuda-runtime")
        )
    release = packages[names[0]].partition("+")[0].partition(".post")[0]
    return (
        platform == case.platform,
        (runtime or "").partition(".")[0] == major,
        release == packages.get("jaxlib") and len(names) == 2,
        case.nearest is not None and names[0] in case.nearest.wheel_set.pins,
    )


def _overwritten_runtime(case: Case) -> Repair | None:
    """ONNX Runtime's builds have different names and the same files, so the last one wins."""
    if "onnxruntime" not in case.venv.packages or not _gpu_wheels_have_failed(case):
        return None
    for file in changed_files(case.venv):
        name = file.package
        if name.startswith("onnxruntime-") and file.is_library and file.size is not None:
            if not (again := reinstall(name, case.venv, case.sets)):
                return None
            reason = f"The plain onnxruntime has overwritten {name}. Remove it, and put that back."
            return Repair(reason, [VenvCommands(case.venv).uninstall(["onnxruntime"]), again])
    return None


def _damaged_packages(case: Case) -> Repair | None:
    commands, pins, unknown = [], [], []
    for name in sorted({file.package for file in case.damaged}):
        pins.append(f"{name} {case.venv.packages[name]}")
        if command := reinstall(name, case.venv, case.sets):
            commands.append(command)
        else:
            unknown.append(name)
    if not pins:
        return None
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
    return Repair(reason, [VenvCommands(case.venv).install(wanted)])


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
    if case.unfit_rocm is None or not _gpu_wheels_have_failed(case):
        return None
    lack, cure = case.unfit_rocm
    reason = f"This venv uses the ROCm {case.host.system_rocm} in /opt/rocm, which {lack}. {cure}"
    if case.nearest and case.nearest.differences:
        return move_to(case.nearest, case.venv, f"{reason} Or, to keep this ROCm:")
    return Repair(reason)


def _other_wheels(case: Case) -> Repair | None:
    """Move to the nearest good set, unless the failure has another cure or is the user's own."""
    failure, nearest = case.failure, case.nearest
    if failure is None or nearest is None or not nearest.differences or failure.cures:
        return None
    if not is_about_the_wheels(failure):
        return None
    return move_to(nearest, case.venv, "")


def is_about_the_wheels(failure: StageResult) -> bool:
    """Say whether other wheels could cure this failure."""
    if failure.cause in (CauseId.SYSTEM_ROCM, CauseId.UNKNOWN_XLA_FLAG, CauseId.OUT_OF_MEMORY):
        return False
    if role_of(failure.name).published or failure.status == "fault":
        return True
    # The user's own program can fail for any reason.
    return finding(failure.cause or "").cause.layer in ("load", "compile") and (
        failure.cause != CauseId.MISSING_MODULE
    )
