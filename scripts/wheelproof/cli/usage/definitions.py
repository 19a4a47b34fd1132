"""Every task and its flags. A flag that is added here reaches wheelproof, invoke and nox.

A task's docstring is its help, and the first line stands in the list of tasks. That list keeps the
order of this file: the everyday tasks first, and the maintainers' last.
"""

import inspect
from argparse import ArgumentParser
from collections.abc import Callable, Mapping
from pathlib import Path

from wheelproof.cli.usage import options
from wheelproof.cli.usage.options import add_list, add_option, add_switch, matching, number
from wheelproof.limits import BENCH_TIMEOUT, BISECT_BUDGET
from wheelproof.platforms import PLATFORMS

Command = Callable[[ArgumentParser], None]
"""Adds one task's arguments to a parser."""

COMMANDS: dict[str, Command] = {}
DEFAULT_CREDIT = "a user of strix-halo-jax"
_LAST_EVERYDAY_TASK = "explain"
_RECORD = "a record's path, its run id, or a set's name for its newest run"
_SET_OR_RECORD = "a set, for the packages of its newest passing run; or a record's path or run id"
_NEWEST = "take the newest of what the set does not pin, and not what was tested"
_RESUME = "finish the last run: the stages that never started or were cut off"
_CHECK = "write nothing; fail if a file is stale"
_RUN_STATUSES = (
    "Exit status: 0 all ok, and all that you named has run; 1 a stage is not ok; 2 bad input, or "
    "the environment lacks something that you named; 3 this machine cannot judge."
)


def build_parser(command: Command, program: str) -> ArgumentParser:
    parser = ArgumentParser(program, description=inspect.getdoc(command), allow_abbrev=False)
    command(parser)
    add_switch(parser, "--json", "print the result as JSON")
    return parser


def format_task_list(program: str, others: Mapping[str, object]) -> str:
    """List every task, and then `others`, which are summaries by name. It must fit 80 by 24."""
    summaries = {name: str(command.__doc__).splitlines()[0] for name, command in COMMANDS.items()}
    lines = [f"Everyday tasks (usage: {program} TASK [--help]):"]
    for name, summary in {**summaries, **others}.items():
        lines.append(f"  {name:<12} {summary or ''}")
        if name == _LAST_EVERYDAY_TASK:
            lines.append("Other tasks (those from `validate` on are for maintainers):")
    return "\n".join(lines)


def task(command: Command) -> Command:
    """Register a task. The module of the same name in commands/ carries it out."""
    COMMANDS[command.__name__.strip("_").replace("_", "-")] = command
    return command


@task
def recommend(parser: ArgumentParser) -> None:
    """Say which set to install, how proven it is, and what to avoid."""
    add_option(parser, "--target", "gfx1151, cuda, apple, cpu, ... (default: this machine's)")
    add_list(
        parser,
        "--need",
        "what must work: simulation (mjx), training (ppo), or any column or stage",
        default=[],
    )
    add_switch(parser, "--details", "add the evidence, other sets, and commands without wheelproof")


@task
def install(parser: ArgumentParser) -> None:
    """Build a set as your own venv, ready to train.

    It ends with a quick check of the device, and keeps the venv whatever that shows.
    Exit status: 0 it passed or the machine has no such device, 1 it failed, 3 it could not run.
    """
    parser.add_argument("name", help=_SET_OR_RECORD)
    add_option(parser, "--venv DIR", "a new or empty folder", type=Path, required=True)
    add_switch(parser, "--plain", "only install the wheels, without what they need to train")
    add_switch(parser, "--newest", _NEWEST)
    options.add_python(parser)
    options.add_variables(parser, purpose="for the venv's programs")
    add_switch(parser, "--yes", "do not ask before installing a stranger's record")


@task
def run(parser: ArgumentParser) -> None:
    """Test a wheel set in a fresh venv, and write a record.

    Several sets, or --all, make a comparison, which the same command continues if it was cut off.
    """
    parser.usage = "%(prog)s [NAME ...] [OPTION ...]"
    parser.epilog = _RUN_STATUSES
    parser.add_argument(
        "name", nargs="?", metavar="NAME", help="the set (default: the best for this machine)"
    )
    parser.add_argument(
        "others", nargs="*", default=[], metavar="...", help="more sets, to compare with it"
    )
    add_switch(parser, "--all", "test every set that fits this machine, and say whether to move")

    place = parser.add_argument_group("without the GPU").add_mutually_exclusive_group()
    add_switch(place, "--no-gpu", "only install the set and check that it links")
    options.add_backend(place, "--emulate")
    options.add_backend(place, "--compile-only")

    options.add_stage_flags(parser)

    rare = parser.add_argument_group("less often")
    options.add_python(rare)
    options.add_variables(rare)
    add_option(
        rare,
        "--venv DIR",
        "test this venv, which `install` built and nothing has changed, and no fresh one",
        type=Path,
    )
    add_option(rare, "--label TEXT", "names this machine, to tell it from others")
    add_switch(
        rare,
        "--include-faulting",
        "with --all or no name, also sets known to fault a GPU or freeze a machine",
    )
    again = rare.add_mutually_exclusive_group()
    add_switch(again, "--resume", _RESUME)
    add_switch(again, "--restart", "forget an unfinished comparison")


