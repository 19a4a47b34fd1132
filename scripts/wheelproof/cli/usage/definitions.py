"""Every task and its flags. A flag that is added here reaches wheelproof, invoke and nox.

A task's docstring is its help, and the first line stands in the list of tasks. That list keeps the
order of this file: the everyday tasks first, and the maintainers' last.
"""

import inspect
from argparse import ArgumentParser
from collections.abc import Callable, Mapping
from pathlib import Path

from wheelproof.cli.usage import options
from wheelproof.cli.usage.options import add_out, add_switch, matching, number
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
    """Return the parser of `command`, whose usage line starts with `program`."""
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
            lines.append("Other tasks, and last the maintainers':")
    return "\n".join(lines)


def task(command: Command) -> Command:
    """Register a task. The module of the same name in commands/ carries it out."""
    COMMANDS[command.__name__.strip("_").replace("_", "-")] = command
    return command


@task
def recommend(parser: ArgumentParser) -> None:
    """Say which set to install, how proven it is, and what to avoid."""
    parser.add_argument("--target", help="gfx1151, cuda, apple, cpu, ... (default: this machine's)")
    parser.add_argument(
        "--need",
        action="extend",
        nargs="+",
        default=[],
        help="what must work: simulation (mjx), training (ppo), or any column or stage",
    )
    add_switch(parser, "--details", "add the evidence, other sets, and commands without wheelproof")


@task
def install(parser: ArgumentParser) -> None:
    """Build a set as your own venv, ready to train.

    It ends with a quick check of the device, and keeps the venv whatever that shows.
    Exit status: 0 it passed or the machine has no such device, 1 it failed, 3 it could not run.
    """
    parser.add_argument("name", help=_SET_OR_RECORD)
    parser.add_argument(
        "--venv", type=Path, required=True, metavar="DIR", help="a folder that does not exist yet"
    )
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
    parser.add_argument("name", nargs="?", help="the set (default: the best for this machine)")
    parser.add_argument("others", nargs="*", default=[], help="more sets, to compare with it")
    add_switch(parser, "--all", "test every set that fits this machine, and say whether to move")

    place = parser.add_argument_group("without the GPU").add_mutually_exclusive_group()
    add_switch(place, "--no-gpu", "only install the set and check that it links")
    options.add_backend(place, "--emulate")
    options.add_backend(place, "--compile-only")

    options.add_stage_flags(parser)

    rare = parser.add_argument_group("less often")
    options.add_python(rare)
    options.add_variables(rare)
    rare.add_argument(
        "--venv",
        type=Path,
        metavar="DIR",
        help="test this venv, which `install` built and nothing has changed, and no fresh one",
    )
    rare.add_argument("--label", metavar="TEXT", help="names this machine, to tell it from others")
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
    """Test a venv that exists, installing nothing. This is jaxcheck."""
    parser.usage = "%(prog)s [OPTION ...]"
    parser.epilog = _RUN_STATUSES
    parser.add_argument(
        "--python",
        metavar="PATH",
        help="a venv or its Python (default: the active venv, else this one)",
    )
    parser.add_argument(
        "--platform",
        metavar="NAME",
        help=f"{', '.join(PLATFORMS)} (default: JAX_PLATFORMS, else the plugin's or GPU's)",
    )
    options.add_stage_flags(parser)

    record = parser.add_argument_group("the record")
    add_out(record, "where to write (default: %(default)s)", Path("results"))
    record.add_argument("--label", metavar="TEXT", help="names this configuration in the results")
    record.add_argument("--image", metavar="NAME", help="the container image that this runs in")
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
    parser.add_argument("--target", type=str.lower, help="those for gfx1151, cuda, apple, cpu, ...")
    add_switch(parser, "--resolve", "check, installing nothing, that each resolves for its system")


