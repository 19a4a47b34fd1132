"""The entry points, and the one place where an error becomes a message and an exit status."""

import errno
import importlib
import io
import keyword
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import NoReturn

from wheelproof import __version__
from wheelproof.errors import BadInput, CannotJudge, Interrupted, WheelproofError
from wheelproof.terminal import Terminal, print_json
from wheelproof.text import did_you_mean
from wheelproof.usage import COMMANDS, build_parser

PARENT_VARIABLE = "WHEELPROOF_PARENT"
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _module_of(task: str) -> str:
    """Return the name of the module that carries `task` out."""
    stem = task.replace("-", "_")
    if keyword.iskeyword(stem):
        stem += "_"
    return f"wheelproof.commands.{stem}"


TASKS = {task: _module_of(task) for task in COMMANDS}


def main() -> NoReturn:
    _exit_with(lambda: _dispatch(sys.argv[1:]))


def jaxcheck() -> NoReturn:
    _exit_with(lambda: _run_command("jaxcheck", "check", sys.argv[1:]))


def rocm_run() -> NoReturn:
    from wheelproof.commands import _rocm_run

    _exit_with(lambda: _rocm_run.run(sys.argv[1:]))


def _dispatch(argv: list[str]) -> int:
    task = argv[0] if argv else "--help"
    if task in TASKS:
        return _run_command(f"wheelproof {task}", task, argv[1:])
    if task == "--version":
        print(f"wheelproof {__version__}")
    elif task in ("-h", "--help"):
        print("usage: wheelproof TASK [ARGUMENT ...]\n\ntasks (each has --help):")
        for command in COMMANDS.values():
            print(f"  {command.name:<12} {command.summary}")
    else:
        remedy = did_you_mean(task, TASKS, "`wheelproof --help` lists them.")
        raise BadInput(f"no task is called '{task}'", remedy)
    return 0 if argv else 2


def _run_command(program: str, task: str, argv: list[str]) -> int:
    args = build_parser(COMMANDS[task], program).parse_args(argv)
    try:
        return int(importlib.import_module(TASKS[task]).run(args))
    except WheelproofError as error:
        if args.json:
            print_json({"error": error.problem, "fix": error.remedy})
        raise


def _interrupt(signum: int, frame: FrameType | None) -> None:
    # Cleaning up is bounded, and a second signal must not cut it short.
    for other in _STOP_SIGNALS:
        signal.signal(other, lambda *_: None)
    raise Interrupted(signum)


def _stop_with_parent(parent: int) -> None:
    """nox's child outlives it on SIGTERM and SIGKILL, so the noxfile asks us to watch."""
    while os.getppid() == parent:
        time.sleep(0.1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _prepare_process() -> None:
    for signum in _STOP_SIGNALS:
        if signum != signal.SIGHUP or signal.getsignal(signum) != signal.SIG_IGN:  # Mind nohup.
            signal.signal(signum, _interrupt)
    if (parent := os.environ.pop(PARENT_VARIABLE, "")).isdecimal():
        threading.Thread(target=_stop_with_parent, args=[int(parent)], daemon=True).start()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _exit_with(command: Callable[[], int]) -> NoReturn:
    _prepare_process()
    try:
        status = command()
        sys.stdout.flush()
    except Interrupted as interruption:
        status = 128 + interruption.signum
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 128 + signal.SIGPIPE
    except (WheelproofError, OSError) as raised:
        error = raised if isinstance(raised, WheelproofError) else _from_system(raised)
        label = "cannot judge" if isinstance(error, CannotJudge) else "error"
        Terminal(stderr=True).problem(error.problem, error.remedy, label)
        status = error.exit_status
    sys.exit(status)


def _from_system(error: OSError) -> WheelproofError:
    problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    if error.errno in (errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.ENOENT, errno.ENAMETOOLONG):
        return BadInput(problem, "Check the path.")
    return CannotJudge(problem, "Check the free disk space and the permissions, then run again.")
