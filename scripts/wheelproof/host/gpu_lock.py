"""Let one run at a time use this machine's GPU."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator

from wheelproof.errors import CannotJudge
from wheelproof.files import try_lock

_MOST_HOURS = 6


@contextlib.contextmanager
def gpu_lock(on_wait: Callable[[], None]) -> Iterator[None]:
    """Hold the machine's GPU lock. If another run has it, call `on_wait` once, and wait."""
    # In /tmp itself, whatever TMPDIR says, so that all users of the machine meet at one file.
    path = os.environ.get("WHEELPROOF_LOCK", "/tmp/wheelproof-gpu.lock")
    with contextlib.suppress(FileExistsError):
        created = os.open(path, os.O_CREAT | os.O_EXCL)
        os.fchmod(created, 0o444)
        os.close(created)
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        if not try_lock(descriptor):
            on_wait()
            _wait_for_lock(descriptor, path)
        yield
    finally:
        os.close(descriptor)


def _wait_for_lock(descriptor: int, path: str) -> None:
    deadline = time.monotonic() + _MOST_HOURS * 3600
    while not try_lock(descriptor):
        if time.monotonic() > deadline:
            problem = f"another run has held {path} for {_MOST_HOURS} hours"
            raise CannotJudge(problem, "Stop it, and run again.")
        time.sleep(0.2)
