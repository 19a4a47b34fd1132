"""Split the words after `invoke` into tasks, each with the words that belong to it.

A word that names a task starts that task, unless it can only be a value, or is the name of a set
or a stage in a place that takes one. Everything after `--` belongs to the task before it.
"""

from collections.abc import Container
from dataclasses import dataclass, field

from wheelproof.cli.usage import COMMANDS, Command
from wheelproof.sets.files import discover
from wheelproof.stages import INSTALL, STAGES
from wheelproof.workspace import Workspace

_DRY_FLAGS = ("--dry", "-R")


@dataclass
class Invocation:
    """One command in a chain, and its arguments as they were typed."""

    command: Command
    words: list[str] = field(default_factory=list)
    dry: bool = False
    """Whether invoke's own `--dry` stood among them."""


def split_chain(words: list[str], task_names: Container[str]) -> tuple[list[Invocation], list[str]]:
    """Return the steps that `words` starts with, and the words from the first other task on."""
    left = list(words)
    steps = []
    while left and left[0] in COMMANDS and left[0] in task_names:
        command = COMMANDS[left.pop(0)]
        steps.append(_take_step(command, left, task_names))
    return steps, left


def _take_step(command: Command, left: list[str], task_names: Container[str]) -> Invocation:
    """Move the arguments of `command` from the start of `left` into a step."""
    step = Invocation(command)
    positionals_given = 0
    in_list = False
    while left and left[0] != "--":
        if left[0] in task_names and not _is_value(left[0], command, positionals_given, in_list):
            return step
        word = left.pop(0)
        if word in _DRY_FLAGS:
            step.dry = True
            continue
        step.words.append(word)
        if _looks_like_flag(word):
            flag = command.flags.get(word)
            in_list = flag is not None and flag.takes == "several"
            if flag and flag.takes != "nothing" and left and left[0] != "--":
                step.words.append(left.pop(0))
        elif not in_list:
            positionals_given += 1
    step.words += left
    left.clear()
    return step


def _looks_like_flag(word: str) -> bool:
    """Say whether argparse reads `word` as a flag. It does not, for `-` and for `-a b`."""
    name = word.partition("=")[0]
    return name.startswith("-") and name != "-" and " " not in name


def _is_value(word: str, command: Command, positionals_given: int, in_list: bool) -> bool:
    """Say whether `word`, although it names a task, is a value of `command` at this place."""
    if in_list:
        return word == INSTALL or word in STAGES
    for place, positional in enumerate(command.positionals):
        if place == positionals_given and positional.required:
            return True
        if place > 0 and positional.takes == "several":
            return False  # `run NAME site` is two tasks, whatever the sets are called.
        if place == positionals_given or positional.takes == "several":
            return word in discover(Workspace.find().folders("sessions"))
    return False
