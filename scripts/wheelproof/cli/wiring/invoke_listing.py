"""Let `invoke --list` show the everyday tasks first. invoke itself sorts them all by name."""

from collections.abc import Sequence

from invoke.program import Program

from wheelproof.cli.usage import EVERYDAY

_invokes_display = Program.display_with_columns


def display_with_columns(
    program: Program, pairs: Sequence[tuple[str, str | None]], extra: str = ""
) -> None:
    """Print the tasks' names and summaries, in two groups."""
    summaries = dict(pairs)
    if everyday := [(name, summaries.pop(name)) for name in EVERYDAY if name in summaries]:
        print("Everyday tasks:\n")
        program.print_columns(everyday)
        print("Other tasks:\n")
        program.print_columns(list(summaries.items()))
    else:
        _invokes_display(program, pairs, extra)
