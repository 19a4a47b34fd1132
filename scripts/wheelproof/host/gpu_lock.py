"""Let one run at a time use each of this machine's GPUs.

Each GPU is one byte of a single file, so that a container needs only that file mounted. A run that
knows its GPUs shares the lock on the whole file, and locks their bytes. Any other locks the whole.
"""

import contextlib
import fcntl
import functools
import os
import time
import zlib
from collections.abc import Callable, Iterator, Sequence

from wheelproof.errors import CannotJudge

_MOST_HOURS = 6


@contextlib.contextmanager
def gpu_lock(gpus: Sequence[str], on_wait: Callable[[], None]) -> Iterator[None]:
    """Hold the locks of the GPUs with these identities; with none, those of all GPUs.

    If another run has one, call `on_wait` once, and wait.
    """
    # In /tmp itself, whatever TMPDIR says, so that all users of the machine meet at one file.
    path = os.environ.get("WHEELPROOF_LOCK", "/tmp/wheelproof-gpu.lock")
    with contextlib.suppress(FileExistsError):
        created = os.open(path, os.O_CREAT | os.O_EXCL)
        os.fchmod(created, 0o666)
        os.close(created)
    if not os.access(path, os.W_OK):
        gpus = []  # Locking a byte needs the right to write.
    descriptor = os.open(path, (os.O_RDWR if gpus else os.O_RDONLY) | os.O_NONBLOCK)
    try:
        deadline = None
        for take in _locks_to_take(descriptor, gpus):
            while not _succeeds(take):
                if deadline is None:
                    on_wait()
                    deadline = time.monotonic() + _MOST_HOURS * 3600
                elif time.monotonic() > deadline:
                    problem = f"another run has held {path} for {_MOST_HOURS} hours"
                    raise CannotJudge(problem, "Stop it, and run again.")
                time.sleep(0.2)
        yield
    finally:
        os.close(descriptor)


def _locks_to_take(descriptor: int, gpus: Sequence[str]) -> list[Callable[[], object]]:
    """Return a function for each lock. All runs take them in one order, so none can deadlock."""
    whole = fcntl.LOCK_SH if gpus else fcntl.LOCK_EX
    locks: list[Callable[[], object]] = []
    locks.append(functools.partial(fcntl.flock, descriptor, whole | fcntl.LOCK_NB))
    exclusive = fcntl.LOCK_EX | fcntl.LOCK_NB
    for byte in sorted(zlib.crc32(gpu.encode()) for gpu in gpus):
        locks.append(functools.partial(fcntl.lockf, descriptor, exclusive, 1, byte))
    return locks


def _succeeds(take: Callable[[], object]) -> bool:
    try:
        take()
    except (BlockingIOError, PermissionError):  # POSIX allows either for a lock that is held.
        return False
    return True
