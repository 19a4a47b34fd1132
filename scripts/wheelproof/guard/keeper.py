"""The parent of one guarded process. It leaves nothing running, however the guard ends.

The guard holds the other end of the keeper's lifeline. When that closes, on purpose or because
the guard was killed, or when the process exits, the keeper kills every descendant and reports.
It runs as a script, and each stage pays for its start. So it does without json, pathlib and
subprocess, whose imports would add half to that time.
"""

import contextlib
import ctypes
import marshal
import os
import resource
import select
import signal
import sys
import time

MARKER = "WHEELPROOF_GUARD"
GIVE_UP_SECONDS = 8.0
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_LINUX = sys.platform == "linux"


def kill_marked(marker: str) -> bool:
    """Kill the processes that inherited `marker`, and say whether there were any."""
    import psutil

    found = False
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.environ().get(MARKER) == marker:
                process.kill()
                found = True
    return found


def _kill_descendants() -> None:
    import psutil

    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            process.kill()


def _reap(codes: dict[int, int]) -> bool:
    """Collect exit codes, and say whether any child is left.

    Only `waitpid` can tell: a process with one thread stuck in a driver looks like a zombie.
    """
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    except ChildProcessError:
        return False
    return True


def _sweep(group: int, marker: str) -> bool:
    """Kill all that the process started, and say whether something outlived SIGKILL."""
    with contextlib.suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    deadline = time.monotonic() + GIVE_UP_SECONDS
    # Linux hands orphans to us, the subreaper. Elsewhere only their environment gives them away.
    while _reap({}) | (not _LINUX and kill_marked(marker)):
        if time.monotonic() > deadline:
            return True
        _kill_descendants()
        time.sleep(0.02)
    return False


def _forbid_core_dumps() -> None:
    limit = 0
    with contextlib.suppress(OSError), open("/proc/sys/kernel/core_pattern") as pattern:
        # Linux ignores a limit of 0 when cores are piped to a program, but honours 1.
        piped = pattern.read().startswith("|")
        limit = int(piped and resource.getrlimit(resource.RLIMIT_CORE)[1] != 0)
    resource.setrlimit(resource.RLIMIT_CORE, (limit, limit))


def _start(argv: list[str], env: dict[str, str], cwd: str) -> int:
    """Start the process as the leader of a new group, and return its id."""
    if pid := os.fork():
        return pid
    try:
        _prepare_child()
        os.chdir(cwd)
        os.execvpe(argv[0], argv, env)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        print(f"cannot start {argv[0]}: {reason}", file=sys.stderr, flush=True)
    finally:
        os._exit(127)


def _prepare_child() -> None:
    os.setpgid(0, 0)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    if _LINUX:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        # When memory runs out, the kernel should take the stage and not the user's desktop.
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")


def _wait(pid: int, lifeline: int, signals: int) -> int | None:
    """Return the process's exit code, or None once we are told to stop it."""
    codes: dict[int, int] = {}
    while True:
        ready = select.select([lifeline, signals], [], [])[0]
        stop = lifeline in ready or any(s != signal.SIGCHLD for s in os.read(signals, 512))
        _reap(codes)
        if stop or pid in codes:
            return codes.get(pid)


def main(lifeline: int, report: int) -> None:
    with os.fdopen(lifeline, "rb", closefd=False) as file:
        order = marshal.load(file)
    os.set_inheritable(lifeline, False)
    os.set_inheritable(report, False)
    sys.path.append(order["psutil"])
    if _LINUX:
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    _forbid_core_dumps()
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    for signum in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(signum, lambda *_: None)
    pid = _start(order["argv"], order["env"], order["cwd"])
    code = _wait(pid, lifeline, signals)
    survived = _sweep(pid, order["env"][MARKER])
    with contextlib.suppress(BrokenPipeError):
        os.write(report, marshal.dumps((code, survived)))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
