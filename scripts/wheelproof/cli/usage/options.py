"""The flags that several tasks share, and the checks of their values."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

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

    def convert(text: str) -> str:
        if not re.fullmatch(pattern, text.strip(), re.DOTALL):
            raise argparse.ArgumentTypeError(f"{text!r} is not of the form {example}")
        return text.strip()

    return convert


seconds = number(float, 0.1, _WEEK)
amount = number(int, 1, 10**9)


def amounts(text: str) -> list[float]:
    return [amount(part) for part in text.split(",")]


def add_option(flags: Flags, spelling: str, help: str, **settings: Any) -> None:
    """Add a flag that takes a value, spelt as in the help: "--out DIR". A default is shown too."""
    name, _, metavar = spelling.partition(" ")
    if settings.get("default"):
        help += " (default: %(default)s)"
    flags.add_argument(name, metavar=metavar or None, help=help, **settings)


def add_list(flags: Flags, spelling: str, help: str, **settings: Any) -> None:
    add_option(flags, spelling, help, action="extend", nargs="+", **settings)


def add_switch(flags: Flags, name: str, help: str) -> None:
    flags.add_argument(name, action="store_true", help=help)


def add_python(flags: Flags) -> None:
    version = matching(PYTHON, "3.13")
    add_option(flags, "--python VERSION", "use another Python than the set names", type=version)


def add_variables(flags: Flags, name: str = "--env", purpose: str = "on the record") -> None:
    help = f"set a variable, {purpose}; repeatable"
    pair = matching(f"{VARIABLE}=.*", "NAME=value")
    add_option(flags, f"{name} K=V", help, action="append", type=pair, default=[], dest="variables")


def add_backend(flags: Flags, name: str) -> None:
    key, help = _BACKENDS[name]
    flags.add_argument(name, action="store_const", const=key, dest="backend", help=help)


def add_time_limits(flags: Flags, default: int | None = None, of: str = "a stage") -> None:
    help = f"seconds that {of} may take"
    if default is None:
        usual = limits.DEFAULT_TIMEOUT
        help += f" (default: {usual}; none for your own program with --stall or --for)"
    add_option(flags, "--timeout S", help, type=seconds, default=default)
    help = "the longest wait for the GPU to recover from a fault"
    add_option(flags, "--pause S", help, type=number(float, 0, _WEEK), default=limits.DEFAULT_PAUSE)


def add_program(flags: Flags, script_help: str) -> None:
    add_option(flags, "--script FILE", script_help, type=Path)
    help = "guard this command line, run in the venv without a shell, and show its output"
    add_option(flags, "--command TEXT", help)


def add_requirements(flags: Flags) -> None:
    help = "also install this package or folder, for your program; repeatable"
    add_option(flags, "--with REQUIREMENT", help, action="append", dest="requirements")


def add_program_limits(flags: Flags) -> None:
    add_option(flags, "--stall S", "end your program after S seconds without output", type=seconds)
    help = "stop your program at its first sign of life after S seconds, as a pass"
    add_option(flags, "--for S", help, type=seconds, dest="pass_after")


def add_repeat(flags: Flags, help: str) -> None:
    repeats = number(int, 1, limits.MAX_REPEAT)
    add_option(flags, "--repeat N", help, type=repeats, default=1)


def add_budget(flags: Flags, help: str, default: int | None = None) -> None:
    runs = number(int, 1, limits.MAX_BUDGET)
    add_option(flags, "--budget N", help, type=runs, default=default)


def add_stage_flags(parser: argparse.ArgumentParser, *, installs: bool = True) -> None:
    stages = parser.add_mutually_exclusive_group()
    add_option(
        stages,
        "--suite",
        "quick has no MJX; full adds training, large sizes and known defects; "
        "primitives is JAX's own test cases",
        choices=list(SUITES),
    )
    add_list(stages, "--stages STAGE", "run only these")

    program = parser.add_argument_group("your own program")
    add_program(
        program.add_mutually_exclusive_group(),
        "guard this script as a stage: alone, unless stages are named too",
    )
    if installs:
        add_requirements(program)
    parser.set_defaults(requirements=None)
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
