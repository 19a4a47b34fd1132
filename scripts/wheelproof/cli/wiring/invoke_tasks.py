"""Make an invoke task of a command's definition."""

import os
import shlex
import signal
import subprocess
from collections.abc import Callable, Sequence
from types import FrameType

from invoke.context import Context
from invoke.exceptions import Exit
from invoke.parser.argument import Argument
from invoke.tasks import Task

from wheelproof.cli import hints
from wheelproof.cli.usage import Command, Option
from wheelproof.cli.wiring import tool
from wheelproof.workspace import working_directory

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_KINDS = {"nothing": bool, "one": str, "one each time": list, "several": list}


class CommandTask(Task[Callable[..., None]]):
    """The task of one command.

    Another task calls it with the positional arguments in order and the flags by name:
    `run(context, "cpu-jax0.11.1", stages=["link", "devices"], json=True)`.
    """

    def __init__(self, command: Command) -> None:
        def body(
            context: Context, *values: object, typed: Sequence[str] = (), **flags: object
        ) -> None:
            _execute(context, command, [*typed, *map(str, values), *_as_words(flags)])

        body.__doc__ = _docstring(command)
        super().__init__(body, name=command.name, positional=[])
        self.command = command

    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[Argument]:
        """Return the flags, which invoke shows in its help and completes in the shell."""
        arguments = []
        for name, flag in self.command.flags.items():
            kind = _KINDS[flag.takes]
            text = flag.explanation
            if kind is list:  # invoke shows these as if they took no value.
                text = f"{_values_of(flag)}: {text}"
            arguments.append(Argument(name.removeprefix("--"), kind=kind, help=text))
        return arguments


def this_invoke() -> hints.Caller:
    """Return invoke as the user would start it again. It looks for tasks.py upwards."""
    here = working_directory()
    if here and here.is_relative_to(tool.ROOT):
        return tool.as_typed("invoke", [])
    return tool.as_typed("invoke", ["-r", str(tool.ROOT)])


def _docstring(command: Command) -> str:
    """Return the description, and the positional arguments, which invoke's help leaves out."""
    lines = [command.description]
    if command.positionals:
        lines += ["", "Arguments:"]
    for positional in command.positionals:
        label = _values_of(positional)
        if not positional.required:
            label = f"[{label}]"
        lines.append(f"{label}: {positional.explanation}")
    return "\n".join(lines)


def _values_of(option: Option) -> str:
    """Return what stands for the values of `option` in help, such as `STAGE ...`."""
    label = option.metavar or option.name.removeprefix("--").upper()
    if option.takes == "several":
        return f"{label} ..."
    return label


def _as_words(flags: dict[str, object]) -> list[str]:
    """Return keyword arguments as the flags that they stand for."""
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


def _execute(context: Context, command: Command, words: list[str]) -> None:
    """Run the command, or under `--dry` show it. A failure ends invoke with the same status."""
    dry = context.config.run.dry
    if dry and command.dry_flag:
        words = [command.dry_flag, *words]
    arguments = ["wheelproof", command.name, *words]
    if dry and not command.dry_flag:
        print(hints.launched(shlex.join(arguments)))
        return
    if context.config.run.echo:
        print(hints.launched(shlex.join(arguments)))
    status = _run_child(arguments)
    if status != 0:
        raise Exit(code=status)


def _run_child(arguments: list[str]) -> int:
    """Run wheelproof to its end, pass on the signals that stop it, and return its exit status.

    `context.run` would put pipes between it and the terminal, and not wait for it on SIGTERM.
    """
    child = subprocess.Popen(
        tool.command_line(*arguments),
        env=os.environ | tool.variables_for_wheelproof(this_invoke()),
        close_fds=False,  # For `explain <(dmesg)`.
    )
    received = []

    def pass_on(signum: int, frame: FrameType | None) -> None:
        received.append(signum)
        child.send_signal(signum)

    handlers = {signum: signal.getsignal(signum) for signum in _STOP_SIGNALS}
    for signum in _STOP_SIGNALS:
        if signum != signal.SIGHUP or handlers[signum] != signal.SIG_IGN:  # Mind nohup.
            signal.signal(signum, pass_on)
    status = child.wait()
    for signum, handler in handlers.items():
        signal.signal(signum, handler)
    if received:
        return 128 + received[0]
    if status < 0:
        return 128 - status
    return status