@task
def check(parser: ArgumentParser) -> None:
    """Test a venv that exists, installing nothing, as `jaxcheck` does."""
    parser.usage = "%(prog)s [OPTION ...]"
    parser.epilog = _RUN_STATUSES
    add_option(
        parser,
        "--python PATH",
        "a venv or its Python (default: the active venv, else wheelproof's own)",
    )
    add_option(
        parser,
        "--platform NAME",
        f"{', '.join(PLATFORMS)} (default: JAX_PLATFORMS, else the plugin's or GPU's)",
    )
    options.add_stage_flags(parser, installs=False)

    record = parser.add_argument_group("the record")
    add_option(record, "--out DIR", "where to write", type=Path, default=Path("results"))
    add_option(record, "--label TEXT", "names this configuration in the results")
    add_option(record, "--image NAME", "the container image that this runs in")
    add_switch(record, "--resume", _RESUME)


@task
def doctor(parser: ArgumentParser) -> None:
    """Check this machine's GPU, driver, firmware and permissions.

    It also looks at the kernel, memory, variables, Pythons and disk, and changes nothing.
    Exit status 1 means that something is known to be broken.
    """


@task
def explain(parser: ArgumentParser) -> None:
    """Name the cause and the fix for any log, or for dmesg output."""
    parser.add_argument("file", help="the log, or - for standard input")


@task
def sets(parser: ArgumentParser) -> None:
    """List the sets that fit this machine, with what is known of each."""
    parser.add_argument("names", nargs="*", default=[], metavar="NAME", help="only these sets")
    add_switch(parser, "--all", "the sets for every machine")
    add_option(parser, "--target", "those for gfx1151, cuda, apple, cpu, ...", type=str.lower)
    add_switch(parser, "--resolve", "check, installing nothing, that each resolves for its system")


@task
def export(parser: ArgumentParser) -> None:
    """Add a set to your own project, or print its exact wheels."""
    parser.add_argument("name", help=_SET_OR_RECORD)
    add_option(parser, "--into PROJECT", "a uv project's folder or pyproject.toml", type=Path)
    add_option(
        parser,
        "--format",
        "what to print: pyproject for uv; requirements or pylock for pip or uv",
        choices=["pyproject", "requirements", "pylock"],
        default="pyproject",
    )
    add_switch(parser, "--newest", _NEWEST)
    add_switch(parser, "--yes", "do not ask before adding a stranger's record to a project")
    options.add_python(parser)
    parser.set_defaults(variables=[])


@task
def submit(parser: ArgumentParser) -> None:
    """Commit your newest run on a branch, for a pull request.

    It says what would be shared, and prints the pull request's text. It pushes nothing.
    """
    parser.add_argument("record", nargs="?", help=f"{_RECORD} (default: the newest uncommitted)")
    add_switch(parser, "--dry-run", "show what would be shared, and commit nothing")


@task
def report(parser: ArgumentParser) -> None:
    """Write an upstream bug report, with a standalone reproducer."""
    parser.add_argument("record", help=f"{_RECORD}; or a reproducer that `hunt` wrote")
    add_option(parser, "--stage", "the stage to report (default: the first that is not ok)")
    add_option(
        parser, "--out DIR", "write report.md and repro.py there, in place of printing", type=Path
    )


@task
def diff(parser: ArgumentParser) -> None:
    """Compare two runs: stages, defects, packages, hosts, variables."""
    parser.add_argument("a", metavar="A", help=_RECORD)
    parser.add_argument("b", metavar="B", help=_RECORD)
    add_switch(
        parser,
        "--check",
        "fail if a stage that A ran has another status or cause in B, or did not run there",
    )


@task
def replay(parser: ArgumentParser) -> None:
    """Rebuild a record's exact packages, and run its stages again.

    A record may be a stranger's, and installing packages runs their code, so this asks first.
    """
    parser.add_argument("record", help=_RECORD)
    add_switch(parser, "--yes", "do not ask")
    options.add_stage_flags(parser)


