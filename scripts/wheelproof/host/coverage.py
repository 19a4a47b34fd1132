"""Why no set for JAX can run on one of AMD's GPUs, and what its owner can do."""

import re
from collections.abc import Sequence

from wheelproof.errors import CannotJudge
from wheelproof.host.gpu_choice import own_target
from wheelproof.host.hardware import WithoutSet, hardware
from wheelproof.host.model import Host
from wheelproof.host.system_rocm import system_rocm_problem
from wheelproof.platforms import override_for, platform_for_vendor
from wheelproof.sets.model import WheelSet
from wheelproof.stages import JAX

_ROCM = platform_for_vendor("amd")


def targets_to_compute_on(host: Host) -> list[str | None]:
    """Leave out an integrated GPU that stands beside a more capable one."""
    targets = dict.fromkeys(gpu.target for gpu in host.gpus)
    return [t for t in targets if t not in hardware().apus or t == own_target(host)]


def why_no_set(host: Host, target: str | None, sets: Sequence[WheelSet]) -> CannotJudge | None:
    """Return why none of `sets` runs JAX on `target` here; None if one can, or it is not AMD's.

    A GPU whose target is unknown has None for it, or from `own_target` the platform's name.
    """
    if target is None or target == _ROCM.default_target:
        return _unknown_target_error(host)
    if not _ROCM.has_target(target):
        return None
    jax_sets = [s for s in sets if s.target == target and s.framework is JAX]
    if not jax_sets:
        return _no_set_error(target, sets)
    is_here = any(gpu.target == target for gpu in host.gpus)
    if is_here and all(system_rocm_problem(host, s) for s in jax_sets):
        state = f"it holds {host.system_rocm}" if host.system_rocm else "there is none"
        return CannotJudge(
            f"every JAX set for {target} needs a fitting ROCm in /opt/rocm, and {state}",
            "Install the ROCm that a set needs: `wheelproof sets` lists them.",
        )
    return None


def needed_override(target: str | None, sets: Sequence[WheelSet]) -> str | None:
    """Return the HSA_OVERRIDE_GFX_VERSION without which the plugin refuses `target`, if any."""
    for wheel_set in sets:
        if wheel_set.target == target and wheel_set.runs_as:
            return override_for(wheel_set.runs_as)
    note = _note_on(target or "")
    return override_for(note.runs_as) if note and note.runs_as else None


def _note_on(target: str) -> WithoutSet | None:
    return next((n for n in hardware().without_set if re.fullmatch(n.targets, target)), None)


def _unknown_target_error(host: Host) -> CannotJudge | None:
    for gpu in host.gpus:
        if _ROCM.runs_on(gpu.vendor) and gpu.target is None:
            return CannotJudge(
                f"the kernel does not say which target the {gpu.name} is, so no set can be chosen",
                "Boot Linux 5.15 or later, which does. Or find the target with `rocminfo`, and "
                "name a set from `wheelproof sets --target TARGET`.",
            )
    return None


def _no_set_error(target: str, sets: Sequence[WheelSet]) -> CannotJudge:
    problem = f"there is no JAX set for {target}"
    start = f"Start one: `wheelproof new-session {target}-jax0.11.1 --like"
    note = _note_on(target)
    if note is None:
        return CannotJudge(f"{problem} yet", f"{start} gfx1151-jax0.11.1-rocm10.1.0`.")
    if note.like is None:
        remedy = "Run JAX on the CPU: `wheelproof recommend --target cpu`."
        if others := [s.name for s in sets if s.target == target]:
            remedy += f" For ONNX Runtime on this GPU, there is {others[0]}."
    else:
        remedy = f"{start} {note.like}`."
        if note.runs_as:
            remedy += f' Add the line runs_as = "{note.runs_as}" at the top of its file.'
        remedy += " It needs ROCm 7.2.4 or a later 7.x in /opt/rocm, and is untested."
    return CannotJudge(problem, f"{note.known}. {remedy}")
