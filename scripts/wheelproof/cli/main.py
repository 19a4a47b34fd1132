"""The entry points, and the one place where an error becomes a message and an exit status."""

import gc
import importlib
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from wheelproof import __version__
from wheelproof.cli import hints, streams
from wheelproof.cli.signals import on_stop_signals, stop_with_parent
from wheelproof.cli.terminal import Terminal
from wheelproof.cli.usage import COMMANDS, build_parser, format_task_list
from wheelproof.errors import BadInput, CannotJudge, Interrupted, WheelproofError, with_remedy
from wheelproof.text import did_you_mean
from wheelproof.workspace import require_working_directory


def main() -> NoReturn:
    _exit_with(lambda: _dispatch(sys.argv[1:]))


def jaxcheck() -> NoReturn:
    _exit_with(lambda: _run_task(hints.spell("jaxcheck"), "check", sys.argv[1:]))


def rocm_run() -> NoReturn:
    _exit_with(_run_users_program)


def call(argv: list[str]) -> int:
    """Do what `wheelproof ARGV` does, but leave the process's signals and streams as they are."""
    try:
        return _dispatch(argv)
    except (WheelproofError, OSError) as raised:
        return _report(with_remedy(raised))


def _dispatch(argv: list[str]) -> int:
    if not argv or argv[0] in ("-h", "--help"):
        print(format_task_list(hints.spell("wheelproof"), {}))
        return 0 if argv else BadInput.exit_status
    task = argv[0]
    if task == "--version":
        print(f"wheelproof {__version__}")
        return 0
    if task not in COMMANDS:
        remedy = did_you_mean(task, COMMANDS, "`wheelproof --help` lists them.")
        raise BadInput(f"no task is called '{task}'", remedy)
    return _run_task(hints.usage_of(task), task, argv[1:])


def _run_task(program: str, task: str, argv: list[str]) -> int:
    try:
        args = build_parser(COMMANDS[task], program).parse_args(argv)
    except SystemExit as stop:  # argparse has printed the help, or what is wrong.
        return int(stop.code or 0)
    out = Terminal(json=args.json)
    try:
        require_working_directory()
        module = importlib.import_module(f"wheelproof.cli.commands.{COMMANDS[task].__name__}")
        return int(module.run(args, out))
    except (WheelproofError, OSError) as raised:
        error = with_remedy(raised)
        out.result({"error": error.problem, "fix": error.remedy, **error.results})
        raise


def _run_users_program() -> int:
    from wheelproof.cli.rocm_run import run

    require_working_directory()
    return run(sys.argv[1:])


def _exit_with(command: Callable[[], int]) -> NoReturn:
    gc.set_threshold(100_000)  # Imports and records make many objects, and few cycles.
    streams.prepare()
    hints.take_caller()
    try:
        on_stop_signals(_interrupt)
        stop_with_parent()
        status = command()
        sys.stdout.flush()
    except Interrupted as interruption:
        status = 128 + interruption.signum
    except BrokenPipeError:
        status = 128 + signal.SIGPIPE
    except (WheelproofError, OSError) as raised:
        status = _report(with_remedy(raised))
    _ignore_stop_signals()
    streams.flush_output()
    if status == 0 and (error := streams.lost_output()):
        status = _report(error)
    gc.freeze()  # Or Python would search all of them once more as it exits.
    sys.exit(status)


def _ignore_stop_signals() -> None:
    on_stop_signals(lambda _: None)  # Unlike SIG_IGN, no child inherits this.


def _interrupt(signum: int) -> None:
    _ignore_stop_signals()  # Cleaning up is bounded, and a second signal must not cut it short.
    raise Interrupted(signum)


def _report(error: WheelproofError) -> int:
    label = "cannot judge" if isinstance(error, CannotJudge) else "error"
    Terminal(stderr=True).problem(error.problem, error.remedy, label)
    return error.exit_status
