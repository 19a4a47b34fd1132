"""What on this machine would make sound wheels fail. Each function checks afresh.

`doctor`, the check before a download and the one after a failure all use these.
"""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from wheelproof import guard
from wheelproof.diagnosis import CauseId, MachineCheck, finding
from wheelproof.errors import BadInput, CannotJudge, CannotJudgeSet, WheelproofError
from wheelproof.host.model import Gpu, Host, gibibytes
from wheelproof.host.sysfs import search
from wheelproof.host.system_rocm import system_rocm_problem
from wheelproof.platforms import PLATFORMS, Platform
from wheelproof.sets.model import WheelSet
from wheelproof.sets.vendors import SystemLibrary, vendors

_LEAST_GPU_MEMORY = 512 << 20
_LEAST_MEMORY = 1 << 30
_LEAST_DISK = 1 << 30


@dataclass(frozen=True)
class Obstacle:
    """A problem of the machine's, which counts against no set."""

    cause: str
    """Its id in the catalogue."""
    problem: str
    remedy: str
    check: MachineCheck | None = None
    """The check that found it."""
    explains: Literal["complaint", "opening", "everything"] = "complaint"
    """Only failures that complain of it; also any failure to open the device; or any failure."""
    library: str | None = None
    is_limit: bool = False
    """It is the back end's own limit. The other stages have run, and other sets may not meet it."""

    @classmethod
    def from_cause(cls, cause: str) -> "Obstacle":
        entry = finding(cause)
        return cls(cause, entry.explanation, entry.fix)

    def error(self) -> WheelproofError:
        if self.cause == CauseId.BAD_ENVIRONMENT:
            return BadInput(self.problem, self.remedy)
        if self.is_limit or self.cause == CauseId.COMPILER_UNUSABLE:
            return CannotJudgeSet(self.problem, self.remedy)
        return CannotJudge(self.problem, self.remedy)


def require_fit_system(
    host: Host, wheel_set: WheelSet, env: Mapping[str, str], venv_parent: Path
) -> None:
    """Raise CannotJudge if the set could not be installed and loaded here, however sound it is."""
    system = PLATFORMS[wheel_set.platform].system
    if system not in (None, host.system):
        raise CannotJudge(
            f"the wheels of {wheel_set.name} are for {'macOS' if system == 'Darwin' else system}",
            f"`wheelproof sets --resolve {wheel_set.name}` checks them from any system.",
        )
    if problem := system_rocm_problem(host, wheel_set):
        raise problem
    if obstacle := full_disk(venv_parent):
        remedy = "Free some space, or point XDG_CACHE_HOME at a larger disk."
        raise CannotJudge(obstacle.problem, remedy)
    if obstacle := noexec_folder(venv_parent):
        raise obstacle.error()
    known = vendors().system_libraries
    needed = [library for library in known if library.is_needed_by(wheel_set.pins)]
    if missing := missing_system_libraries(needed, env):
        raise missing[0].error()


def held_gpu_memory(gpu: Gpu | None) -> Obstacle | None:
    if gpu is None or gpu.memory_total is None or gpu.memory_free is None:
        return None
    if gpu.memory_free >= gpu.memory_total / 2:
        return None
    return Obstacle(
        CauseId.OUT_OF_MEMORY,
        f"other programs hold the GPU's memory: {gibibytes(gpu.memory_free)} of "
        f"{gibibytes(gpu.memory_total)} is free",
        "Stop them, or unload the model that they keep, and run again.",
        check="gpu-memory",
        explains="everything" if gpu.memory_free < _LEAST_GPU_MEMORY else "complaint",
    )


def is_full(gpu: Gpu | None) -> bool:
    held = held_gpu_memory(gpu)
    return held is not None and held.explains == "everything"


def unfit_driver(platform: Platform, gpu: Gpu, packages: Iterable[str]) -> Obstacle | None:
    needed = max((platform.least_driver.get(name, 0) for name in packages), default=0)
    major = re.match(r"\d+", gpu.driver or "")
    if major and int(major[0]) < needed:
        problem = f"the GPU's driver is {gpu.driver}, and these wheels need {needed} or later"
    elif platform.driver_test and not _python_succeeds(platform.driver_test, os.environ):
        problem = "the GPU's driver does not start, even without these wheels"
    else:
        return None
    remedy = finding(CauseId.NO_DRIVER).fix
    return Obstacle(CauseId.NO_DRIVER, problem, remedy, check="gpu", explains="opening")


def low_memory() -> Obstacle | None:
    kilobytes = search("proc/meminfo", r"^MemAvailable: *(\d+)")
    if kilobytes is None or int(kilobytes) << 10 >= _LEAST_MEMORY:
        return None
    problem = f"only {gibibytes(int(kilobytes) << 10)} of system memory is free"
    remedy = "Close other programs, and run again."
    return Obstacle(CauseId.HOST_OUT_OF_MEMORY, problem, remedy, check="memory")


def little_room(folder: Path) -> Obstacle | None:
    free = shutil.disk_usage(folder).free
    if free >= _LEAST_DISK:
        return None
    problem = f"only {gibibytes(free)} is free in {folder}"
    return Obstacle(CauseId.DISK_FULL, problem, finding(CauseId.DISK_FULL).fix, check="disk")


def full_disk(folder: Path) -> Obstacle | None:
    """A folder may have room and still take no file, as when a quota is spent."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(1 << 16))
            file.flush()
    except OSError as error:
        problem = f"nothing can be written in {folder}: {error.strerror}"
        remedy = finding(CauseId.DISK_FULL).fix
        return Obstacle(CauseId.DISK_FULL, problem, remedy, check="disk", explains="everything")
    return little_room(folder)


def noexec_folder(folder: Path) -> Obstacle | None:
    if not os.statvfs(folder).f_flag & getattr(os, "ST_NOEXEC", 0):  # macOS does not tell.
        return None
    problem = f"{folder} is mounted noexec, so no library can be loaded from a venv there"
    remedy = finding(CauseId.NOEXEC).fix
    return Obstacle(CauseId.NOEXEC, problem, remedy, check="noexec", explains="everything")


def missing_system_libraries(
    libraries: Sequence[SystemLibrary], env: Mapping[str, str]
) -> list[Obstacle]:
    def loads(some: Sequence[SystemLibrary]) -> bool:
        names = [library.name for library in some]
        return _python_succeeds(f"import ctypes; list(map(ctypes.CDLL, {names}))", env)

    if sys.platform != "linux" or not libraries or loads(libraries):
        return []
    missing = []
    for library in libraries:
        if not loads([library]):
            obstacle = Obstacle(
                CauseId.MISSING_LIBRARY,
                f"this system lacks {library.name}, which wheels expect the system to have",
                f"Run `sudo apt install {library.debian}`, or `sudo dnf install {library.fedora}`.",
                check="system-library",
                library=library.name,
            )
            missing.append(obstacle)
    return missing


def _python_succeeds(program: str, env: Mapping[str, str]) -> bool:
    """Run a line of Python on our own interpreter, so that no wheel under test has a part in it."""
    argv = [sys.executable, "-I", "-S", "-c", program]
    return guard.run(argv, timeout=20, env=env).exit_code == 0
