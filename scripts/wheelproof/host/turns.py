"""Let one run at a time use this machine's GPU."""

import contextlib
import fcntl
import os
import time
from collections.abc import Callable, Iterator

from wheelproof.errors import CannotJudge

_PATIENCE_HOURS = 6


@contextlib.contextmanager
def gpu_turn(on_wait: Callable[[], None]) -> Iterator[None]:
    # In /tmp itself, whatever TMPDIR says, so that all users of the machine meet at one file.
    path = os.environ.get("WHEELPROOF_LOCK", "/tmp/wheelproof-gpu.lock")
    with contextlib.suppress(FileExistsError):
        created = os.open(path, os.O_CREAT | os.O_EXCL)
        os.fchmod(created, 0o444)
        os.close(created)
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        if not _take(descriptor):
            on_wait()
            deadline = time.monotonic() + _PATIENCE_HOURS * 3600
            while not _take(descriptor):
                if time.monotonic() > deadline:
                    problem = f"another run has held {path} for {_PATIENCE_HOURS} hours"
                    raise CannotJudge(problem, "Stop it, and run again.")
                time.sleep(0.2)
        yield
    finally:
        os.close(descriptor)


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
