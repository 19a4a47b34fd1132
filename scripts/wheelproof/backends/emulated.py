"""--emulate: run the stages on the real plugin, and its machine code on this CPU."""

import platform
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from wheelproof import emulator
from wheelproof.backends.base import WithoutGpu
from wheelproof.diagnosis import CauseId, Finding, diagnose, finding
from wheelproof.diagnosis.ids import UNEXPLAINED
from wheelproof.emulator import requirements, seeds
from wheelproof.emulator.messages import (
    Messages,
    folder_in,
    has_stopped,
    launches_so_far,
    messages_in,
    take_messages,
)
from wheelproof.errors import BadInput, CannotJudge, CannotJudgeSet
from wheelproof.guard import Outcome
from wheelproof.host.obstacles import Obstacle
from wheelproof.platforms import PLATFORMS
from wheelproof.records.attempts import Skip, Verdict
from wheelproof.records.model import NOT_EMULATED, Record
from wheelproof.records.places import EMULATED
from wheelproof.sets.model import WheelSet
from wheelproof.sets.venv import Venv
from wheelproof.stages import JAX, LINK, STAGES, Stage
from wheelproof.stages.protocol import COMPILING, OPENING
from wheelproof.text import count, first_few

_ROCM = PLATFORMS["rocm"]
_HIP_ERROR = re.compile("hipError|HIP_ERROR")
_CRASH_IN_THE_COMPILER = re.compile(r"most recent call first\):\n.* in backend_compile")
_SAME_ON_ANY_DEVICE = (
    CauseId.WRONG_RESULT,
    CauseId.PROGRAM_REFUSED,
    CauseId.API_MISMATCH,
    CauseId.BRAX_NEEDS_OLD_JAX,
    CauseId.MUJOCO_MISMATCH,
)
"""Wrong values, for which the emulator's tests vouch, and errors that no runtime has a part in."""


class Emulated(WithoutGpu):
    kind = "emulated"
    flag = EMULATED.flag
    where = EMULATED.whereabouts
    time_factor = 3
    takes_seed = True

    def default_target(self, own: str | None) -> str:
        return own if own in emulator.TARGETS else "gfx1151"

    def refusal(self, wheel_set: WheelSet) -> CannotJudge | None:
        if wheel_set.framework is not JAX or wheel_set.platform != _ROCM.name:
            problem = f"{wheel_set.name}: only JAX on ROCm is emulated"
            return CannotJudgeSet(problem, "Leave out --emulate, or choose a set for a Radeon.")
        if (target := self.compiled_for(wheel_set)) not in emulator.TARGETS:
            return CannotJudgeSet(
                f"{wheel_set.name}: {target or 'a GPU that is not named'} is not emulated",
                f"Use --compile-only, or choose a set for {', '.join(emulator.TARGETS)}.",
            )
        return None

    def skip(self, stage: Stage) -> Skip | None:
        if not stage.uses_device:
            return Skip(NOT_EMULATED, "it checks ROCm, which is not installed")
        return None

    def require_tools(self, wheel_set: WheelSet) -> None:
        if seeds.VARIABLE in wheel_set.env:
            problem = f"{seeds.VARIABLE} belongs to a run, and not to its set"
            raise BadInput(problem, "Set it in your shell, in place of --env or the session file.")
        if not _plugin_runs_here():
            problem = "the emulator runs the real ROCm plugin, which is for Linux on x86-64"
            raise CannotJudge(problem, "Use such a machine, or a container or a VM that is one.")
        requirements.require_compiler()
        requirements.require_address_space()

    def compiled_for(self, wheel_set: WheelSet) -> str:
        return wheel_set.runs_as or wheel_set.target or ""

    def prepare(
        self, wheel_set: WheelSet, venv: Venv, env: dict[str, str], tick: Callable[[str], None]
    ) -> dict[str, str]:
        from wheelproof.emulator import environment  # No other run needs its tables.

        with self.building("the emulator", venv) as (site_packages, folder):
            device = environment.device_variables(self.compiled_for(wheel_set), tick)
            environment.install(site_packages, folder, device, tick)
        unset = _ROCM.compile[JAX.name].unset
        kept = {name: value for name, value in env.items() if name not in unset}
        return environment.with_emulator(kept | device, folder)

    def prerequisites(self, stage: Stage, record: Record) -> Sequence[str]:
        return [LINK.name, *stage.needs]  # It fails only for want of kernels.

    def progress(self, venv: Venv) -> str | None:
        kernels = launches_so_far(folder_in(venv.site_packages)) if venv.folder else 0
        return count(kernels, "kernel") if kernels else None

    def has_stopped_a_process(self, venv: Venv) -> bool:
        return has_stopped(folder_in(venv.site_packages))

    def take_messages(self, venv: Venv) -> str:
        return take_messages(folder_in(venv.site_packages)) if venv.folder else ""

    def judge(self, name: str, verdict: Verdict) -> Verdict:
        """Count what the plugin's code did, and nothing that the emulator may have caused."""
        stage, outcome = STAGES[name], verdict.outcome
        said = messages_in(outcome.log)
        if said.host_calls:
            verdict = replace(verdict, details=verdict.details | {"host_calls": said.host_calls})
        if stage.has_cases:  # It goes on after such a case, and names it.
            said = replace(said, not_emulated=None, failure=None)
            if verdict.status == "fail":  # A hang at exit takes nothing from that.
                outcome = replace(outcome, timed_out=False)
        if said.fault:
            found = _finding_with_details(outcome, CauseId.EMULATED_FAULT)
            verdict = Verdict("fault", found, said.fault, outcome, verdict.details)
        elif isinstance(verdict.excuse, Skip):
            return verdict
        elif excuse := _limit_reached(said, outcome) or verdict.excuse:
            return replace(verdict, excuse=excuse)
        if verdict.status != "ok" and said.no_kernels_for:
            error = f"the plugin has no built-in kernels for {said.no_kernels_for}"
            found = _finding_with_details(outcome, CauseId.NO_KERNELS)
            verdict = Verdict("fail", found, error, outcome, verdict.details)
        elif not (verdict.status == "ok" or said.fault or _counts(stage, verdict)):
            return replace(verdict, excuse=_blame_the_emulator(name, verdict))
        elif verdict.status == "ok" and (skip := _why_a_pass_is_empty(stage, said)):
            return replace(verdict, excuse=skip)
        return verdict


