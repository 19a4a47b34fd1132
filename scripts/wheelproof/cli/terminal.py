"""Write to the terminal. Whatever is passed in stays text: no markup, no escape codes."""

import codecs
import contextlib
import json
import re
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text

from wheelproof.cli.hints import respell_hints
from wheelproof.cli.streams import forgiving
from wheelproof.errors import WheelproofError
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
_UNBREAKABLE = re.compile(r"""`[^`]*`|="[^"]*"|='[^']*'|/\S*(?: \S*/\S*)+""")
"""What users copy: a command, a variable's quoted value, and a path with spaces."""


class Terminal:
    def __init__(self, *, stderr: bool = False, json: bool = False) -> None:
        """With `json`, only `result` writes to standard output, and all else to standard error."""
        self._json = json
        stream = forgiving(sys.stderr if stderr or json else sys.stdout)
        self.console = Console(file=stream, markup=False, highlight=False, emoji=False)

    def result(self, value: object) -> None:
        """Print JSON, if that was asked for. It is ASCII, so it holds no control character."""
        if self._json:
            json.dump(msgspec.to_builtins(value, enc_hook=_encode), sys.stdout, indent=2)
            print()

    def say(self, text: str = "", style: str = "", indent: int = 0) -> None:
        """Print prose, with the commands in its backticks spelt as this user would type them.

        Only a terminal gets it wrapped, so that logs can be searched by line.
        """
        text = printable(respell_hints(text))
        if self.console.is_terminal:
            text = "\n".join(_wrap(line, indent, self.console.width) for line in text.split("\n"))
        else:
            text = " " * indent + text
        self.console.print(Text(text, STYLES.get(style, style)), soft_wrap=True)

    def section(self, title: str, lines: Sequence[str], style: str = "bold") -> None:
        """Print a title and indented lines, or nothing if there are no lines."""
        if lines:
            self.say(title, style)
        for line in lines:
            self.say(line, indent=2)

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
        """Print what is wrong, and the remedy. In that, a blank line sets commands apart."""
        advice, _, commands = remedy.partition("\n\n")
        self.say(f"{label}: {problem}", "warning" if label == "warning" else "fail")
        self.say(f"fix: {advice}")
        if commands:
            self.verbatim(f"\n{commands}")

    def warn(self, problem: str, remedy: str) -> None:
        self.problem(problem, remedy, "warning")


def diagnosis_lines(error: str | None, cause: str | None, fix: str | None) -> list[str]:
    return [f"error: {error}", f"cause: {cause}", f"fix: {fix}"]


def report(errors: Iterable[WheelproofError], label: str = "error") -> None:
    for error in errors:
        Terminal(stderr=True).problem(error.problem, error.remedy, label)


def _wrap(line: str, indent: int, width: int) -> str:
    """Break a line between words. The terminal folds what is still too long, so it copies whole."""
    words = line.lstrip(" ")
    margin = " " * (indent + len(line) - len(words))
    glued = _UNBREAKABLE.sub(lambda match: match[0].replace(" ", "\0"), words)
    wrapped = textwrap.fill(
        glued,
        width,
        initial_indent=margin,
        subsequent_indent=margin,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return wrapped.replace("\0", " ")


def _encode(value: object) -> object:
    if isinstance(value, WheelproofError):
        return {"error": value.problem, "fix": value.remedy}
    return str(value)
