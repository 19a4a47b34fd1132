"""Flags that several tasks share."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from wheelproof.records.store import Stored
from wheelproof.running.plan import Job, Options, named_jobs, script_job, suite_jobs
from wheelproof.running.summary import exit_status, summarise
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import PYTHON, VARIABLE
from wheelproof.stages import SUITES
from wheelproof.terminal import Terminal, print_json

MAX_REPEAT = 25
"""More attempts of every stage, with workarounds, could pass a record's size limit."""
_WEEK = 7 * 24 * 3600


def number(kind: type[int] | type[float], least: float, most: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if least <= kind(text) <= most:
                return kind(text)
        except ValueError:
            pass
        noun = "a whole number" if kind is int else "a number"
        raise argparse.ArgumentTypeError(f"{text!r} is not {noun} from {least:,} to {most:,}")

    return parse


def matching(pattern: str, example: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text.strip(), re.DOTALL):
            raise argparse.ArgumentTypeError(f"{text!r} is not of the form {example}")
        return text.strip()

    return parse


def add_limits(parser: argparse.ArgumentParser, timeout: float = Options.timeout) -> None:
    parser.add_argument(
        "--timeout",
        type=number(float, 0.1, _WEEK),
        default=timeout,
        metavar="S",
        help="seconds that a stage may take (default: %(default)s)",
    )
    parser.add_argument(
        "--pause",
        type=number(float, 0, _WEEK),
        default=Options.pause,
        metavar="S",
        help="the longest wait for the GPU to recover from a fault (default: %(default)s)",
    )


def add_repeat(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--repeat",
        type=number(int, 1, MAX_REPEAT),
        default=1,
        metavar="N",
        help="run each stage N times; the worst counts",
    )


def add_stage_options(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--stages", nargs="+", action="extend", metavar="STAGE", help="run only these"
    )
    which.add_argument(
        "--suite", choices=SUITES, help="quick has no MJX; full adds training and large sizes"
    )
    parser.add_argument(
        "--script",
        type=Path,
        metavar="FILE",
        help="guard your own program as a stage: alone, unless stages are named too",
    )
    add_limits(parser)
    add_repeat(parser)
    parser.add_argument(
        "--sweep", action="store_true", help="try each known workaround flag on each stage"
    )
    parser.add_argument(
        "--retry-faults", action="store_true", help="try workarounds after a GPU fault too"
    )


def options_from(args: argparse.Namespace) -> Options:
    return Options(args.timeout, args.repeat, args.pause, args.sweep, args.retry_faults)


def jobs_from(args: argparse.Namespace, runtime: str) -> list[Job]:
    script = [script_job(args.script)] if args.script else []
    if args.stages:
        return [*named_jobs(args.stages), *script]
    if script and not args.suite:
        return script
    return [*suite_jobs(args.suite or "default", runtime), *script]


def add_variant_options(parser: argparse.ArgumentParser, env_flag: str = "--env") -> None:
    parser.add_argument(
        "--python",
        type=matching(PYTHON, "3.13"),
        metavar="VERSION",
        help="use another Python than the set names",
    )
    parser.add_argument(
        env_flag,
        dest="variables",
        type=matching(f"{VARIABLE}=.*", "NAME=value"),
        action="append",
        default=[],
        metavar="K=V",
        help="set a variable, on the record; repeatable",
    )


def variant_from(args: argparse.Namespace, wheel_set: WheelSet) -> tuple[WheelSet, str | None]:
    """The set as the flags change it, and the change in words that hold no secret value."""
    given = dict(pair.split("=", 1) for pair in args.variables)
    env = {name: value for name, value in given.items() if wheel_set.env.get(name) != value}
    python = args.python or wheel_set.python
    words = [f"Python {python}"] * (python != wheel_set.python) + [f"{name} set" for name in env]
    return replace(wheel_set, python=python, env=wheel_set.env | env), ", ".join(words) or None


def conclude(stored: Stored, args: argparse.Namespace, out: Terminal) -> int:
    summarise(stored, out, sweep=args.sweep)
    if args.json:
        print_json({"path": stored.path, "record": stored.record})
    return exit_status(stored.record)
