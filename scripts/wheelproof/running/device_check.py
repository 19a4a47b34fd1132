"""The quick check of a venv that `install` has just built. It leaves no record."""

import dataclasses
import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from wheelproof.errors import CannotJudge, WheelproofError
from wheelproof.host.gpu_choice import has_device, usable_gpu
from wheelproof.host.model import Host
from wheelproof.host.system_rocm import system_rocm_problem
from wheelproof.platforms import PLATFORMS
from wheelproof.records.model import StageResult
from wheelproof.running import pipeline
from wheelproof.running.jobs import named_jobs
from wheelproof.running.observer import Observer
from wheelproof.running.plugin_checks import warning_of_a_mix
from wheelproof.running.request import Request
from wheelproof.running.sources.existing import ExistingVenv
from wheelproof.sets.model import WheelSet
from wheelproof.stages import LINK


@dataclass
class DeviceCheck:
    """How the check went."""

    passed: bool = False
    """The basics ran on the set's device, and nothing failed."""
    failures: list[StageResult] = field(default_factory=list)
    not_checked: str | None = None
    """Why the device could not be checked."""
    selection: dict[str, str] = field(default_factory=dict)
    """The variables that choose the set's GPU, on a machine that has another too."""
    remedy: str | None = None
    """What to do if the device is there, and the machine kept it from being checked."""
    exit_status: int = 0
    """Not 0 only if the device is there: 1 for the wheels' fault, and 3 for the machine's."""


def check_device(
    wheel_set: WheelSet, python: Path, variables: dict[str, str], host: Host, observer: Observer
) -> DeviceCheck:
    """Check that the venv links and computes, with the caller's variables and these on top.

    Where the set's GPU is not to be had, as on a cluster's login node, only linking is checked.
    """
    check, names = DeviceCheck(), [LINK.name]
    platform = PLATFORMS[wheel_set.platform]
    is_there = has_device(host, platform, wheel_set.target)
    error: WheelproofError | None = None
    try:
        check.selection = usable_gpu(host, platform, wheel_set.target, os.environ).env
        names += wheel_set.framework.basics
    except CannotJudge as no_device:
        error = no_device
    try:
        if is_there and (no_rocm := system_rocm_problem(host, wheel_set)):
            raise no_rocm
        result = _run(names, wheel_set, python, variables | check.selection, observer)
    except WheelproofError as raised:
        error = error or raised
    else:
        stages = result.stored.record.stages
        check.failures = result.stored.record.failures
        unrun = [stage for stage in stages if stage.status == "skipped" and stage.name != LINK.name]
        if unrun and not check.failures:
            check.not_checked = f"{unrun[0].name} was skipped: {unrun[0].error}"
        if result.obstacle and not check.failures:
            error = error or result.obstacle.error()
    if error:
        check.not_checked = error.problem
    # WSL shows no GPU, but a failure that no obstacle explains is not that of a missing one.
    if check.failures and (is_there or not error):
        check.exit_status = 1
    elif is_there and isinstance(error, CannotJudge):
        check.remedy, check.exit_status = error.remedy, error.exit_status
    check.passed = not (check.failures or check.not_checked)
    return check


def _run(
    names: list[str],
    wheel_set: WheelSet,
    python: Path,
    variables: dict[str, str],
    observer: Observer,
) -> pipeline.RunResult:
    """Run these stages once each, with no workaround that the user's programs would not have."""
    source = ExistingVenv.inspect(python, wheel_set.platform, None, None, variables=variables)
    if warning := warning_of_a_mix(source.subject.venv.packages):
        observer.note(f"warning: {warning}")
    found = source.subject.wheel_set
    # The venv is for the set's GPU, whichever this machine has.
    intended = replace(found, imports=wheel_set.imports, target=wheel_set.target or found.target)
    subject = dataclasses.replace(source.subject, wheel_set=intended)
    with tempfile.TemporaryDirectory(prefix="wheelproof-") as results:
        request = Request(
            source=dataclasses.replace(source, subject=subject),
            jobs=named_jobs(names),
            results=Path(results),
            tries_workarounds=False,
        )
        return pipeline.run(request, observer)
