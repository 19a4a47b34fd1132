"""Which sets a comparison tests, and which of them is the baseline."""

import os
from collections.abc import Collection, Sequence

from wheelproof.backends import Backend
from wheelproof.errors import BadInput, CannotJudge
from wheelproof.evidence.advice import Recommendation, recommend
from wheelproof.evidence.matrix import Matrix
from wheelproof.evidence.targets import target_of
from wheelproof.host.coverage import why_no_set
from wheelproof.host.model import Host
from wheelproof.host.system_rocm import system_rocm_problem
from wheelproof.investigating.comparing import ComparisonPlan
from wheelproof.investigating.repairing.nearest import differences
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import find_set
from wheelproof.sets.venv import Venv, chosen_python, inspect_venv
from wheelproof.text import natural
from wheelproof.workspace import Workspace


def named_sets(names: Sequence[str], workspace: Workspace) -> list[WheelSet]:
    sets = [find_set(workspace, name) for name in names]
    for wheel_set in sets:
        if sets.count(wheel_set) > 1:
            remedy = "Name each set once. --repeat N runs its stages N times."
            raise BadInput(f"{wheel_set.name} is named twice", remedy)
    return sets


def planned_sets(plan: ComparisonPlan, workspace: Workspace) -> list[WheelSet]:
    try:
        return named_sets(plan.names, workspace)
    except BadInput as error:
        remedy = "Restore that set's file, or add --restart to compare the sets as they are."
        raise BadInput(error.problem, remedy) from None


def sets_for(target: str, sets: Sequence[WheelSet]) -> list[WheelSet]:
    fitting = [wheel_set for wheel_set in sets if target_of(wheel_set) == target]
    return sorted(fitting, key=lambda wheel_set: natural(wheel_set.name))


def reason_it_cannot_run(wheel_set: WheelSet, backend: Backend, host: Host) -> str | None:
    """Only what is known before any download."""
    if wheel_set.does_not_resolve:
        return f"it does not resolve: {wheel_set.does_not_resolve}"
    if refusal := backend.refusal(wheel_set):
        return refusal.problem.removeprefix(f"{wheel_set.name}: ")
    if not backend.uses_device:
        return None  # It needs no ROCm.
    error = system_rocm_problem(host, wheel_set)
    return error.problem.replace(wheel_set.name, "it", 1) if error else None


def put_baseline_first(
    plan: ComparisonPlan, target: str, host: Host, sets: list[WheelSet], matrix: Matrix
) -> None:
    """Complete a plan for which no set was named. Raises CannotJudge if it has no set at all."""
    if not plan.names:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in plan.left_out.items())
        raise why_no_set(host, target, sets) or CannotJudge(
            f"there is no set for {target} to test here{reasons}",
            "`wheelproof sets --all` lists the sets, and `wheelproof new-session` starts one.",
        )
    advice = recommend(target, matrix.rows, sets, host=host)
    baseline, plan.baseline_reason = choose_baseline(
        sets_for(target, sets), plan.left_out, _active_venv(), advice
    )
    plan.names.sort(key=lambda name: name != baseline)


def choose_baseline(
    sets: Sequence[WheelSet], left_out: Collection[str], venv: Venv | None, advice: Recommendation
) -> tuple[str, str]:
    """Return the name of the set that the user is taken to be on, and why it is that one.

    It is the one that the active venv holds, or else the first that `recommend` would name. It is
    never one that is left out, so at least one of `sets` must not be.
    """
    ranking = [assessed.name for assessed in [*advice.offered, *advice.avoid]]
    ranking += [wheel_set.name for wheel_set in sets]
    in_order = sorted(sets, key=lambda wheel_set: ranking.index(wheel_set.name))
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


def _active_venv() -> Venv | None:
    """None if there is none, or if its Python does not start."""
    if not os.environ.get("VIRTUAL_ENV"):
        return None
    try:
        return inspect_venv(chosen_python(None), os.environ)
    except BadInput:
        return None


def _sets_held_by(venv: Venv, sets: Sequence[WheelSet]) -> list[str]:
    """Name the sets whose packages the venv has, starting with the one that names the most.

    A set that follows the newest release would match any version, so it is never among them.
    """
    held = [each for each in sets if not each.is_moving and not differences(venv, each)]
    held.sort(key=lambda wheel_set: -len(wheel_set.pins.keys() & venv.packages.keys()))
    return [wheel_set.name for wheel_set in held]
