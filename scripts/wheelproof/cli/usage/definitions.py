"""Every command and its options. A flag that is added here reaches wheelproof, invoke and nox."""

from dataclasses import replace
from pathlib import Path

from wheelproof.cli.usage.model import Command, OneOf, Option
from wheelproof.cli.usage.values import comma_separated, matching, number
from wheelproof.limits import (
    AUTOMATIC_BUDGET,
    BENCH_TIMEOUT,
    BISECT_BUDGET,
    DEFAULT_PAUSE,
    DEFAULT_TIMEOUT,
    MAX_BUDGET,
    MAX_REPEAT,
    SWEEP_BUDGET,
)
from wheelproof.platforms import PLATFORMS
from wheelproof.stages import SUITES
from wheelproof.text import PYTHON, VARIABLE

_WEEK = 7 * 24 * 3600
_LARGEST_COUNT = 10**9
WAYS_TO_NAME = "a record's path, its run id, or a set's name for its newest run"

# Options that several commands share.

_SET = Option("name", "the set", required=True)
_RECORD = Option("record", WAYS_TO_NAME, required=True)
_SET_OR_RECORD = Option(
    "name",
    "a set, for the packages of its newest passing run; or a record's path or run id",
    required=True,
)
_NEWEST = Option(
    "--newest",
    "take the newest of what the set does not pin, and not what was tested",
    takes="nothing",
)
_CHECK = Option("--check", "write nothing; fail if a file is stale", takes="nothing")
_TIMEOUT = Option(
    "--timeout",
    "seconds that a stage may take (default: {default})",
    convert=number(float, 0.1, _WEEK),
    default=DEFAULT_TIMEOUT,
    metavar="S",
)
_STAGE_TIMEOUT = replace(
    _TIMEOUT,
    help=f"seconds that a stage may take (default: {DEFAULT_TIMEOUT}; none for your own program "
    "with --stall or --for)",
    default=None,
)
_COMMAND = Option(
    "--command",
    "guard this command line, run in the venv without a shell, and show its output",
    metavar="TEXT",
)
_STATUSES = (
    "Exit status: 0 all ok, and all that you named has run; 1 a stage is not ok; 2 bad input, or "
    "the environment lacks something that you named; 3 this machine cannot judge."
)
_STALL = Option(
    "--stall",
    "end your script or command after S seconds without output",
    convert=number(float, 0.1, _WEEK),
    metavar="S",
)
_FOR = Option(
    "--for",
    "stop your script or command at its first sign of life after S seconds, as a pass",
    convert=number(float, 0.1, _WEEK),
    metavar="S",
    dest="pass_after",
)
_PAUSE = Option(
    "--pause",
    "the longest wait for the GPU to recover from a fault (default: {default})",
    convert=number(float, 0, _WEEK),
    default=DEFAULT_PAUSE,
    metavar="S",
)
_REPEAT = Option(
    "--repeat",
    "run each stage N times; the worst counts",
    convert=number(int, 1, MAX_REPEAT),
    default=1,
    metavar="N",
)
_RESUME = Option(
    "--resume",
    "finish the last run: the stages that never started or were cut off",
    takes="nothing",
)
_COMPILE_ONLY = Option(
    "--compile-only",
    "compile the stages for the set's target and run nothing; needs no GPU and no ROCm",
    takes="nothing",
    dest="backend",
    const="compile-only",
)
_EMULATE = Option(
    "--emulate",
    "run the GPU's machine code on the CPU, with no GPU and no ROCm",
    takes="nothing",
    dest="backend",
    const="emulated",
)
_BACKENDS = [_EMULATE, _COMPILE_ONLY]
"""Each stores a key of `backends.BACKENDS`."""
_PYTHON = Option(
    "--python",
    "use another Python than the set names",
    convert=matching(PYTHON, "3.13"),
    metavar="VERSION",
)
_ENV = Option(
    "--env",
    "set a variable, on the record; repeatable",
    takes="one each time",
    convert=matching(f"{VARIABLE}=.*", "NAME=value"),
    default=[],
    metavar="K=V",
    dest="variables",
)
_STAGE_OPTIONS: list[Option | OneOf] = [
    OneOf(
        [
            Option("--stages", "run only these", takes="several", metavar="STAGE"),
            Option(
                "--suite",
                "quick has no MJX; full adds training, large sizes and the known defects, which "
                "`defects` runs alone",
                choices=list(SUITES),
            ),
        ]
    ),
    OneOf(
        [
            Option(
                "--script",
                "guard your own program as a stage: alone, unless stages are named too",
                convert=Path,
                metavar="FILE",
            ),
            _COMMAND,
        ]
    ),
    _STALL,
    _FOR,
    _STAGE_TIMEOUT,
    _PAUSE,
    _REPEAT,
    Option("--sweep", "try each known workaround flag on each stage", takes="nothing"),
    Option(
        "--budget",
        "the most runs of a stage, beyond its repeats, that may go into telling a cure from luck "
        f"(default: {AUTOMATIC_BUDGET}; with --sweep, {SWEEP_BUDGET})",
        convert=number(int, 1, MAX_BUDGET),
        metavar="N",
    ),
    Option("--retry-faults", "try workarounds after a GPU fault too", takes="nothing"),
]

