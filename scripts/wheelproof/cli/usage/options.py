"""The flags that several tasks share, and the checks of their values."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from wheelproof import limits
from wheelproof.stages import SUITES
from wheelproof.text import PYTHON, VARIABLE

Flags = argparse._ActionsContainer
"""A parser, or a group of its flags. argparse has no public name for the two."""

_WEEK = 7 * 24 * 3600
_BACKENDS = {
    "--emulate": ("emulated", "run the GPU's machine code on the CPU; needs no GPU or ROCm"),
    "--compile-only": ("compile-only", "only compile for the set's target; needs no GPU or ROCm"),
}
"""Each flag's key in `backends.BACKENDS`, and its help."""


def number(kind: type[int] | type[float], least: float, most: float) -> Callable[[str], float]:
    """Return a converter that takes a number from `least` to `most`."""

    def convert(text: str) -> float:
        try:
            if least <= kind(text) <= most:
                return kind(text)
        except ValueError:
            pass
        noun = "a whole number" if kind is int else "a number"
        raise argparse.ArgumentTypeError(f"{text!r} is not {noun} from {least:,} to {most:,}")

    return convert


def matching(pattern: str, example: str) -> Callable[[str], str]:
    """Return a converter that takes text of the form `pattern`, less the spaces around it."""

    def convert(text: str) -> str:
        if not re.fullmatch(pattern, text.strip(), re.DOTALL):
            raise argparse.ArgumentTypeError(f"{text!r} is not of the form {example}")
        return text.strip()

    return convert


seconds = number(float, 0.1, _WEEK)
amount = number(int, 1, 10**9)


def amounts(text: str) -> list[float]:
    """Convert one amount, or several with commas between them."""
    return [amount(part) for part in text.split(",")]


def add_switch(flags: Flags, name: str, help: str) -> None:
    flags.add_argument(name, action="store_true", help=help)


def add_out(flags: Flags, help: str, default: Path | None = None) -> None:
    flags.add_argument("--out", type=Path, default=default, metavar="DIR", help=help)


def add_python(flags: Flags) -> None:
    flags.add_argument(
        "--python",
        type=matching(PYTHON, "3.13"),
        metavar="VERSION",
        help="use another Python than the set names",
    )


def add_variables(flags: Flags, name: str = "--env", purpose: str = "on the record") -> None:
    flags.add_argument(
        name,
        action="append",
        type=matching(f"{VARIABLE}=.*", "NAME=value"),
        default=[],
        dest="variables",
        metavar="K=V",
        help=f"set a variable, {purpose}; repeatable",
    )


def add_backend(flags: Flags, name: str) -> None:
    key, help = _BACKENDS[name]
    flags.add_argument(name, action="store_const", const=key, dest="backend", help=help)


def add_time_limits(flags: Flags, default: int | None = None, of: str = "a stage") -> None:
    """Add --timeout and --pause. With no default, the limit depends on what is run."""
    usual = default or f"{limits.DEFAULT_TIMEOUT}; none for your own program with --stall or --for"
    flags.add_argument(
        "--timeout",
        type=seconds,
        default=default,
        metavar="S",
        help=f"seconds that {of} may take (default: {usual})",
    )
    flags.add_argument(
        "--pause",
        type=number(float, 0, _WEEK),
        default=limits.DEFAULT_PAUSE,
        metavar="S",
        help="the longest wait for the GPU to recover from a fault (default: %(default)s)",
    )


def add_program(flags: Flags, script_help: str) -> None:
    """Add --script and --command to a group of flags that exclude each other."""
    flags.add_argument("--script", type=Path, metavar="FILE", help=script_help)
    flags.add_argument(
        "--command",
        metavar="TEXT",
        help="guard this command line, run in the venv without a shell, and show its output",
    )


def add_program_limits(flags: Flags) -> None:
    flags.add_argument(
        "--stall", type=seconds, metavar="S", help="end your program after S seconds without output"
    )
    flags.add_argument(
        "--for",
        type=seconds,
        dest="pass_after",
        metavar="S",
        help="stop your program at its first sign of life after S seconds, as a pass",
    )


def add_repeat(flags: Flags, help: str) -> None:
    repeats = number(int, 1, limits.MAX_REPEAT)
    flags.add_argument("--repeat", type=repeats, default=1, metavar="N", help=help)


def add_budget(flags: Flags, help: str, default: int | None = None) -> None:
    runs = number(int, 1, limits.MAX_BUDGET)
    flags.add_argument("--budget", type=runs, default=default, metavar="N", help=help)


def add_stage_flags(parser: argparse.ArgumentParser) -> None:
    """Add all that chooses the stages, and how they run."""
    stages = parser.add_mutually_exclusive_group()
    stages.add_argument(
        "--suite",
        choices=list(SUITES),
        help="quick has no MJX; full adds training, large sizes and the known defects, which "
        "`defects` runs alone",
    )
    stages.add_argument(
        "--stages", action="extend", nargs="+", metavar="STAGE", help="run only these"
    )

    program = parser.add_argument_group("your own program")
    add_program(
        program.add_mutually_exclusive_group(),
        "guard this script as a stage: alone, unless stages are named too",
    )
    add_program_limits(program)

    tries = parser.add_argument_group("time limits, repeats and workarounds")
    add_time_limits(tries)
    add_repeat(tries, "run each stage N times; the worst counts")
    add_switch(tries, "--sweep", "try each known workaround flag on each stage")
    add_budget(
        tries,
        "the most runs of a stage, beyond its repeats, that may go into telling a cure from luck "
        f"(default: {limits.AUTOMATIC_BUDGET}; with --sweep, {limits.SWEEP_BUDGET})",
    )
    add_switch(tries, "--retry-faults", "try workarounds after a GPU fault too")