@task
def bisect(parser: ArgumentParser) -> None:
    """Find the release or nightly that broke a stage, or fixed it.

    Run the same command again to resume. Exit status: 0 found and confirmed, 1 the confirmation
    disagreed, 2 bad input or the ends are not as claimed, 3 this machine cannot judge.
    """
    parser.add_argument("name", help="the set whose versions to vary")
    judge = parser.add_mutually_exclusive_group(required=True)
    add_option(judge, "--stage", "the stage that decides", type=matching(r"\w+", "mjx_reset"))
    options.add_program(judge, "your own program, which decides by its exit status")
    add_option(
        parser,
        "--good",
        "a version or date that passes; if it is the later one, this finds the fix",
        type=str.strip,
        required=True,
    )
    add_option(parser, "--bad", "a version or date that fails", type=str.strip, required=True)
    add_option(
        parser,
        "--package NAME",
        "vary this package in place of JAX",
        type=matching(r"\w[\w.-]*", "mujoco-mjx"),
    )
    place = parser.add_mutually_exclusive_group()
    options.add_backend(place, "--emulate")
    options.add_backend(place, "--compile-only")
    add_switch(parser, "--restart", "forget an interrupted search")
    options.add_repeat(parser, "run each candidate at least N times before it counts as good")
    options.add_budget(parser, "the most runs of a candidate", BISECT_BUDGET)
    options.add_requirements(parser)
    options.add_program_limits(parser)
    options.add_time_limits(parser)
    options.add_python(parser)
    options.add_variables(parser)


@task
def hunt(parser: ArgumentParser) -> None:
    """Look for unreported defects, with generated programs.

    Confirming and shrinking add up to half of --seconds, or 30 s (emulated, 90 s) if that is more.
    Exit status: 0 no finding, 1 some, 2 bad input, 3 this machine cannot judge.
    """
    parser.add_argument("name", nargs="?", help="the set, unless --python is given")
    add_option(parser, "--seconds S", "how long to search", type=options.seconds, default=60)
    add_option(
        parser,
        "--seed N",
        "the same seed gives the same programs (default: a new one, which is printed)",
        type=number(int, 0, 2**64),
    )
    add_option(parser, "--python VENV", "hunt in this venv, installing nothing")
    add_option(
        parser,
        "--platform NAME",
        f"with --python: {', '.join(PLATFORMS)} (default: JAX_PLATFORMS, else the plugin's, "
        "else cpu)",
    )
    place = parser.add_mutually_exclusive_group()
    options.add_backend(place, "--emulate")
    options.add_backend(place, "--compile-only")
    add_option(
        parser, "--out DIR", "where to write the findings", type=Path, default=Path("findings")
    )
    options.add_time_limits(parser, 60, of="a program")
    add_switch(parser, "--retry-faults", "confirm and shrink a GPU fault too, and go on")
    options.add_variables(parser)


@task
def bench(parser: ArgumentParser) -> None:
    """Measure simulation steps a second, on the device and on one CPU."""
    parser.add_argument("name", help="the set")
    add_list(
        parser, "--envs N", "how many environments (default: 1024 4096 8192)", type=options.amounts
    )
    add_option(parser, "--steps", "timed steps for each size", type=options.amount, default=100)
    add_option(parser, "--env NAME", "a Playground environment", default="Op3Joystick")
    add_switch(parser, "--ppo", "also measure Brax's PPO, at the first size")
    add_option(
        parser,
        "--cpu-devices N",
        "run PPO's CPU side on N devices (default: 1); implies --ppo",
        type=number(int, 1, 1024),
    )
    options.add_time_limits(parser, BENCH_TIMEOUT)
    options.add_python(parser)
    options.add_variables(parser, "--set-env")
    parser.set_defaults(sweep=False)


@task
def import_(parser: ArgumentParser) -> None:
    """Take in another machine's records, or strix-halo-jax's results."""
    parser.add_argument("file", type=Path, help="a record, a folder of records, or a results.jsonl")
    origin = parser.add_mutually_exclusive_group()
    add_option(origin, "--set NAME", "the set that was installed (default: what a label names)")
    add_option(
        origin,
        "--target",
        "what it ran on (default: what a label names)",
        type=matching("(?i)gfx[0-9a-f]{3,4}|cpu|cuda", "gfx1151, cuda or cpu"),
    )
    add_option(parser, "--credit TEXT", "who ran it", default=DEFAULT_CREDIT)
    add_option(
        parser, "--url", "where it was published", type=matching(r"https?://\S+", "https://...")
    )


@task
def new_session(parser: ArgumentParser) -> None:
    """Start a session file as a copy of another set."""
    parser.add_argument("name", help="by convention TARGET-jaxX.Y.Z, with -VARIANT if need be")
    add_option(parser, "--like OTHER", "the set to start from", required=True)


@task
def validate(parser: ArgumentParser) -> None:
    """Check every session file and record, as for a pull request."""


@task
def matrix(parser: ArgumentParser) -> None:
    """Write MATRIX.md and the README's table from the records."""
    add_switch(parser, "--check", _CHECK)


@task
def site(parser: ArgumentParser) -> None:
    """Write the matrix as a web page, with its records and logs."""
    add_option(parser, "--out DIR", "the folder to write (default: site)", type=Path)
    add_option(
        parser,
        "--repository URL",
        "the repository's web address, to link (default: WHEELPROOF_REPOSITORY, or none)",
    )


@task
def docs(parser: ArgumentParser) -> None:
    """Write the reference pages and the JSON Schemas."""
    add_switch(parser, "--check", _CHECK)
