"""The helper process that answers native/libraries.c."""

import contextlib
import importlib
import os
import pickle
import signal
import sys
import traceback
import warnings

from wheelproof.emulator.libraries import caller
from wheelproof.emulator.libraries.caller import WORDS, MessageKind, Unsupported

_LIBRARIES = ("blas", "convolution", "fft", "solvers")


def answer(kind: MessageKind, data: bytes) -> tuple[MessageKind, bytes]:
    from wheelproof.emulator.libraries.signatures import ENTRY_POINTS

    if kind is MessageKind.CALL:
        name, job = data[WORDS.size :].decode(), None
    else:
        name, job = pickle.loads(data)
    if name not in ENTRY_POINTS:
        return MessageKind.LACKING, f"the call {name}".encode()
    try:
        if job is None:
            job = ENTRY_POINTS[name].bind(WORDS.unpack_from(data))
            if ENTRY_POINTS[name].is_work:
                return MessageKind.JOB, pickle.dumps((name, job))
        job()
    except Unsupported as what:
        return MessageKind.LACKING, f"{name} with {what}".encode()
    except ConnectionError:
        raise
    except Exception as error:
        traceback.print_exc()
        return MessageKind.FAILED, f"its {name} raised {error!r}".encode()
    return MessageKind.DONE, b""


def main() -> None:
    """The argument is the folder of packages.py."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # It ends when its caller does.
    warnings.simplefilter("ignore")  # NaN and overflow are results like any other.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Idle ones spin, on the cores that kernels need.
    sys.path.insert(0, sys.argv[1])
    for library in _LIBRARIES:
        importlib.import_module(f"{__package__}.{library}")
    with contextlib.suppress(ConnectionError):
        while True:
            caller.send(*answer(*caller.receive()))
    os._exit(0)
