"""Find the release or nightly that broke a stage, or fixed it.

Run the same command again to resume. Exit status: 0 found and confirmed, 1 the confirmation
disagreed, 2 bad input or the ends are not as claimed, 3 this machine cannot judge.
"""

import argparse
import hashlib
import shutil
from pathlib import Path

import msgspec
import platformdirs
from packaging.version import Version

from wheelproof.bisecting.candidates import candidates
from wheelproof.bisecting.driver import Conclusion, bisect
from wheelproof.bisecting.trials import Trials
from wheelproof.commands import _options
from wheelproof.errors import BadInput
from wheelproof.running.plan import Options, named_jobs, script_job
from wheelproof.running.progress import Progress
from wheelproof.sets.validation import find_set
from wheelproof.terminal import print_json
from wheelproof.text import count
from wheelproof.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", help="the set whose versions to vary")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument(
        "--stage", type=_options.matching(r"\w+", "mjx_reset"), help="the stage that decides"
    )
    what.add_argument(
        "--script",
        type=Path,
        metavar="FILE",
        help="your own program, which decides by its exit status",
    )
    parser.add_argument(
        "--good",
        required=True,
        type=str.strip,
        help="a version or date that passes; if it is the later one, this finds the fix",
    )
    parser.add_argument("--bad", required=True, type=str.strip, help="a version or date that fails")
    parser.add_argument(
        "--package",
        type=_options.matching(r"\w[\w.-]*", "mujoco-mjx"),
        metavar="NAME",
        help="vary this package in place of JAX",
    )
    parser.add_argument("--restart", action="store_true", help="forget an interrupted search")
    _options.add_repeat(parser)
    _options.add_limits(parser)
    _options.add_variant_options(parser)


def run(args: argparse.Namespace) -> int:
    progress = Progress(stderr=args.json)
    wheel_set, _ = _options.variant_from(args, find_set(Workspace.find(), args.name))
    job = script_job(args.script) if args.script else named_jobs([args.stage])[0]
    between = candidates(wheel_set, args.good, args.bad, args.package)
    question = [wheel_set, args.good, args.bad, args.package, job.name, args.repeat, args.timeout]
    digest = hashlib.sha256(
        msgspec.json.encode(question) + (args.script.read_bytes() if args.script else b"")
    )
    # In the state folder, which outlives a reboot, and far from results/ and the matrix.
    folder = platformdirs.user_state_path("wheelproof") / "bisect" / digest.hexdigest()[:16]
    if args.restart:
        shutil.rmtree(folder, ignore_errors=True)
    options = Options(
        args.timeout, args.repeat, args.pause, workarounds=False, confirm_recovery=True
    )
    progress.say(
        f"{count(len(between) - 2, 'candidate')} between {args.good} and {args.bad}. "
        "If this is interrupted, run it again to resume."
    )
    try:
        conclusion = bisect(
            between, Trials(folder, job, options, progress, between[0].wheel_set or wheel_set)
        )
    except BadInput:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    shutil.rmtree(folder, ignore_errors=True)
    good, bad = (Version(end.label.replace("-", "")) for end in (between[0], between[-1]))
    fixed = good > bad
    _print(conclusion, fixed, progress)
    if args.json:
        print_json(msgspec.to_builtins(conclusion) | {"found": "fix" if fixed else "break"})
    return 0 if conclusion.confirmed else 1


def _print(found: Conclusion, fixed: bool, out: Progress) -> None:
    out.say()
    if fixed:
        out.say(f"Last bad:   {found.first_bad}\nFirst good: {found.last_good}", "bold")
    else:
        out.say(f"Last good: {found.last_good}\nFirst bad: {found.first_bad}", "bold")
    if found.unknown:
        out.say(f"That is a range: {', '.join(found.unknown)} could not be judged.", "warning")
    if not found.confirmed:
        out.problem(
            "a second run of that pair disagreed, so do not trust it",
            "The failure comes and goes: add or raise --repeat.",
        )
    out.say()
    out.table(
        ["Package", "Good", "Bad"],
        ([name, a or "-", b or "-"] for name, (a, b) in found.packages.items()),
    )
    out.say(f"\nCause: {found.cause}", "bold")
    for label, text in (("error", found.error), ("cause", found.explanation), ("fix", found.fix)):
        out.say(f"{label}: {text}", indent=2)
