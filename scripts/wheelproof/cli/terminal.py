"""Write to the terminal. Whatever is passed in stays text: no markup, no escape codes."""

import codecs
import contextlib
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import msgspec
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from wheelproof.cli.hints import respell_hints
from wheelproof.cli.streams import forgiving
from wheelproof.text import printable

STYLES = {
    "ok": "green",
    "emulated": "magenta",
    "ok in emulation": "magenta",
    "compiled": "cyan",
    "fail": "red",
    "fault": "bold red",
    "timeout": "red",
    "incomplete": "red",
    "skipped": "dim",
    "warning": "yellow",
}


class Terminal:
    """Standard output or standard error, for people to read."""

    def __init__(self, *, stderr: bool = False) -> None:
        stream = forgiving(sys.stderr if stderr else sys.stdout)
        self.console = Console(file=stream, markup=False, highlight=False, emoji=False)

    def say(self, text: str = "", style: str = "", indent: int = 0) -> None:
        """Print prose, with the commands in its backticks spelt as this user would type them.

        Only a terminal gets it wrapped, so that logs can be searched by line.
        """
        line = Text(printable(respell_hints(text)), STYLES.get(style, style))
        if indent and self.console.is_terminal:
            self.console.print(Padding(line, (0, 0, 0, indent), expand=False))
        else:
            self.console.print(Text(" " * indent) + line, soft_wrap=True)

    def verbatim(self, text: str) -> None:
        """Print what is meant to be copied."""
        self.console.print(Text(printable(text)), soft_wrap=True)

    @contextlib.contextmanager
    def relay(self) -> Iterator[Callable[[bytes], None]]:
        """Give a function that passes on a program's output, piece by piece; then end the line.

        A carriage return stays, for progress bars.
        """
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        last = "\n"

        def write(data: bytes) -> None:
            nonlocal last
            if text := "\r".join(map(printable, decode(data).split("\r"))):
                print(text, end="", file=self.console.file, flush=True)
                last = text[-1]

        try:
            yield write
        finally:
            if last != "\n":
                write(b"\n")

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """Print rows in columns. A cell that is a status gets its colour."""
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
        """Print what is wrong, and what to do about it."""
        self.say(f"{label}: {problem}", "warning" if label == "warning" else "fail")
        self.say(f"fix: {remedy}")


def print_json(value: Any) -> None:
    """Print `value` as JSON, in ASCII so that no control character reaches a terminal."""
    json.dump(msgspec.to_builtins(value, enc_hook=str), sys.stdout, indent=2)
    print()
