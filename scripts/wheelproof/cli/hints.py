"""Spell a command the way that the user starts commands.

The project's own text says `wheelproof TASK ...`, which in a clone is not on PATH.
tasks.py and the noxfile import this, so it uses the standard library alone.
"""

import os
import re
import shlex
import shutil
import sysconfig
from pathlib import Path

from wheelproof.workspace import shown

LAUNCHER = Path(__file__).resolve().parents[2] / "run"
"""scripts/run, which exists only in a clone."""
CALLER_VARIABLE = "WHEELPROOF_CALLER"
"""Names the tool that started wheelproof, and what the user types for it: `nox:scripts/run nox`."""
NOT_NAMED = "WHEELPROOF_NOT_NAMED"
"""The variable by which nox tells `run` that a tag or a keyword chose the set."""
LEFT_OUT = 77
"""The exit status by which `run` answers that such a set is too dangerous to start."""
_HINT = re.compile(r"(?<=`)(?:wheelproof|jaxcheck|rocm-run)(?: [^`]*)?(?=`)")
_VARIABLE = re.compile(r"\w+=\w+ ")
_UV_HINT = re.compile(r"(?<=`)uv(?= cache )")
"""Commands for the cache of the uv that comes with wheelproof, which may be the user's only one."""

_tool = _typed = ""


def take_caller() -> None:
    """Learn the caller from the environment, and remove it so that no program inherits it."""
    global _tool, _typed
    _tool, _, _typed = os.environ.pop(CALLER_VARIABLE, "").partition(":")


def respell_hints(text: str) -> str:
    text = _HINT.sub(lambda hint: spell(hint[0]), text)
    return _UV_HINT.sub(lambda hint: _installed_program(hint[0]), text)


def spell(command: str) -> str:
    """Return `command`, which runs wheelproof, jaxcheck or rocm-run, spelt for this user."""
    if variable := _VARIABLE.match(command):
        return variable[0] + spell(command[variable.end() :])
    program, _, arguments = command.partition(" ")
    task, _, task_arguments = arguments.partition(" ")
    if program != "wheelproof" or not task or not _tool:
        return launched(command)
    if _tool == "nox" and task == "run":
        if task_arguments and not task_arguments.startswith("-"):
            name, _, flags = task_arguments.partition(" ")
            return f"{_typed} -s {name} -- {flags}".removesuffix(" -- ")
        return f"{_typed} -- {task_arguments}".removesuffix(" -- ")
    invoke = _typed if _tool == "invoke" else launched("invoke")
    return f"{invoke} {'--list' if task == '--help' else arguments}"


def usage_of(task: str) -> str:
    if _tool == "nox" and task == "run":
        return f"{_typed} [-s NAME] --"
    return spell(f"wheelproof {task}")


def launched(command: str) -> str:
    """Return `command` behind scripts/run, or where wheelproof is installed, as it can be typed."""
    if LAUNCHER.is_file():
        return f"{shell_word(LAUNCHER)} {command}"
    program, blank, arguments = command.partition(" ")
    return f"{_installed_program(program)}{blank}{arguments}"


def _installed_program(name: str) -> str:
    """Return the path of a program that is installed beside wheelproof, unless PATH leads to it."""
    beside, on_path = Path(sysconfig.get_path("scripts"), name), shutil.which(name)
    # uvx puts a program from uv's cache on PATH, but only for one command.
    is_lent = on_path and "/archive-v" in on_path
    if not beside.is_file() or (on_path and beside.samefile(on_path) and not is_lent):
        return name
    return shell_word(beside)


def shell_word(path: Path) -> str:
    """Return the word that makes a shell in the working directory run the file at `path`."""
    word = shown(path)
    return shlex.quote(word if os.sep in word else f"./{word}")