def can_emulate(wheel_set: WheelSet) -> bool:
    return _plugin_runs_here() and Emulated().refusal(wheel_set) is None


def _plugin_runs_here() -> bool:
    return (platform.system(), platform.machine()) == ("Linux", "x86_64")


def _finding_with_details(outcome: Outcome, cause: CauseId) -> Finding:
    seen = (found for found in diagnose(outcome.log) if found.cause.id == cause)
    return next(seen, finding(cause))


def _limit_reached(said: Messages, outcome: Outcome) -> Skip | None:
    if said.not_emulated:
        reason = f"the emulator lacks {said.not_emulated}"
        return Skip(CauseId.EMULATOR_INCOMPLETE, reason, is_expected=False)
    if said.failure:
        reason = f"the emulator failed: {said.failure}"
        return Skip(CauseId.EMULATOR_FAILED, reason, is_expected=False)
    if outcome.timed_out:
        reason = outcome.hang or f"no result in emulation after {outcome.seconds:.0f} s"
        return Skip(CauseId.EMULATION_TOO_SLOW, reason, is_expected=False)
    return None


def _why_a_pass_is_empty(stage: Stage, said: Messages) -> Skip | None:
    if stage.is_library_work and said.host_calls:
        calls = first_few(said.host_calls, 3)
        return Skip(NOT_EMULATED, f"its work is AMD's {calls}, which ran on the host")
    if stage.is_program and not said.has_run_kernels:
        reason = f"the {stage.name} ran no kernel on the emulated GPU"
        return Skip(CauseId.NOTHING_EMULATED, reason, is_expected=False)
    return None


def _counts(stage: Stage, failure: Verdict) -> bool:
    if failure.status != "fail" or failure.finding is None:
        return False
    cause, outcome = failure.finding.cause, failure.outcome
    if cause.id in _SAME_ON_ANY_DEVICE:
        return True
    if _HIP_ERROR.search(failure.error or ""):
        return False
    if outcome.phase == OPENING:  # It refuses the GPU by name.
        return any(
            seen.cause.id == CauseId.ARCH_UNSUPPORTED and "target" in seen.details
            for seen in diagnose(outcome.log)
        )
    if stage.is_program:
        return _is_the_programs_own(outcome)
    # As with --compile-only, the compiler's own refusal or crash counts.
    is_the_compilers = cause.layer == "compile" or cause.id in UNEXPLAINED
    needs_a_gpu = cause.id == CauseId.AUTOTUNE_FAILED
    return outcome.phase == COMPILING and is_the_compilers and not needs_a_gpu


def _is_the_programs_own(outcome: Outcome) -> bool:
    """Its errors and failed tests count. A crash does only if it is the compiler's."""
    if _HIP_ERROR.search(outcome.log):
        return False
    text = f"{outcome.stack}\n{outcome.log}"  # A child's crash shows only there.
    has_crashed = outcome.exit_code is None or outcome.exit_code < 0 or "Fatal Python error" in text
    return not has_crashed or _CRASH_IN_THE_COMPILER.search(text) is not None


def _blame_the_emulator(name: str, verdict: Verdict) -> Skip | Obstacle:
    if verdict.outcome.phase == OPENING:  # Every other stage would end the same.
        problem = "the plugin did not start in emulation"
        remedy = finding(CauseId.EMULATOR_FAILED).fix
        if STAGES[name].is_program:
            remedy = "Check that it uses the set's own Python, and not `uv run` or another venv."
        return Obstacle(CauseId.EMULATOR_FAILED, problem, remedy)
    reason = verdict.quoted_after(finding(CauseId.EMULATOR_FAILED).explanation, name)
    return Skip(CauseId.EMULATOR_FAILED, reason, is_expected=False)
