"""Write to the terminal. Whatever is passed in stays text: no markup, no escape codes."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from wheelproof.text import printable
from wheelproof.workspace import Workspace

STYLES = {
    "ok": "green",
    "fail": "red",
    "fault": "bold red",
    "timeout": "red",
    "incomplete": "red",
    "skipped": "dim",
    "warning": "yellow",
}
_COMMAND = re.compile(r"(?<=`)(?=(?:wheelproof|jaxcheck|rocm-run)[ `])")


class Terminal:
    def __init__(self, *, stderr: bool = False) -> None:
        self.console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
        # In a checkout the commands that advice names are not on PATH.
        self._prefix = "" if Workspace.find().published else "scripts/run "

    def say(self, text: str = "", style: str = "", indent: int = 0) -> None:
        """Print prose. Only a terminal gets it wrapped, so that logs can be searched by line."""
        shown = Text(_COMMAND.sub(self._prefix, printable(text)), STYLES.get(style, style))
        if indent and self.console.is_terminal:
            self.console.print(Padding(shown, (0, 0, 0, indent), expand=False))
        else:
            self.console.print(Text(" " * indent) + shown, soft_wrap=True)

    def verbatim(self, text: str) -> None:
        """Print what is meant to be copied."""
        self.console.print(Text(printable(text)), soft_wrap=True)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        table = Table(box=None, pad_edge=False)
        for number, title in enumerate(header):
            table.add_column(Text(printable(title)), overflow="fold", no_wrap=number == 0)
        for row in rows:
            table.add_row(*(Text(printable(cell), STYLES.get(cell, "")) for cell in row))
        if self.console.is_terminal:
            self.console.print(table)
        else:
            lines = Console(width=10_000).render_lines(table, pad=False)
            self.verbatim("\n".join("".join(part.text for part in line).rstrip() for line in lines))

    def problem(self, problem: str, remedy: str, label: str = "error") -> None:
        self.say(f"{label}: {problem}", "warning" if label == "warning" else "fail")
        self.say(f"fix: {remedy}")


def print_json(value: Any) -> None:
    # Pure ASCII, so that no control character reaches a terminal.
    json.dump(msgspec.to_builtins(value, enc_hook=str), sys.stdout, indent=2)
    print()
