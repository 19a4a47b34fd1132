"""What on this machine would make sound wheels fail. Each function takes one fresh look.

`doctor`, the check before a download and the look after a failure all use these.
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
from wheelproof.host.model import Gpu, gibibytes
from wheelproof.host.sysfs import read, system_path
from wheelproof.platforms import Platform
from wheelproof.sets.vendors import SystemLibrary

LEAST_GPU_MEMORY = 512 << 20
LEAST_MEMORY = 1 << 30
LEAST_DISK = 1 << 30
_LOOK_SECONDS = 20

Reach = Literal["complaint", "opening", "everything"]


@dataclass(frozen=True)
class Obstacle:
    """A problem of the machine's, which counts against no set."""

    cause: str
    """Its id in the catalogue."""
    problem: str
    remedy: str
    check: MachineCheck | None = None
    """The look that found it."""
    explains: Reach = "complaint"
    """Only failures that complain of it; also any failure to open the device; or any failure."""
    library: str | None = None
    is_limit: bool = False
    """It is the back end's own limit. The other stages have run, and other sets may not meet it."""

    @classmethod
    def from_cause(cls, cause: str) -> "Obstacle":
        """Describe it in the catalogue's words."""
        found = finding(cause)
        return cls(cause, found.explanation, found.fix)

    def error(self) -> WheelproofError:
        """Return the error that ends a command because of it."""
        if self.cause == CauseId.BAD_ENVIRONMENT:
            return BadInput(self.problem, self.remedy)
        if self.is_limit or self.cause == CauseId.COMPILER_UNUSABLE:
            return CannotJudgeSet(self.problem, self.remedy)
        return CannotJudge(self.problem, self.remedy)


def held_gpu_memory(gpu: Gpu | None) -> Obstacle | None:
    """Look whether other programs hold more than half of the GPU's memory."""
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
        explains="everything" if gpu.memory_free < LEAST_GPU_MEMORY else "complaint",
    )


def unfit_driver(platform: Platform, gpu: Gpu, packages: Iterable[str]) -> Obstacle | None:
    """Look whether the GPU's driver is too old for these packages, or does not start."""
    problem = None
    needed = max((platform.least_driver.get(name, 0) for name in packages), default=0)
    major = re.match(r"\d+", gpu.driver or "")
    if major and int(major[0]) < needed:
        problem = f"the GPU's driver is {gpu.driver}, and these wheels need {needed} or later"
    elif platform.driver_test and not _python_succeeds(platform.driver_test, os.environ):
        problem = "the GPU's driver does not start, even without these wheels"
    if problem is None:
        return None
    remedy = finding(CauseId.NO_DRIVER).fix
    return Obstacle(CauseId.NO_DRIVER, problem, remedy, check="gpu", explains="opening")


def low_memory() -> Obstacle | None:
    """Look whether the system's memory is nearly used up."""
    meminfo = read(system_path("proc/meminfo")) or ""
    kilobytes = re.search(r"^MemAvailable: *(\d+)", meminfo, re.MULTILINE)
    if kilobytes is None or int(kilobytes[1]) << 10 >= LEAST_MEMORY:
        return None
    return Obstacle(
        CauseId.HOST_OUT_OF_MEMORY,
        f"only {gibibytes(int(kilobytes[1]) << 10)} of system memory is free",
        "Close other programs, and run again.",
        check="memory",
    )


def little_room(folder: Path) -> Obstacle | None:
    """Look whether the disk that holds `folder` is nearly full."""
    free = shutil.disk_usage(folder).free
    if free >= LEAST_DISK:
        return None
    problem = f"only {gibibytes(free)} is free in {folder}"
    return Obstacle(CauseId.DISK_FULL, problem, finding(CauseId.DISK_FULL).fix, check="disk")


def full_disk(folder: Path) -> Obstacle | None:
    """Look whether `folder` has little room, or takes no file at all, as when a quota is spent."""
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
    """Look whether `folder` is on a file system from which no library can be loaded."""
    if not os.statvfs(folder).f_flag & getattr(os, "ST_NOEXEC", 0):  # macOS does not tell.
        return None
    return Obstacle(
        CauseId.NOEXEC,
        f"{folder} is mounted noexec, so no library can be loaded from a venv there",
        finding(CauseId.NOEXEC).fix,
        check="noexec",
        explains="everything",
    )


def missing_system_libraries(
    libraries: Sequence[SystemLibrary], env: Mapping[str, str]
) -> list[Obstacle]:
    """Look which of these libraries, which no wheel brings, the loader does not find."""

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
    return guard.run(argv, _LOOK_SECONDS, env=env).exit_code == 0
