"""Let one run at a time use each of this machine's GPUs.

Each GPU is one byte of a single file, so that a container needs only that file mounted. A run that
knows its GPUs shares the lock on the whole file, and locks their bytes. Any other locks the whole.

A GPU's index will not do as its name: a scheduler or a container shows each job its own GPU as
number 0. The names that are used identify the machine, so they never go into a record.
"""

import contextlib
import fcntl
import os
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence

from wheelproof.errors import CannotJudge
from wheelproof.host.gpu_choice import users_selection
from wheelproof.host.gpus import Identity, amd_identities, nvidia_identities
from wheelproof.platforms import Platform

_MOST_HOURS = 6


def gpus_opened(platform: Platform, env: Mapping[str, str]) -> list[str]:
    """Name the GPUs that the runtime sees with these variables. Empty if that cannot be told."""
    if any(name.startswith("JAX_") and name.endswith("_VISIBLE_DEVICES") for name in env):
        env = {}  # JAX selects too, in a way of its own. So count all GPUs as opened.
    visible = []
    is_order_known = True
    if platform.runs_on("amd"):
        visible = amd_identities()
    elif platform.runs_on("nvidia"):
        visible = nvidia_identities()
        # nvidia-smi goes by the bus, but CUDA puts the fastest card first unless told otherwise.
        are_alike = len({gpu.model for gpu in visible}) == 1
        is_order_known = are_alike or env.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    for value in users_selection(platform, env).values():
        visible = _selected(visible, value, is_order_known=is_order_known)
    return [gpu.name for gpu in visible]


def _selected(gpus: list[Identity], value: str, *, is_order_known: bool) -> list[Identity]:
    """Return the GPUs that a list of indexes and UUIDs names, or none if any word is unclear."""
    selected = []
    for word in value.replace(",", " ").split():
        if word.isdecimal():
            matches = gpus[int(word) : int(word) + 1] if is_order_known else []
        else:
            matches = [gpu for gpu in gpus if gpu.uuid.lower().startswith(word.lower())]
        if len(matches) != 1:
            return []
        selected += matches
    return selected


@contextlib.contextmanager
def gpu_lock(gpus: Sequence[str], on_wait: Callable[[], None]) -> Iterator[None]:
    """Lock these GPUs, or with none all GPUs. If another run has one, call `on_wait` and wait."""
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
        deadline = time.monotonic() + _MOST_HOURS * 3600
        if not _try_to_lock(descriptor, gpus):
            on_wait()
        while not _try_to_lock(descriptor, gpus):  # A lock that it has already, it keeps.
            if time.monotonic() > deadline:
                problem = f"another run has held {path} for {_MOST_HOURS} hours"
                raise CannotJudge(problem, "Stop it, and run again.")
            time.sleep(0.2)
        yield
    finally:
        os.close(descriptor)


def _try_to_lock(descriptor: int, gpus: Sequence[str]) -> bool:
    """Take the locks up to the first that is held. All runs go in one order, so none deadlocks."""
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if gpus else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        for byte in sorted(zlib.crc32(gpu.encode()) for gpu in gpus):
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
    except (BlockingIOError, PermissionError):  # POSIX allows either for a lock that is held.
        return False
    return True
