"""What an attempt asks about the machine. Each answer comes from a fresh look."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from wheelproof.backends import Backend
from wheelproof.diagnosis import CauseId, finding
from wheelproof.errors import CannotJudge
from wheelproof.host import obstacles
from wheelproof.host.gpu_choice import choose_gpu
from wheelproof.host.kernel_log import KernelLog, oom_kills
from wheelproof.host.obstacles import Obstacle
from wheelproof.host.probe import probe_host
from wheelproof.platforms import PLATFORMS, Platform
from wheelproof.running.jobs import Job
from wheelproof.running.request import Subject
from wheelproof.sets.vendors import vendors

_RELEASE_SECONDS = 1.0
"""How long a driver gets to take back the memory of a process that has ended."""


def machine_error(problem: str) -> Obstacle:
    return Obstacle(CauseId.MACHINE_ERROR, problem, finding(CauseId.MACHINE_ERROR).fix)


class Machine:
    """Tests pass canned answers in its place."""

    def __init__(self, subject: Subject, backend: Backend, scratch: Path) -> None:
        self._subject = subject
        self._backend = backend
        self._scratch = scratch

    def obstacles(self, job: Job) -> list[Obstacle]:
        looks = []
        if job.stage.uses_device and self._backend.uses_device:
            platform = PLATFORMS[job.platform or self._subject.wheel_set.platform]
            looks += self._gpu_obstacles(platform)
        looks.append(obstacles.low_memory())
        looks.append(obstacles.full_disk(self._scratch))
        looks.append(obstacles.full_disk(Path(tempfile.gettempdir())))
        if job.cwd:  # A script's own folder may be read-only, and that explains nothing.
            looks.append(obstacles.little_room(job.cwd))
        looks.append(obstacles.noexec_folder(self._subject.venv.python.parent))
        looks += obstacles.missing_system_libraries(vendors().system_libraries, self._subject.env)
        return [obstacle for obstacle in looks if obstacle]

    def _gpu_obstacles(self, platform: Platform) -> list[Obstacle | None]:
        target, env = self._subject.wheel_set.target, self._subject.env
        try:
            choice = choose_gpu(probe_host(), platform, target, env)
            if obstacles.held_gpu_memory(choice.gpu):
                time.sleep(_RELEASE_SECONDS)  # What is held after that is not the stage's.
                choice = choose_gpu(probe_host(), platform, target, env)
        except CannotJudge as error:
            return [Obstacle(CauseId.NO_DEVICE, error.problem, error.remedy, "gpu", "opening")]
        if choice.gpu is None:
            return []
        if choice.is_assumed:
            problem = "the runtime found no GPU, and WSL does not show whether there is one"
            remedy = finding(CauseId.NO_DEVICE).fix
            return [Obstacle(CauseId.NO_DEVICE, problem, remedy, "hidden-gpu")]
        return [
            obstacles.held_gpu_memory(choice.gpu),
            obstacles.unfit_driver(platform, choice.gpu, self._subject.venv.packages),
        ]

    def oom_kills(self) -> int:
        return oom_kills()

    @contextlib.contextmanager
    def kernel_log(self) -> Iterator[Callable[[], list[str]]]:
        """Give a function that returns the kernel's messages about GPUs since the context began."""
        with KernelLog() as log:
            yield log.messages