@task
def export(parser: ArgumentParser) -> None:
    """Print a set's or a record's exact wheels, for your own project."""
    parser.add_argument("name", help=_SET_OR_RECORD)
    parser.add_argument(
        "--format",
        choices=["pyproject", "requirements"],
        default="pyproject",
        help="pyproject for uv, or requirements for pip or uv (default: %(default)s)",
    )
    add_switch(parser, "--newest", _NEWEST)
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
    parser.add_argument("--stage", help="the stage to report (default: the first that is not ok)")
    add_out(parser, "write report.md and repro.py there, in place of printing")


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
    judge.add_argument("--stage", type=matching(r"\w+", "mjx_reset"), help="the stage that decides")
    options.add_program(judge, "your own program, which decides by its exit status")
    parser.add_argument(
        "--good",
        type=str.strip,
        required=True,
        help="a version or date that passes; if it is the later one, this finds the fix",
    )
    parser.add_argument("--bad", type=str.strip, required=True, help="a version or date that fails")
    parser.add_argument(
        "--package",
        type=matching(r"\w[\w.-]*", "mujoco-mjx"),
        metavar="NAME",
        help="vary this package in place of JAX",
    )
    place = parser.add_mutually_exclusive_group()
    options.add_backend(place, "--emulate")
    options.add_backend(place, "--compile-only")
    add_switch(parser, "--restart", "forget an interrupted search")
    options.add_repeat(parser, "run each candidate at least N times before it counts as good")
    options.add_budget(parser, "the most runs of a candidate (default: %(default)s)", BISECT_BUDGET)
    options.add_program_limits(parser)
    options.add_time_limits(parser)
    options.add_python(parser)
    options.add_variables(parser)


@task
def hunt(parser: ArgumentParser) -> None:
    """Look for unreported defects, with generated programs.

    Confirming and shrinking add up to 30 s, or half of --seconds if that is more.
    Exit status: 0 no finding, 1 some, 2 bad input, 3 this machine cannot judge.
    """
    parser.add_argument("name", nargs="?", help="the set, unless --python is given")
    parser.add_argument(
        "--seconds",
        type=options.seconds,
        default=60,
        metavar="S",
        help="how long to search (default: %(default)s)",
    )
    parser.add_argument(
        "--seed",
        type=number(int, 0, 2**64),
        metavar="N",
        help="the same seed gives the same programs (default: a new one, which is printed)",
    )
    parser.add_argument("--python", metavar="VENV", help="hunt in this venv, installing nothing")
    parser.add_argument(
        "--platform",
        metavar="NAME",
        help=f"with --python: {', '.join(PLATFORMS)} (default: JAX_PLATFORMS, else the plugin's, "
        "else cpu)",
    )
    options.add_backend(parser, "--compile-only")
    add_out(parser, "where to write the findings (default: %(default)s)", Path("findings"))
    options.add_time_limits(parser, 60, of="a program")
    add_switch(parser, "--retry-faults", "confirm and shrink a GPU fault too, and go on")
    options.add_variables(parser)


@task
def bench(parser: ArgumentParser) -> None:
    """Measure simulation steps a second, on the device and on one CPU."""
    parser.add_argument("name", help="the set")
    parser.add_argument(
        "--envs",
        action="extend",
        nargs="+",
        type=options.amounts,
        metavar="N",
        help="how many environments (default: 1024 4096 8192)",
    )
    parser.add_argument(
        "--steps",
        type=options.amount,
        default=100,
        help="timed steps for each size (default: %(default)s)",
    )
    parser.add_argument(
        "--env",
        default="Op3Joystick",
        metavar="NAME",
        help="a Playground environment (default: %(default)s)",
    )
    add_switch(parser, "--ppo", "also measure Brax's PPO, at the first size")
    parser.add_argument(
        "--cpu-devices",
        type=number(int, 1, 1024),
        metavar="N",
        help="run PPO's CPU side on N devices (default: 1); implies --ppo",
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
    origin.add_argument(
        "--set", metavar="NAME", help="the set that was installed (default: what a label names)"
    )
    origin.add_argument(
        "--target",
        type=matching("(?i)gfx[0-9a-f]{3,4}|cpu|cuda", "gfx1151, cuda or cpu"),
        help="what it ran on (default: what a label names)",
    )
    parser.add_argument("--credit", default=DEFAULT_CREDIT, metavar="TEXT", help="who ran it")
    parser.add_argument(
        "--url", type=matching(r"https?://\S+", "https://..."), help="where it was published"
    )


@task
def new_session(parser: ArgumentParser) -> None:
    """Start a session file as a copy of another set."""
    parser.add_argument("name", help="by convention TARGET-jaxX.Y.Z, with -VARIANT if need be")
    parser.add_argument("--like", required=True, metavar="OTHER", help="the set to start from")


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
    add_out(parser, "the folder to write (default: site)")
    parser.add_argument(
        "--repository",
        metavar="URL",
        help="the repository's web address, to link (default: WHEELPROOF_REPOSITORY, or none)",
    )


@task
def docs(parser: ArgumentParser) -> None:
    """Write the stage list, troubleshooting page and JSON Schemas."""
    add_switch(parser, "--check", _CHECK)
