"""Let invoke read the arguments of wheelproof's commands.

invoke's own parser has no lists (`--stages a b`) and no optional positional arguments, reads
`explain --help` as a file's name, joins the words after `--` into one, and exits with 1 on bad
usage. It has no hook for that either, so tasks.py puts `parse_tasks` in the place of its method.
"""

import shlex

from invoke.exceptions import Exit
from invoke.parser.context import ParserContext
from invoke.program import Program

from wheelproof.cli.usage import build_parser
from wheelproof.cli.wiring import tool
from wheelproof.cli.wiring.chain import Invocation, split_chain
from wheelproof.cli.wiring.invoke_tasks import this_invoke
from wheelproof.errors import BadInput
from wheelproof.text import did_you_mean

_invokes_parse_tasks = Program.parse_tasks


def parse_tasks(program: Program) -> None:
    """Set the tasks that `program` will execute. Tasks from elsewhere keep invoke's parser.

    The whole chain is checked here, so that a mistake at its end shows before a long run.
    """
    tool.protect_streams()
    task_names = _task_names(program)
    words = program.core.unparsed
    if program.args.complete.value:
        _complete_last_task(program, task_names)
    elif words:
        words = words + _from_double_dash(program.argv)
    steps, others = split_chain(words, task_names)
    for step in steps:
        build_parser(step.command, f"{this_invoke().typed} {step.command.name}").parse_args(
            step.words
        )
        if step.dry:
            program.args.dry.value = True
    if others and others[0] not in task_names:
        _refuse_unknown_task(others[0], task_names)
    program.core.unparsed = others
    _invokes_parse_tasks(program)
    program.tasks[:0] = [_as_parsed(step) for step in steps]


def _task_names(program: Program) -> set[str]:
    """Return every word that names a task, aliases included."""
    names: set[str] = set()
    for name, aliases in program.collection.task_names.items():
        names.update([name, *aliases])
    return names


def _from_double_dash(argv: list[str]) -> list[str]:
    """Return `--` and the words after it, which invoke has kept only as one string."""
    if "--" not in argv:
        return []
    return argv[argv.index("--") :]


def _as_parsed(step: Invocation) -> ParserContext:
    """Return what makes invoke call the step's task with `typed=WORDS`."""
    parsed = ParserContext(name=step.command.name)
    parsed.add_arg("typed", kind=list)
    for word in step.words:
        parsed.args["typed"].value = word
    return parsed


def _complete_last_task(program: Program, task_names: set[str]) -> None:
    """Cut the line that is being completed down to its last task and its last word."""
    words = _from_double_dash(program.argv)
    while words and words[0] not in task_names:
        del words[0]
    steps, others = split_chain(words, task_names)
    if steps and not others:
        program.core.remainder = shlex.join([steps[-1].command.name, words[-1]])


def _refuse_unknown_task(word: str, task_names: set[str]) -> None:
    listing = f"`{this_invoke().typed} --list` lists them."
    error = BadInput(f"no task is called {word!r}", did_you_mean(word, task_names, listing))
    tool.report(error)
    raise Exit(code=error.exit_status)
