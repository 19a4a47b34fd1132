"""A task for each that scripts/wheelproof/cli/usage/definitions.py defines."""

import sys
from pathlib import Path

from invoke.collection import Collection
from invoke.program import Program

sys.path.insert(0, str(Path(__file__).resolve().parent / "scripts"))

from wheelproof.cli.usage import COMMANDS
from wheelproof.cli.wiring.invoke_tasks import list_tasks, make_task, parse_tasks

namespace = Collection(*map(make_task, COMMANDS))

# invoke's parser cannot read `--stages a b` or `run [NAME]`, and this is the only way to add to it.
Program.parse_tasks = parse_tasks  # type: ignore[method-assign, assignment]
Program.display_with_columns = list_tasks  # type: ignore[method-assign, assignment]
