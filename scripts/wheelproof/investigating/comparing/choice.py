"""Which sets `run --all` leaves out, and which one it compares the others with."""

import os
from collections.abc import Collection, Sequence

from wheelproof.backends import Backend
from wheelproof.errors import BadInput
from wheelproof.evidence.advice import Recommendation
from wheelproof.host.model import Host
from wheelproof.host.system_rocm import system_rocm_problem
from wheelproof.investigating.repairing.nearest import differences
from wheelproof.sets.model import WheelSet
from wheelproof.sets.venv import Venv, chosen_python, inspect_venv


def reason_it_cannot_run(wheel_set: WheelSet, backend: Backend, host: Host) -> str | None:
    """Say why this set cannot be tested here, if that is known before any download."""
    if wheel_set.does_not_resolve:
        return f"it does not resolve: {wheel_set.does_not_resolve}"
    if refusal := backend.refusal(wheel_set):
        return refusal.problem.removeprefix(f"{wheel_set.name}: ")
    if not backend.uses_device:
        return None  # It needs no ROCm.
    error = system_rocm_problem(host, wheel_set)
    return error.problem.replace(wheel_set.name, "it", 1) if error else None


def active_venv() -> Venv | None:
    """Return what the active venv holds; None if there is none, or its Python does not start."""
    if not os.environ.get("VIRTUAL_ENV"):
        return None
    try:
        return inspect_venv(chosen_python(None), os.environ)
    except BadInput:
        return None


def choose_baseline(
    sets: Sequence[WheelSet], left_out: Collection[str], venv: Venv | None, advice: Recommendation
) -> tuple[str, str]:
    """Return the name of the set that the user is taken to be on, and why it is that one.

    It is the one that the active venv holds, or else the first that `recommend` would name. It is
    never one that is left out, so at least one of `sets` must not be.
    """
    advised = [found.name for found in [*advice.offered, *advice.avoid]]
    place = {name: number for number, name in enumerate(dict.fromkeys(advised))}
    in_order = sorted(sets, key=lambda wheel_set: place.get(wheel_set.name, len(place)))
    held = _sets_held_by(venv, in_order) if venv else []
    for name in held:
        if name not in left_out:
            return name, "the active venv holds it"

    name = next(wheel_set.name for wheel_set in in_order if wheel_set.name not in left_out)
    is_recommended = advice.best is not None and advice.best.name == name
    reason = "it is the recommended set" if is_recommended else "it is the most promising set"
    if held:
        reason += f", and {held[0]}, which the active venv holds, is left out"
    elif venv:
        reason += ", and the active venv holds none of the sets"
    return name, reason


def _sets_held_by(venv: Venv, sets: Sequence[WheelSet]) -> list[str]:
    """Name the sets whose packages the venv has, starting with the one that names the most.

    A set that follows the newest release would match any version, so it is never among them.
    """
    held = [each for each in sets if not each.is_moving and not differences(venv, each)]
    held.sort(key=lambda wheel_set: -len(wheel_set.pins.keys() & venv.packages.keys()))
    return [wheel_set.name for wheel_set in held]