_COMMANDS = [
    Command(
        "bench",
        "Measure environment steps a second, on the set's device and on one CPU device.",
        [
            _SET,
            Option(
                "--envs",
                "how many environments (default: 1024 4096 8192)",
                takes="several",
                convert=comma_separated(number(int, 1, _LARGEST_COUNT)),
                metavar="N",
            ),
            Option(
                "--steps",
                "timed steps for each size (default: {default})",
                convert=number(int, 1, _LARGEST_COUNT),
                default=100,
            ),
            Option(
                "--env",
                "a Playground environment (default: {default})",
                default="Op3Joystick",
                metavar="NAME",
            ),
            Option("--ppo", "also measure Brax's PPO, at the first size", takes="nothing"),
            Option(
                "--cpu-devices",
                "run PPO's CPU side on N devices (default: 1); implies --ppo",
                convert=number(int, 1, 1024),
                metavar="N",
            ),
            replace(_TIMEOUT, default=BENCH_TIMEOUT),
            _PAUSE,
            _PYTHON,
            replace(_ENV, name="--set-env"),
        ],
        fixed={"sweep": False},
    ),
    Command(
        "bisect",
        "Find the release or nightly that broke a stage, or fixed it.",
        [
            Option("name", "the set whose versions to vary", required=True),
            OneOf(
                [
                    Option(
                        "--stage", "the stage that decides", convert=matching(r"\w+", "mjx_reset")
                    ),
                    Option(
                        "--script",
                        "your own program, which decides by its exit status",
                        convert=Path,
                        metavar="FILE",
                    ),
                    _COMMAND,
                ],
                required=True,
            ),
            Option(
                "--good",
                "a version or date that passes; if it is the later one, this finds the fix",
                required=True,
                convert=str.strip,
            ),
            Option("--bad", "a version or date that fails", required=True, convert=str.strip),
            Option(
                "--package",
                "vary this package in place of JAX",
                convert=matching(r"\w[\w.-]*", "mujoco-mjx"),
                metavar="NAME",
            ),
            OneOf(_BACKENDS),
            Option("--restart", "forget an interrupted search", takes="nothing"),
            replace(_REPEAT, help="run each candidate at least N times before it counts as good"),
            Option(
                "--budget",
                "the most runs of one candidate (default: {default})",
                convert=number(int, 1, MAX_BUDGET),
                default=BISECT_BUDGET,
                metavar="N",
            ),
            _STALL,
            _FOR,
            _STAGE_TIMEOUT,
            _PAUSE,
            _PYTHON,
            _ENV,
        ],
        details="Run the same command again to resume. Exit status: 0 found and confirmed, 1 the "
        "confirmation disagreed, 2 bad input or the ends are not as claimed, 3 this machine "
        "cannot judge.",
    ),
    Command(
        "check",
        "Test an environment that already exists, installing nothing into it.",
        [
            Option(
                "--python",
                "a venv or its Python (default: the active venv, else this one)",
                metavar="PATH",
            ),
            Option(
                "--platform",
                f"{', '.join(PLATFORMS)} (default: JAX_PLATFORMS, else the plugin's or GPU's)",
                metavar="NAME",
            ),
            Option("--label", "names this configuration in the results", metavar="TEXT"),
            Option(
                "--image", "the container image that this runs in, for the record", metavar="NAME"
            ),
            Option(
                "--out",
                "where to write (default: {default})",
                convert=Path,
                default=Path("results"),
                metavar="DIR",
            ),
            *_STAGE_OPTIONS,
            _RESUME,
        ],
        details=f"This is jaxcheck. {_STATUSES}",
    ),
    Command(
        "diff",
        "Compare two runs: their stages, known defects, packages, hosts and variables.",
        [
            replace(_RECORD, name="a", metavar="A"),
            replace(_RECORD, name="b", metavar="B"),
            Option(
                "--check",
                "fail if a stage that A ran has another status or cause in B, or did not run there",
                takes="nothing",
            ),
        ],
    ),
    Command(
        "docs",
        "Write the list of stages, the troubleshooting page and the JSON Schemas from the code.",
        [_CHECK],
    ),
    Command(
        "doctor",
        "Check this machine: GPU, access, kernel, firmware, memory, variables, Pythons and disk.",
        details="It changes nothing. Exit status 1 means that something is known to be broken.",
    ),
    Command(
        "explain",
        "Name the cause and the fix for any log, or for dmesg output.",
        [Option("file", "the log, or - for standard input", required=True)],
    ),
    Command(
        "export",
        "Print a set's or a record's exact wheels as a file for your own project.",
        [
            _SET_OR_RECORD,
            Option(
                "--format",
                "pyproject for uv, or requirements for pip or uv (default: {default})",
                choices=["pyproject", "requirements"],
                default="pyproject",
            ),
            _NEWEST,
            _PYTHON,
        ],
        fixed={"variables": []},
    ),
    Command(
        "hunt",
        "Look for defects that nobody has reported, with generated programs.",
        [
            Option("name", "the set, unless --python is given"),
            Option(
                "--seconds",
                "how long to search (default: {default})",
                convert=number(float, 0.1, _WEEK),
                default=60,
                metavar="S",
            ),
            Option(
                "--seed",
                "the same seed gives the same programs (default: a new one, which is printed)",
                convert=number(int, 0, 2**64),
                metavar="N",
            ),
            Option("--python", "hunt in this venv, installing nothing into it", metavar="VENV"),
            Option(
                "--platform",
                f"with --python: {', '.join(PLATFORMS)} (default: JAX_PLATFORMS, else the "
                "plugin's, else cpu)",
                metavar="NAME",
            ),
            replace(
                _COMPILE_ONLY, help="only compile for the set's target, and scan; needs no GPU"
            ),
            Option(
                "--out",
                "where to write the findings (default: {default})",
                convert=Path,
                default=Path("findings"),
                metavar="DIR",
            ),
            replace(
                _TIMEOUT, help="seconds that a program may take (default: {default})", default=60
            ),
            _PAUSE,
            Option(
                "--retry-faults", "confirm and shrink a GPU fault too, and go on", takes="nothing"
            ),
            _ENV,
        ],
        details="Confirming and shrinking add up to 30 s, or half of --seconds if that is more. "
        "Exit status: 0 no finding, 1 some, 2 bad input, 3 this machine cannot judge.",
    ),
    Command(
        "import",
        "Take in records from another machine, or a results.jsonl from strix-halo-jax.",
        [
            Option(
                "file",
                "a record, a folder of records, or a results.jsonl",
                required=True,
                convert=Path,
            ),
            OneOf(
                [
                    Option(
                        "--set",
                        "the set that was installed (default: the one that a label names, if any)",
                        metavar="NAME",
                    ),
                    Option(
                        "--target",
                        "what it ran on (default: what a label names, if anything)",
                        convert=matching("(?i)gfx[0-9a-f]{3,4}|cpu|cuda", "gfx1151, cuda or cpu"),
                    ),
                ]
            ),
            Option("--credit", "who ran it", default="a user of strix-halo-jax", metavar="TEXT"),
            Option(
                "--url", "where it was published", convert=matching(r"https?://\S+", "https://...")
            ),
        ],
    ),
    Command(
        "install",
        "Build a set as your own venv, ready to train.",
        [
            _SET_OR_RECORD,
            Option(
                "--venv",
                "a folder that does not exist yet",
                required=True,
                convert=Path,
                metavar="DIR",
            ),
            Option(
                "--plain",
                "only install the wheels, and leave out what they need in order to train",
                takes="nothing",
            ),
            _NEWEST,
            _PYTHON,
            replace(_ENV, help="set a variable for the venv's programs; repeatable"),
            Option("--yes", "do not ask before installing a stranger's record", takes="nothing"),
        ],
        details="It ends with a quick check of the device, and keeps the venv whatever that shows. "
        "Exit status: 0 it passed or the machine has no such device, 1 it failed, 3 it could not "
        "run.",
    ),
    Command("matrix", "Write MATRIX.md and the README's table from the records.", [_CHECK]),
    Command(
        "new-session",
        "Start a session file as a copy of another set.",
        [
            Option(
                "name", "by convention TARGET-jaxX.Y.Z, with -VARIANT if need be", required=True
            ),
            Option("--like", "the set to start from", required=True, metavar="OTHER"),
        ],
    ),
    Command(
        "recommend",
        "Say which set to install, how well it is proven, and which sets to avoid.",
        [
            Option("--target", "gfx1151, cuda, apple, cpu, ... (default: this machine's)"),
            Option(
                "--need",
                "what must work: simulation (mjx), training (ppo), or any column or stage",
                takes="several",
                default=[],
            ),
            Option(
                "--details",
                "add the evidence, other sets, and the commands without wheelproof",
                takes="nothing",
            ),
        ],
    ),
    Command(
        "replay",
        "Rebuild a record's exact packages, and run its stages again.",
        [_RECORD, Option("--yes", "do not ask", takes="nothing"), *_STAGE_OPTIONS],
        details="A record may be a stranger's, and installing packages runs their code, so this "
        "asks first.",
    ),
    Command(
        "report",
        "Write an upstream bug report for a failed stage, with a standalone reproducer.",
        [
            replace(_RECORD, help=f"{WAYS_TO_NAME}; or a reproducer that `hunt` wrote"),
            Option("--stage", "the stage to report (default: the first that is not ok)"),
            Option(
                "--out",
                "write report.md and repro.py there, in place of printing",
                convert=Path,
                metavar="DIR",
            ),
        ],
    ),
    Command(
        "run",
        "Test a wheel set in a fresh venv, and write a record.",
        [
            Option("name", "the set (default: the best for this machine)"),
            Option("others", "more sets, to compare with it", takes="several", metavar="OTHER"),
            Option(
                "--all",
                "test every set that fits this machine, and say whether to move to another",
                takes="nothing",
            ),
            Option(
                "--include-faulting",
                "with --all or no name, also sets known to fault a GPU or freeze a machine",
                takes="nothing",
            ),
            *_STAGE_OPTIONS,
            _PYTHON,
            _ENV,
            Option(
                "--venv",
                "test this venv, which `install` built and nothing has changed, in place of a "
                "fresh one",
                convert=Path,
                metavar="DIR",
            ),
            Option("--label", "names this machine, to tell it from others", metavar="TEXT"),
            OneOf(
                [
                    Option(
                        "--no-gpu", "only install the set and check that it links", takes="nothing"
                    ),
                    *_BACKENDS,
                ]
            ),
            OneOf(
                [
                    _RESUME,
                    Option("--restart", "forget an unfinished comparison", takes="nothing"),
                ]
            ),
        ],
        details="Several sets, or --all, make a comparison, which the same command continues if it "
        f"was cut off. {_STATUSES}",
    ),
    Command(
        "sets",
        "List the sets that fit this machine, with what is known of each.",
        [
            Option("names", "only these sets", takes="several", metavar="NAME"),
            Option("--all", "the sets for every machine", takes="nothing"),
            Option(
                "--target",
                "the sets for this target: gfx1151, cuda, apple, cpu, ...",
                convert=str.lower,
            ),
            Option(
                "--resolve",
                "check, installing nothing, that each resolves for its own system",
                takes="nothing",
            ),
        ],
    ),
    Command(
        "site",
        "Write the matrix as a web page, with the records and logs that it links.",
        [
            Option("--out", "the folder to write (default: site)", convert=Path, metavar="DIR"),
            Option(
                "--repository",
                "the repository's web address, to link (default: WHEELPROOF_REPOSITORY, or none)",
                metavar="URL",
            ),
        ],
    ),
    Command(
        "submit",
        "Commit your newest run on a branch, and print the pull request's text. It pushes nothing.",
        [
            Option("record", f"{WAYS_TO_NAME} (default: the newest that is not committed)"),
            Option("--dry-run", "show what would be shared, and commit nothing", takes="nothing"),
        ],
        dry_flag="--dry-run",
    ),
    Command("validate", "Check every session file and record, as pull requests are checked."),
]
COMMANDS = {command.name: command for command in _COMMANDS}
