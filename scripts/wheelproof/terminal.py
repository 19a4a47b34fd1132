"""Write to the terminal. Whatever is passed in stays text: no markup, no escape codes."""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO, cast

import msgspec
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from wheelproof.text import printable
from wheelproof.workspace import shown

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


class _Forgiving:
    """A stream whose reader may leave. A closed terminal or pipe must not cost a run its record."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> None:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


class Terminal:
    def __init__(self, *, stderr: bool = False) -> None:
        stream = cast(TextIO, _Forgiving(sys.stderr if stderr else sys.stdout))
        self.console = Console(file=stream, markup=False, highlight=False, emoji=False)
        # In a checkout the commands that advice names are not on PATH.
        launcher = Path(__file__).resolve().parents[1] / "run"
        self._prefix = f"{shlex.quote(shown(launcher))} " if launcher.is_file() else ""

    def say(self, text: str = "", style: str = "", indent: int = 0) -> None:
        """Print prose. Only a terminal gets it wrapped, so that logs can be searched by line."""
        line = Text(_COMMAND.sub(lambda _: self._prefix, printable(text)), STYLES.get(style, style))
        if indent and self.console.is_terminal:
            self.console.print(Padding(line, (0, 0, 0, indent), expand=False))
        else:
            self.console.print(Text(" " * indent) + line, soft_wrap=True)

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
