"""Offer wheelproof's tasks through invoke, which only splits a chain and hands the words on.

invoke's own parser has no lists (`--stages a b`) and no optional positional arguments, and exits
with 1 on bad usage. It has no hook for that, so tasks.py puts `parse_tasks` in place of its method.
"""

import io
import os
import re
import shlex
import signal
import subprocess
from collections.abc import Callable, Container, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from typing import Any

from invoke.context import Context
from invoke.exceptions import Exit
from invoke.program import Program
from invoke.tasks import Task

from wheelproof.cli import hints
from wheelproof.cli.signals import STOP_SIGNALS, on_stop_signals
from wheelproof.cli.usage import COMMANDS, build_parser, format_task_list
from wheelproof.cli.wiring import tool
from wheelproof.errors import BadInput
from wheelproof.sets.files import discover
from wheelproof.stages import INSTALL, STAGES
from wheelproof.text import did_you_mean
from wheelproof.workspace import Workspace, working_directory

_DRY_FLAGS = ("--dry", "-R")
_invokes_parse_tasks = Program.parse_tasks


def make_task(name: str) -> Task[Callable[..., None]]:
    """Return a task that others can call too: `run(context, NAME, stages=["link"], json=True)`."""

    def body(context: Context, *words: object, typed: Sequence[str] = (), **flags: object) -> None:
        _execute(context, name, [*typed, *map(str, words), *_keywords_as_flags(flags)])

    body.__doc__ = COMMANDS[name].__doc__
    return Task(body, name=name, positional=[])


def list_tasks(program: Program, pairs: Sequence[tuple[str, str | None]], extra: str = "") -> None:
    """Print what `wheelproof --help` does. invoke itself would sort the tasks by name."""
    print(format_task_list(_this_invoke(), dict(pairs)))


def parse_tasks(program: Program) -> None:
    """Set the tasks that `program` will execute. Tasks from elsewhere keep invoke's parser.

    The whole chain is checked here, so that a mistake at its end shows before a long run.
    """
    tool.protect_streams()
    aliases = program.collection.task_names
    task_names = set(aliases).union(*aliases.values())
    words = program.core.unparsed
    # invoke keeps the words after `--` only as one string.
    rest = program.argv[program.argv.index("--") :] if "--" in program.argv else []
    if program.args.complete.value:
        _complete_flags(rest)  # It exits if the line ends in a flag.
    if program.args.help.value in COMMANDS:
        words = [program.args.help.value, "--help"]
    if not (words or any(program.args[flag].value for flag in ("help", "list", "complete"))):
        program.args.list.set_value(True, cast=False)  # Or it shows its own options, and no task.
    if any(word in _DRY_FLAGS for word in words):
        program.args.dry.value = True
        words = [word for word in words if word not in _DRY_FLAGS]
    steps, others = split_chain(words, task_names)
    if steps and not others:
        steps[-1] += rest
    for name, *arguments in steps:
        build_parser(COMMANDS[name], f"{_this_invoke()} {name}").parse_args(arguments)
    if others and others[0] not in task_names:
        remedy = did_you_mean(others[0], task_names, f"`{_this_invoke()} --list` lists them.")
        raise Exit(code=tool.report(BadInput(f"no task is called {others[0]!r}", remedy)))
    program.core.unparsed = others
    _invokes_parse_tasks(program)
    calls: list[Any] = [(name, {"typed": arguments}) for name, *arguments in steps]
    program.tasks[:0] = calls


def split_chain(words: list[str], task_names: Container[str]) -> tuple[list[list[str]], list[str]]:
    """Return each of wheelproof's tasks with its arguments, and the words from any other on."""
    steps: list[list[str]] = []
    for place, word in enumerate(words):
        if steps and (word not in task_names or _is_argument(word, steps[-1])):
            steps[-1].append(word)
        elif word in COMMANDS:
            steps.append([word])
        else:
            return steps, words[place:]
    return steps, []


def _is_argument(word: str, step: list[str]) -> bool:
    """Say whether `word`, although it names a task, belongs to the step before it.

    It does if the step is not whole without it, or takes a set or a stage there and it names one.
    """
    before, after = _try_parsing(step), _try_parsing([*step, word])
    if before is None:
        return True  # The step is not whole without it.
    if after is None:
        return False
    changed = {key for key in after if after[key] != before[key]}
    if changed & {"name", "names", "record"}:
        return word in discover(Workspace.find().folders("sessions"))
    return bool(changed & {"stages", "need"}) and word in (INSTALL, *STAGES)


def _try_parsing(step: list[str]) -> dict[str, object] | None:
    """Return what the step's task would get, or None if its parser would exit. Prints nothing."""
    unseen = io.StringIO()
    with redirect_stdout(unseen), redirect_stderr(unseen), suppress(SystemExit):
        return vars(build_parser(COMMANDS[step[0]], step[0]).parse_args(step[1:]))
    return None


def _complete_flags(line: list[str]) -> None:
    names = [word for word in line if word in COMMANDS]
    if names and line[-1].startswith("-"):
        text = build_parser(COMMANDS[names[-1]], names[-1]).format_help()
        flags = re.findall(r"^  (--[\w-]+)", text, re.MULTILINE)
        if line[-1] not in flags:  # After a whole flag, the shell offers files.
            print("\n".join(flags))
        raise Exit


def _this_invoke() -> str:
    """Return invoke as the user would start it again. It looks for tasks.py upwards."""
    here = working_directory()
    is_inside = here and here.is_relative_to(tool.ROOT)
    return tool.as_typed("invoke", [] if is_inside else ["-r", str(tool.ROOT)])


def _keywords_as_flags(flags: dict[str, object]) -> list[str]:
    words = []
    for keyword, value in flags.items():
        flag = "--" + keyword.replace("_", "-")
        if value is True:
            words.append(flag)
        elif isinstance(value, list | tuple):
            words += [f"{flag}={item}" for item in value]
        elif value is not None and value is not False:
            words.append(f"{flag}={value}")
    return words


def _execute(context: Context, name: str, words: list[str]) -> None:
    only_show = context.config.run.dry
    if only_show and name == "submit":
        only_show, words = False, ["--dry-run", *words]
    command = ["wheelproof", name, *words]
    if only_show or context.config.run.echo:
        print(hints.launched(shlex.join(command)))
    if not only_show and (status := _run_child(command)):
        raise Exit(code=status)


def _run_child(command: list[str]) -> int:
    """Run wheelproof to its end, pass on the signals that stop it, and return its exit status.

    `context.run` would put pipes between it and the terminal, and not wait for it on SIGTERM.
    """
    env = os.environ | tool.variables_for_wheelproof("invoke", _this_invoke())
    child = subprocess.Popen([*tool.RUN, *command], env=env, close_fds=False)  # `explain <(dmesg)`
    received = []

    def pass_on(signum: int) -> None:
        received.append(signum)
        child.send_signal(signum)

    handlers = {signum: signal.getsignal(signum) for signum in STOP_SIGNALS}
    on_stop_signals(pass_on)
    status = child.wait()
    for signum, handler in handlers.items():
        signal.signal(signum, handler)
    if received:
        return 128 + received[0]
    return 128 - status if status < 0 else status
