"""What the guard needs from inside the user's program: its device, error, stack and progress.

This folder is on the program's PYTHONPATH, so each Python that it starts runs this file first.
Each adds lines of JSON to one file, as `protocol.Note` describes. It imports nothing heavy.
"""

from __future__ import annotations

import contextlib
import faulthandler
import importlib.util
import json
import os
import signal
import sys
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent
_ERROR_LENGTH = 4000
_POLL_SECONDS = 0.2
_ORDER = json.loads(os.environ.get("WHEELPROOF_PROGRAM", "{}"))


def _is_main() -> bool:
    """Say whether this is the process that the guard's keeper started, and not a descendant."""
    return os.getpid() == os.getpgid(0) and os.getppid() == os.getsid(0)


def _note(**facts: Any) -> None:
    with contextlib.suppress(OSError), Path(_ORDER["folder"], "notes").open("a") as file:
        file.write(json.dumps({"is_main": _is_main(), **facts}) + "\n")


def _prove_the_device(devices: list[Any]) -> None:
    """Note whether JAX is on the intended device. If not, do not let it train for hours."""
    spec = importlib.util.spec_from_file_location("wheelproof_boot", _FOLDER.with_name("boot.py"))
    assert spec
    assert spec.loader
    boot = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(boot)
    stages = boot.load_stages()
    try:
        if _ORDER["venv"] and not Path(sys.prefix).samefile(_ORDER["venv"]):
            raise stages.check.StageFailure("other-python", f"JAX ran in {sys.prefix}")
        check = stages.check.Check(_ORDER["platform"], _ORDER["target"], {"devices": devices})
        stages.STAGES[_ORDER["stage"]].function(check)
    except stages.check.StageFailure as failure:
        _note(phase="running", error=str(failure), cause=failure.cause)
        if _is_main():
            print(f"Stopped: {failure}", file=sys.stderr, flush=True)
            os._exit(1)
    else:
        _note(phase="running", is_on_device=True)
        if _ORDER["watches_work"]:
            _watch_work(devices[0])


def _watch_work(device: Any) -> None:
    """Look for a quiet program's sign of life, in a thread that has ended before Python does."""
    ended = threading.Event()

    def look_for_life() -> None:
        while not Path(_ORDER["folder"], "show-life").exists():
            if ended.wait(_POLL_SECONDS):
                return
        with contextlib.suppress(Exception):  # Another JAX may lack these calls.
            if _completes_an_array(device.client, ended):
                _note(has_computed=True)

    def stop() -> None:
        ended.set()
        if thread.is_alive():
            thread.join(1)

    thread = threading.Thread(target=look_for_life, name="wheelproof", daemon=True)
    with contextlib.suppress(RuntimeError):  # Python may be ending already.
        threading._register_atexit(stop)  # type: ignore[attr-defined]
        thread.start()


def _completes_an_array(client: Any, ended: threading.Event) -> bool:
    """Wait until an array that does not exist yet is ready. On a hung device, none ever is."""
    old = weakref.WeakValueDictionary({id(array): array for array in client.live_arrays()})
    held: list[Any] = []
    while not ended.wait(_POLL_SECONDS):
        new = [*held, *(array for array in client.live_arrays() if id(array) not in old)]
        new = [array for array in new if not array.is_deleted()]
        with contextlib.suppress(RuntimeError):  # The program may donate one at any moment.
            if any(array.is_ready() for array in new):
                return True
        # A loop that runs ahead of the device drops each array before it is ready, so hold one.
        held = [min(new, key=lambda array: array.nbytes)] if new else []
        del new
    return False


def _after_importing_jax() -> None:
    bridge: Any = sys.modules.get("jax._src.xla_bridge")
    if all(hasattr(bridge, name) for name in ("backends", "_backends", "_get_backend_uncached")):
        backends = bridge.backends

        def open_and_prove() -> Any:
            if bridge._backends:
                return backends()
            _note(phase="opening")
            opened = backends()
            # Not jax.devices(): we may be inside its cache, which refuses to be entered again.
            _prove_the_device(bridge._get_backend_uncached().devices())
            return opened

        bridge.backends = open_and_prove
    exec(_ORDER["prelude"], {})


class _JaxWatcher:
    """An import hook that waits for JAX."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "jax":
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: Any = finder.find_spec(name, path, target)
            if spec and spec.loader:
                spec.loader.exec_module = _followed_by(spec.loader.exec_module)
                return spec
        return None


def _followed_by(load: Callable[[Any], None]) -> Callable[[Any], None]:
    def load_and_watch(module: Any) -> None:
        load(module)
        if module.__name__ == "jax":
            _after_importing_jax()

    return load_and_watch


def _watch() -> None:
    print_error = sys.excepthook

    def note_error(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
        if _is_main():
            text = f"{kind.__name__}: {error}"[:_ERROR_LENGTH]
            _note(error=text.encode(errors="replace").decode())
        print_error(kind, error, traceback)

    sys.excepthook = note_error
    sys.meta_path.insert(0, _JaxWatcher())
    # The main program has ended. Unlike atexit's, this comes before Python waits for threads.
    threading._register_atexit(lambda: _note(phase="exiting"))  # type: ignore[attr-defined]
    name = "stack" if _is_main() else f"stack-{os.getpid()}"
    stack = os.open(Path(_ORDER["folder"], name), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    faulthandler.enable(stack)
    faulthandler.register(signal.SIGURG, stack)  # A handler in C needs no GIL.


if _ORDER:
    with contextlib.suppress(OSError):
        _watch()

# Python runs only the first sitecustomize on its path, so this one hands over to any other.
sys.path[:] = [entry for entry in sys.path if entry != str(_FOLDER)]
_this = sys.modules.pop(__name__)
try:
    importlib.import_module(__name__)
finally:
    sys.modules.setdefault(__name__, _this)
