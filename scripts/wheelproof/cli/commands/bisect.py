"""Find the release or nightly that broke a stage, or fixed it."""

import argparse
import hashlib
import shutil
from pathlib import Path

import msgspec
from packaging.version import Version

from wheelproof.backends import Backend
from wheelproof.cli.commands import _options
from wheelproof.cli.commands._warnings import warn_of_host
from wheelproof.cli.display.progress import Progress
from wheelproof.cli.terminal import Terminal, print_json
from wheelproof.errors import BadInput
from wheelproof.host.probe import probe_host
from wheelproof.investigating.bisecting.candidates import Revision, candidates
from wheelproof.investigating.bisecting.driver import Conclusion, bisect
from wheelproof.investigating.bisecting.trials import BisectSteps
from wheelproof.limits import DEFAULT_TIMEOUT
from wheelproof.running.plan import Job, named_jobs
from wheelproof.running.request import Options
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import find_set
from wheelproof.text import count
from wheelproof.workspace import Workspace, state_path


def run(args: argparse.Namespace) -> int:
    """Search between the two ends, and print where the stage's result changes."""
    out = Terminal(stderr=args.json)
    wheel_set = _options.changes_from(args).applied_to(find_set(Workspace.find(), args.name))
    backend = _options.backend_from(args)
    job = _options.program_from(args, backend) or named_jobs([args.stage])[0]
    if skip := backend.skip(job.stage):
        problem = f"{backend.flag} cannot judge {job.name}: {skip.reason}"
        raise BadInput(problem, f"Name another --stage, or leave out {backend.flag}.")
    between = candidates(wheel_set, args.good, args.bad, args.package)
    good_end, bad_end = between[0], between[-1]
    folder = _folder_for(wheel_set, job, backend, args)
    if args.restart:
        shutil.rmtree(folder, ignore_errors=True)
    out.say(
        f"{count(len(between) - 2, 'candidate')} between {args.good} and {args.bad}. "
        "If this is interrupted, run it again to resume."
    )
    if job.stage.uses_device and backend.uses_device:
        warn_of_host(probe_host(), wheel_set.target, out, uses_system_rocm=wheel_set.system_rocm)
    options = Options(timeout=args.timeout, repeat=args.repeat, pause=args.pause)
    trials = BisectSteps(
        folder, job, options, Progress(out), good_end.wheel_set or wheel_set, backend
    )
    try:
        conclusion = bisect(between, trials, args.budget)
    except BadInput:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    shutil.rmtree(folder, ignore_errors=True)
    is_a_fix = _position(good_end) > _position(bad_end)
    _print(conclusion, is_a_fix, backend, out)
    if args.json:
        print_json(msgspec.to_builtins(conclusion) | {"found": "fix" if is_a_fix else "break"})
    return 0 if conclusion.confirmed else 1


def _folder_for(wheel_set: WheelSet, job: Job, backend: Backend, args: argparse.Namespace) -> Path:
    """Return where this search keeps its trials: the same question gets the same folder.

    It lies in the state folder, which outlives a reboot, and far from results/ and the matrix.
    """
    question = [wheel_set, args.good, args.bad, args.package, job.name, args.repeat]
    question.append(args.timeout or DEFAULT_TIMEOUT * backend.time_factor)
    if args.command or args.stall or args.pass_after:
        question += [args.command, args.stall, args.pass_after, args.timeout]
    if backend.flag:
        question.append(backend.kind)
    digest = hashlib.sha256(msgspec.json.encode(question))
    if args.script:
        digest.update(args.script.read_bytes())
    return state_path() / "bisect" / digest.hexdigest()[:16]


def _position(candidate: Revision) -> Version:
    """Return something by which versions, and dates, can be ordered."""
    return Version(candidate.label.replace("-", ""))


def _print(found: Conclusion, is_a_fix: bool, backend: Backend, out: Terminal) -> None:
    out.say()
    if is_a_fix:
        out.say(f"Last bad:   {found.first_bad}\nFirst good: {found.last_good}", "bold")
    else:
        out.say(f"Last good: {found.last_good}\nFirst bad: {found.first_bad}", "bold")
    if not backend.uses_device:
        out.say(f"That was judged {backend.where} ({backend.flag}), with no GPU.")
    if found.unknown:
        out.say(f"That is a range: {', '.join(found.unknown)} could not be judged.", "warning")
    if found.repeats.warning:
        out.say(f"warning: {found.repeats.warning}", "warning")
    if not found.confirmed:
        out.problem(
            "a second run of that pair disagreed, so do not trust it",
            "The failure comes and goes: add or raise --repeat.",
        )
    out.say()
    rows = [[name, good or "-", bad or "-"] for name, (good, bad) in found.packages.items()]
    out.table(["Package", "Good", "Bad"], rows)
    out.say(f"\nCause: {found.cause}", "bold")
    out.say(f"error: {found.error}", indent=2)
    out.say(f"cause: {found.explanation}", indent=2)
    out.say(f"fix: {found.fix}", indent=2)
