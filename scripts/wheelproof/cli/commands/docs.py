"""Write the reference pages and the JSON Schemas from the code."""

import argparse
import functools
import textwrap

from wheelproof.cli import generated
from wheelproof.cli.terminal import Terminal
from wheelproof.cli.usage import COMMANDS, build_parser
from wheelproof.pages import reference
from wheelproof.workspace import Workspace

_WIDTH = 100


def run(args: argparse.Namespace, out: Terminal) -> int:
    workspace = Workspace.find()
    workspace.require_checkout("docs")
    stages = workspace.root / "docs/stages.md"
    commands = workspace.root / "docs/commands.md"
    files = {
        commands: generated.with_section(commands, "commands", _help_of_tasks()),
        stages: generated.with_section(stages, "stages", reference.stage_table()),
        workspace.root / "docs/troubleshooting.md": reference.troubleshooting(),
        workspace.root / "schemas/record.schema.json": reference.record_schema(),
        workspace.root / "schemas/session.schema.json": reference.session_schema(),
    }
    stale = generated.update(files, out, only_check=args.check)
    out.result({"stale": stale})
    return 1 if args.check and stale else 0


def _help_of_tasks() -> str:
    """Return a section with each task's --help, the same whatever the terminal and the Python."""
    sections = []
    for name, command in COMMANDS.items():
        parser = build_parser(command, f"wheelproof {name}")
        parser.color = False  # type: ignore[attr-defined]  # Python 3.14 would add colour.
        parser.formatter_class = functools.partial(argparse.HelpFormatter, width=_WIDTH)
        # Versions of argparse break the usage line in different places.
        usage = " ".join(parser.format_usage().split())
        usage = textwrap.fill(usage, _WIDTH, subsequent_indent=" " * 7, break_on_hyphens=False)
        parser.usage = argparse.SUPPRESS
        sections.append(f"### {name}\n\n```text\n{usage}\n\n{parser.format_help()}```")
    return "\n\n".join(sections)
