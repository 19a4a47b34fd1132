"""A task for each command that scripts/wheelproof/cli/usage/definitions.py defines."""

import sys
from pathlib import Path

from invoke.collection import Collection
from invoke.program import Program

sys.path.insert(0, str(Path(__file__).resolve().parent / "scripts"))

from wheelproof.cli.usage import COMMANDS
from wheelproof.cli.wiring.invoke_listing import display_with_columns
from wheelproof.cli.wiring.invoke_parsing import parse_tasks
from wheelproof.cli.wiring.invoke_tasks import CommandTask

namespace = Collection()
for command in COMMANDS.values():
    namespace.add_task(CommandTask(command))

# invoke's parser cannot read `--stages a b` or `run [NAME]`, and this is the only way to add to it.
Program.parse_tasks = parse_tasks  # type: ignore[method-assign, assignment]
Program.display_with_columns = display_with_columns  # type: ignore[method-assign, assignment]
