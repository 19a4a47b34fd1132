"""Stop wheelproof when the nox or invoke that started it has ended.

A child outlives a parent that is killed, and would keep the GPU with nobody watching.
"""

import os
import signal
import threading
import time

PARENT_VARIABLE = "WHEELPROOF_PARENT"


def watch_me() -> dict[str, str]:
    """Return the variables that make a child's `stop_with_parent` watch this process."""
    return {PARENT_VARIABLE: str(os.getpid())}


def stop_with_parent() -> None:
    """Arrange for a SIGTERM when the parent ends, if the parent asked for that."""
    parent = os.environ.pop(PARENT_VARIABLE, "")
    if parent.isdecimal():
        threading.Thread(target=_watch, args=[int(parent)], daemon=True).start()


def _watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
