"""A task for each module in scripts/wheelproof/commands/. Each forwards to `wheelproof`."""

import ast
import os
import shlex
import sys
from pathlib import Path
from typing import NoReturn

from invoke.collection import Collection
from invoke.context import Context
from invoke.parser.parser import Parser
from invoke.program import Program
from invoke.tasks import Task

SCRIPTS = Path(__file__).resolve().parent / "scripts"
namespace = Collection()


def forward(arguments: list[str]) -> NoReturn:
    os.execv(sys.executable, [sys.executable, str(SCRIPTS / "run"), "wheelproof", *arguments])


def register(name: str, summary: str | None) -> None:
    def body(context: Context) -> None:
        forward([name, *shlex.split(context.remainder)])

    body.__doc__ = summary
    namespace.add_task(Task(body, name=name))


for path in sorted(SCRIPTS.glob("wheelproof/commands/[a-z]*.py")):
    register(
        path.stem.strip("_").replace("_", "-"), ast.get_docstring(ast.parse(path.read_bytes()))
    )

# invoke's parser takes no `--flag a b` lists and misreads `TASK --help`, so once it has loaded
# this file, hand everything from the task's name on to the parser that does.
if Path(sys.argv[0]).name in ("invoke", "inv") or Path(sys.argv[0]).parent.name == "invoke":
    rest = (
        Parser(initial=Program().initial_context, ignore_unknown=True)
        .parse_argv(sys.argv[1:])
        .unparsed
    )
    if rest and rest[0] in namespace.tasks:
        forward(sys.argv[sys.argv.index(rest[0]) :])
