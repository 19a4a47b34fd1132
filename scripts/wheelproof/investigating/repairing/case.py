"""Gather what a repair is chosen from: the venv, the machine, the failure and a good set."""

from collections.abc import Sequence
from dataclasses import dataclass

from wheelproof.diagnosis import CauseId
from wheelproof.evidence.rows import Row
from wheelproof.evidence.targets import target_of
from wheelproof.host.gpu_choice import own_target
from wheelproof.host.gpus import vendors_on_the_bus
from wheelproof.host.model import Host
from wheelproof.host.system_rocm import Shortfall, shortfall_for
from wheelproof.investigating.repairing.damage import LOG_BYTES
from wheelproof.investigating.repairing.installed_files import ChangedFile
from wheelproof.investigating.repairing.nearest import Nearest, nearest_set
from wheelproof.platforms import PLATFORMS
from wheelproof.records.model import StageResult
from wheelproof.records.store import Stored
from wheelproof.running.request import Subject
from wheelproof.sets.model import WheelSet
from wheelproof.sets.rocm import of_existing_environment
from wheelproof.sets.venv import Unmet, Venv, unmet_behind
from wheelproof.stages import role_of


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


def case_of(
    subject: Subject,
    host: Host,
    stored: Stored | None,
    sets: Sequence[WheelSet],
    rows: Sequence[Row],
    damaged: Sequence[ChangedFile] = (),
) -> Case:
    """Describe a venv by the first failure in its record, if it has one."""
    venv, wheel_set = subject.venv, subject.wheel_set
    failure, failed_stage, unmet = None, None, []
    if stored and stored.record.set_failures:
        failure = stored.record.set_failures[0]
        if failure.cause == CauseId.REQUIREMENT_UNMET:
            log = stored.log_tail(failure.log, LOG_BYTES)
            unmet = unmet_behind(failure.error or "", log, venv)
        role = role_of(failure.name)
        if role.proves == "device" and role.published:
            failed_stage = failure.name
    target = _target_to_serve(wheel_set, host)
    here = stored.record.machine if stored else None
    nearest = nearest_set(
        venv, wheel_set.framework, target, failed_stage, host=host, sets=sets, rows=rows, here=here
    )
    if nearest:
        nearest = nearest.also_comparing({each.name for each in unmet}, venv)
    sets = sorted(sets, key=lambda each: target_of(each) != target)
    unfit_rocm = shortfall_for(host, of_existing_environment(wheel_set))
    return Case(
        venv=venv,
        platform=wheel_set.platform,
        env=subject.env,
        host=host,
        failure=failure,
        unmet=unmet,
        nearest=nearest,
        damaged=damaged,
        sets=sets,
        unfit_rocm=unfit_rocm,
    )


def _target_to_serve(wheel_set: WheelSet, host: Host) -> str:
    """Return the target that was tested; or the machine's own, if it has no GPU of that make."""
    platform = PLATFORMS[wheel_set.platform]
    if platform.vendor and not any(platform.runs_on(gpu.vendor) for gpu in host.gpus):
        return own_target(host) or target_of(wheel_set)
    return target_of(wheel_set)


def is_for_another_vendor(venv: Venv, host: Host) -> bool:
    """Say whether the machine has a GPU, and the venv has plugins only for other makes."""
    platforms = venv.plugin_platforms()
    vendors = [*(gpu.vendor for gpu in host.gpus), *vendors_on_the_bus()]
    fits = any(platform.runs_on(vendor) for platform in platforms for vendor in vendors)
    return bool(platforms and host.gpus) and not fits and not host.wsl
