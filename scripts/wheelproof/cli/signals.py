"""What stops wheelproof: a signal, or the end of the nox or invoke that started it.

A child outlives a parent that is killed, and would keep the GPU with nobody watching.
"""

import os
import signal
import threading
import time
from collections.abc import Callable

PARENT_VARIABLE = "WHEELPROOF_PARENT"
"""Holds the process id that `stop_with_parent` watches."""
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def on_stop_signals(handler: Callable[[int], object]) -> None:
    for signum in STOP_SIGNALS:
        if signum != signal.SIGHUP or signal.getsignal(signum) != signal.SIG_IGN:  # Mind nohup.
            signal.signal(signum, lambda signum, _: handler(signum))


def stop_with_parent() -> None:
    """Arrange for a SIGTERM when the parent ends, if the parent asked for that."""
    parent = os.environ.pop(PARENT_VARIABLE, "")
    if parent.isdecimal():
        threading.Thread(target=_watch, args=[int(parent)], daemon=True).start()


def _watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
