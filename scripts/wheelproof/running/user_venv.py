"""Build the venv that `install` hands to its user, and check it. That leaves no record."""

import dataclasses
import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from wheelproof.errors import BadInput, CannotJudge, WheelproofError
from wheelproof.evidence.wheels import Wheels
from wheelproof.files import write_atomically
from wheelproof.host.gpu_choice import has_device, usable_gpu
from wheelproof.host.hardware import hardware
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
from wheelproof.running.sources.fresh import installer_for
from wheelproof.sets import environment
from wheelproof.sets.failures import InstallFailed
from wheelproof.sets.installing import contents
from wheelproof.sets.installing.contents import Manifest, read_manifest
from wheelproof.sets.installing.defaults import Defaults, defaults_for, write_into_venv
from wheelproof.sets.installing.destination import Destination
from wheelproof.sets.model import Changes, Package, WheelSet, without_credentials
from wheelproof.sets.uv import run_uv
from wheelproof.sets.venv import Venv, inspect_venv
from wheelproof.stages import LINK
from wheelproof.workspace import shipped

TRAINING_EXAMPLE = "share/wheelproof/train.py"
"""Where a venv with Playground has its copy of examples/train.py."""


@dataclass(frozen=True)
class UserVenv:
    wheels: Wheels
    changes: Changes
    menagerie: str | None
    is_plain: bool
    """It gets no file of defaults, and no example."""

    def install(self, destination: Destination, observer: Observer) -> Manifest:
        """Build the venv, or finish moving up the one that a killed install left."""
        if not destination.is_built:
            self._build(destination, observer)
        destination.move_up()
        folder, session = destination.folder, self.wheels.session
        manifest = read_manifest(folder, "Install into another folder.")
        if session and manifest.session and manifest.session != without_credentials(session):
            problem = f"{folder}: it holds {session.name} as it was before its session file changed"
            raise BadInput(problem, "Delete that venv, or choose another folder.")
        return manifest

    def inspect(self, folder: Path) -> tuple[Venv, Defaults]:
        wheel_set = self.wheels.with_workarounds
        venv = inspect_venv(folder / "bin/python", environment.without_interference(os.environ))
        is_apu = wheel_set.target in hardware().apus
        return venv, defaults_for(wheel_set, venv, self.menagerie, is_apu)

    def _build(self, destination: Destination, observer: Observer) -> None:
        draft, folder, wheels = destination.draft, destination.folder, self.wheels
        name = wheels.wheel_set.name
        try:
            with installer_for(wheels.wheel_set, observer) as installer:
                resolved, packages = wheels.resolve(installer)
                installer.build(resolved, packages, draft, compile=True, prompt=folder.name)
        except InstallFailed as failure:
            problem = f"{name} does not install: {failure}"
            raise WheelproofError(problem, failure.finding.fix) from None
        # Without a pip of its own, `pip install` in the active venv would change another Python.
        run_uv("pip", "install", "--python", draft, "pip", timeout=600)

        venv, defaults = self.inspect(draft)
        written = [] if self.is_plain else [write_into_venv(defaults, draft, name)]
        if "playground" in venv.packages and not self.is_plain:
            write_atomically(draft / TRAINING_EXAMPLE, shipped("examples/train.py").read_text())
        rewritten = destination.prepare_move(*written)
        files = contents.digests(draft)
        for path, digest in contents.digests(folder).items():
            if not path.startswith(("bin/", "lib")):  # There, a file of the user's changes the set.
                files[path] = digest
        manifest = Manifest(
            format=1,
            folder=str(folder),
            session=without_credentials(wheels.session) if wheels.session else None,
            changes=self.changes,
            resolved=without_credentials(resolved),
            packages=packages,
            python=venv.version,
            files=files,
            unlike_their_wheels=sorted(set(contents.unlike_their_wheels(draft, files)) - rewritten),
        )
        manifest.write(draft)  # Last, since it marks the venv as built.


def allows_packages(wheel_set: WheelSet, packages: list[Package]) -> bool:
    try:
        with installer_for(wheel_set, Observer()) as installer:
            _, resolved = installer.resolve(wheel_set, preferred=packages)
    except InstallFailed:
        return False
    return {(p.name, p.version) for p in packages} <= {(p.name, p.version) for p in resolved}


@dataclass
class DeviceCheck:
    """`install --json` prints these fields."""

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
        result = _run_once(names, wheel_set, python, variables | check.selection, observer)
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


def _run_once(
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
    inspected = source.subject.wheel_set
    # The venv is for the set's GPU, whichever this machine has.
    target = wheel_set.target or inspected.target
    intended = replace(inspected, imports=wheel_set.imports, target=target)
    subject = dataclasses.replace(source.subject, wheel_set=intended)
    with tempfile.TemporaryDirectory(prefix="wheelproof-") as results:
        request = Request(
            source=dataclasses.replace(source, subject=subject),
            jobs=named_jobs(names),
            results=Path(results),
            tries_workarounds=False,
        )
        return pipeline.run(request, observer)
