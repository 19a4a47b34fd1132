"""--compile-only: compile the stages' programs for a described GPU, and run nothing."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from wheelproof.backends.base import WithoutGpu
from wheelproof.compiling import stand_ins, targets
from wheelproof.diagnosis import CauseId, finding
from wheelproof.host.obstacles import Obstacle
from wheelproof.platforms import CPU, PLATFORMS, CompileRules
from wheelproof.records.attempts import Skip, Verdict
from wheelproof.records.model import NEEDS_EXECUTION, Record
from wheelproof.records.places import COMPILED
from wheelproof.sets.environment import with_loader_folders
from wheelproof.sets.model import WheelSet
from wheelproof.sets.venv import Venv
from wheelproof.stages import LINK, Stage
from wheelproof.stages.protocol import COMPILING, IMPORTING, OPENING, CompileTarget


class Compiled(WithoutGpu):
    kind = "compile-only"
    flag = COMPILED.flag
    where = "in compilation"
    executes = False

    def skip(self, stage: Stage) -> Skip | None:
        if stage.can_compile:
            return None
        return Skip(NEEDS_EXECUTION, "it has to run, and this only compiles")

    def require_tools(self, wheel_set: WheelSet) -> None:
        targets.compile_target(wheel_set)  # It raises if the GPU has no description.
        if _rules(wheel_set).stand_ins:
            stand_ins.require_tools("stand-ins for ROCm need")

    def compiled_for(self, wheel_set: WheelSet) -> str:
        return targets.compile_target(wheel_set).name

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
            with self.building("stand-ins for ROCm's libraries", venv) as (site_packages, folder):
                stand_ins.build(stand_ins.required_libraries(site_packages), folder)
            env = with_loader_folders(env, [folder])
        return env

    def compile_target(self, wheel_set: WheelSet) -> CompileTarget:
        return targets.compile_target(wheel_set)

    def prerequisites(self, stage: Stage, record: Record) -> Sequence[str]:
        # It fails only for want of kernels, which settles the matter. No other failure stands in
        # a stage's way, since nothing runs.
        return [LINK.name]

    def judge(self, name: str, verdict: Verdict) -> Verdict:
        return replace(verdict, excuse=_excuse(name, verdict))


def _excuse(name: str, verdict: Verdict) -> Skip | Obstacle | None:
    """Excuse all but a miscompile, and what goes wrong while a stage's program compiles.

    There is no GPU and none of the vendor's libraries, as in no real run of the set.
    """
    reason = verdict.quoted_after(finding(CauseId.SCAN_INCOMPLETE).explanation, name)
    unscanned = Skip(CauseId.SCAN_INCOMPLETE, reason, is_expected=False)
    if verdict.excuse and verdict.excuse.cause == CauseId.SCAN_INCOMPLETE:
        return unscanned
    if verdict.excuse or verdict.finding is None:
        return verdict.excuse
    cause, phase = verdict.finding.cause, verdict.outcome.phase
    if phase in (None, IMPORTING, OPENING):
        return Obstacle.from_cause(CauseId.COMPILER_UNUSABLE)
    if cause.id == CauseId.AUTOTUNE_FAILED:  # With a device, the libraries would offer choices.
        reason = "this plugin needs a GPU to choose its algorithms"
        return Skip(NEEDS_EXECUTION, verdict.quoted_after(reason, name))
    if cause.id == CauseId.MISCOMPILE or (phase == COMPILING and cause.layer != "load"):
        return None
    return unscanned


def _rules(wheel_set: WheelSet) -> CompileRules:
    return PLATFORMS[wheel_set.platform].compile[wheel_set.framework.name]
