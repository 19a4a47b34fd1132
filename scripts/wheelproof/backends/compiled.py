"""--compile-only: compile the stages' programs for a described GPU, and run nothing."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from wheelproof.backends.base import Backend, not_offered
from wheelproof.compiling import stand_ins, subset, targets
from wheelproof.diagnosis import CauseId, finding
from wheelproof.errors import CannotJudgeSet
from wheelproof.guard import Outcome
from wheelproof.host.gpu_choice import Choice
from wheelproof.host.model import Host
from wheelproof.host.obstacles import Obstacle
from wheelproof.platforms import CPU, PLATFORMS, CompileRules
from wheelproof.records.model import NEEDS_EXECUTION, Record
from wheelproof.sets.environment import with_loader_folders
from wheelproof.sets.model import WheelSet
from wheelproof.sets.venv import Venv
from wheelproof.stages import LINK, Stage
from wheelproof.stages.protocol import COMPILING, IMPORTING, OPENING, CompileTarget
from wheelproof.verdict import Skip, Verdict, with_error


class Compiled(Backend):
    """Installs only a set's compiler, with stand-ins for the vendor's libraries."""

    kind = "compile-only"
    flag = "--compile-only"
    where = "in compilation"
    uses_device = False
    executes = False

    def skip(self, stage: Stage) -> Skip | None:
        if stage.can_compile:
            return None
        return Skip(NEEDS_EXECUTION, "it has to run, and this only compiles")

    def admit(
        self,
        wheel_set: WheelSet,
        stages: Sequence[Stage],
        host: Host,
        env: Mapping[str, str],
        cache: Path,
    ) -> Choice:
        targets.compile_target(wheel_set)
        choice = super().admit(wheel_set, stages, host, env, cache)
        if _rules(wheel_set).stand_ins:
            stand_ins.require_tools("stand-ins for ROCm need")
        return choice

    def compiled_for(self, wheel_set: WheelSet) -> str:
        return targets.compile_target(wheel_set).name

    def unneeded_packages(self, wheel_set: WheelSet, stages: Sequence[Stage]) -> re.Pattern[str]:
        return subset.unneeded_packages(wheel_set, stages)

    def prepare(
        self, wheel_set: WheelSet, venv: Venv, env: dict[str, str], tick: Callable[[str], None]
    ) -> dict[str, str]:
        rules = _rules(wheel_set)
        # JAX itself stays on the CPU, so that no real GPU is opened.
        env = env | rules.env | {"JAX_PLATFORMS": CPU.jax_platforms}
        for name in rules.unset:
            env.pop(name, None)
        if rules.stand_ins:
            tick("building stand-ins")
            env = with_loader_folders(env, [_build_stand_ins(venv)])
        return env

    def compile_target(self, wheel_set: WheelSet) -> CompileTarget:
        return targets.compile_target(wheel_set)

    def prerequisites(self, stage: Stage, record: Record) -> Sequence[str]:
        # It fails only for want of kernels, which settles the matter. No other failure stands in
        # a stage's way, since nothing runs.
        return [LINK.name]

    def judge(
        self, name: str, found: Verdict | Obstacle, outcome: Outcome
    ) -> Verdict | Skip | Obstacle:
        """Count only a miscompile, and what goes wrong while a stage's program compiles.

        There is no GPU and none of the vendor's libraries, as in no real run of the set.
        """
        if skip := not_offered(outcome):
            return skip
        if isinstance(found, Obstacle):
            return _unscanned(name, outcome) if found.cause == CauseId.SCAN_INCOMPLETE else found
        if found.finding is None:
            return found
        cause = found.finding.cause
        if outcome.phase in (None, IMPORTING, OPENING):
            return Obstacle.from_cause(CauseId.COMPILER_UNUSABLE)
        if cause.id == CauseId.AUTOTUNE_FAILED:  # With a device, the libraries would offer choices.
            reason = "this plugin needs a GPU to choose its algorithms"
            return Skip(NEEDS_EXECUTION, with_error(reason, name, outcome))
        if cause.id == CauseId.MISCOMPILE or (outcome.phase == COMPILING and cause.layer != "load"):
            return found
        return _unscanned(name, outcome)


def _rules(wheel_set: WheelSet) -> CompileRules:
    return PLATFORMS[wheel_set.platform].compile[wheel_set.framework.name]


def _unscanned(name: str, outcome: Outcome) -> Skip:
    reason = with_error(finding(CauseId.SCAN_INCOMPLETE).explanation, name, outcome)
    return Skip(CauseId.SCAN_INCOMPLETE, reason, is_expected=False)


def _build_stand_ins(venv: Venv) -> Path:
    """Build stand-ins for the libraries that the venv's plugin needs, and return their folder."""
    root = venv.python.parents[1]
    folder = root / "stand-ins"
    try:
        stand_ins.build(stand_ins.required_libraries(venv.site_packages), folder)
    except stand_ins.BuildError as error:
        raise CannotJudgeSet(
            f"stand-ins for ROCm's libraries could not be built: {error}",
            "Check that the set has a ROCm plugin for JAX, and that `cc` can build a library.",
        ) from None
    return folder
