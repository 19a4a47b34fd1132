"""Gather what a repair is chosen from: the venv, the machine, the failure and a good set."""

from collections.abc import Sequence
from dataclasses import dataclass

from wheelproof.diagnosis import CauseId, finding
from wheelproof.evidence.rows import Row
from wheelproof.evidence.targets import target_of
from wheelproof.host.gpu_choice import own_target
from wheelproof.host.gpus import vendors_on_the_bus
from wheelproof.host.model import Host
from wheelproof.host.system_rocm import Shortfall, shortfall_for
from wheelproof.investigating.repairing.damage import LOG_BYTES, ChangedFile
from wheelproof.investigating.repairing.nearest import Nearest, nearest_set
from wheelproof.platforms import PLATFORMS
from wheelproof.records.model import StageResult
from wheelproof.records.store import Stored
from wheelproof.running.request import Subject
from wheelproof.sets.model import WheelSet
from wheelproof.sets.rocm import of_existing_environment
from wheelproof.sets.venv import Unmet, Venv, unmet_behind
from wheelproof.stages import role_of

_BADLY_ASSEMBLED = (CauseId.PLUGIN_MISSING, CauseId.REQUIREMENT_UNMET, CauseId.VERSION_MISMATCH)


@dataclass(frozen=True)
class Case:
    """A venv that does not work, and what is known around it."""

    venv: Venv
    platform: str
    env: dict[str, str]
    host: Host
    failure: StageResult | None
    """The first stage that failed. There is none if the machine has no GPU for this venv."""
    unmet: list[Unmet]
    """The requirements whose not being met explains that failure."""
    nearest: Nearest | None
    damaged: Sequence[ChangedFile] = ()
    """The lost and truncated files that explain any of its failures."""
    sets: Sequence[WheelSet] = ()
    """The sets that have a session file, starting with those for this GPU."""
    unfit_rocm: Shortfall | None = None
    """Why the system's ROCm will not do for the venv, if the venv uses it."""

    @property
    def gpu_wheels_have_failed(self) -> bool:
        is_for_a_gpu = bool(PLATFORMS[self.platform].vendor)
        return is_for_a_gpu and self.failure is not None and is_about_the_wheels(self.failure)


def case_of(
    subject: Subject,
    host: Host,
    stored: Stored | None,
    sets: Sequence[WheelSet],
    rows: Sequence[Row],
    damaged: Sequence[ChangedFile] = (),
) -> Case:
    venv, wheel_set = subject.venv, subject.wheel_set
    failure, failed_stage, unmet = None, None, []
    if stored and stored.record.set_failures:
        failure = stored.record.set_failures[0]
        if failure.cause == CauseId.REQUIREMENT_UNMET:
            log = stored.log_tail(failure.log, LOG_BYTES)
            unmet = unmet_behind(failure.error or "", log, venv)
        role = role_of(failure.name)
        if role.proves == "device" and role.published and role.is_weighed:
            failed_stage = failure.name
    platform, target = PLATFORMS[wheel_set.platform], target_of(wheel_set)
    if platform.vendor and not any(platform.runs_on(gpu.vendor) for gpu in host.gpus):
        target = own_target(host) or target
    nearest = nearest_set(
        venv,
        wheel_set.framework,
        target,
        failed_stage,
        host=host,
        sets=sets,
        rows=rows,
        here=stored.record.machine if stored else None,
        suspects={requirement.name for requirement in unmet},
    )
    sets = sorted(sets, key=lambda other: target_of(other) != target)
    unfit_rocm = shortfall_for(host, of_existing_environment(wheel_set))
    return Case(
        venv, platform.name, subject.env, host, failure, unmet, nearest, damaged, sets, unfit_rocm
    )


def is_for_another_vendor(venv: Venv, host: Host) -> bool:
    platforms = venv.plugin_platforms()
    vendors = [*(gpu.vendor for gpu in host.gpus), *vendors_on_the_bus()]
    fits = any(platform.runs_on(vendor) for platform in platforms for vendor in vendors)
    return bool(platforms and host.gpus) and not fits and not host.wsl


def is_worth_a_report(failure: StageResult) -> bool:
    """A venv that was put together wrongly is no bug of any wheel's."""
    is_explained = bool(failure.cures) or failure.cause in _BADLY_ASSEMBLED
    return is_about_the_wheels(failure) and not is_explained


def is_about_the_wheels(failure: StageResult) -> bool:
    if failure.cause in (CauseId.SYSTEM_ROCM, CauseId.UNKNOWN_XLA_FLAG, CauseId.OUT_OF_MEMORY):
        return False
    if role_of(failure.name).published or failure.status == "fault":
        return True
    # The user's own program can fail for any reason.
    layer = finding(failure.cause or "").cause.layer
    return layer in ("load", "compile") and failure.cause != CauseId.MISSING_MODULE
