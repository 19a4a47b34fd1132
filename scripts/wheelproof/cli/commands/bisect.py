"""Find the release or nightly that broke a stage, or fixed it."""

import argparse

import msgspec
from packaging.version import Version

from wheelproof.backends import Backend
from wheelproof.cli.commands import _options
from wheelproof.cli.commands._warnings import warn_of_host
from wheelproof.cli.display.progress import Progress
from wheelproof.cli.terminal import Terminal, print_json
from wheelproof.errors import BadInput
from wheelproof.host.probe import probe_host
from wheelproof.investigating.bisecting import Bisection, Conclusion
from wheelproof.investigating.candidates import candidates
from wheelproof.investigating.steps import open_investigation
from wheelproof.running.jobs import named_jobs
from wheelproof.running.request import Options
from wheelproof.sets.validation import find_set
from wheelproof.text import count
from wheelproof.workspace import Workspace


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
    out.say(
        f"{count(len(between) - 2, 'candidate')} between {args.good} and {args.bad}. "
        "If this is interrupted, run it again to resume."
    )
    if job.stage.uses_device and backend.uses_device:
        warn_of_host(probe_host(), wheel_set.target, out, uses_system_rocm=wheel_set.system_rocm)
    options = Options(timeout=args.timeout, repeat=args.repeat, pause=args.pause)
    # Another budget continues the search. A session file that has changed starts a new one.
    flags = vars(args) | {"budget": None, "name": wheel_set}
    with open_investigation("bisection", flags, Progress(out)) as investigation:
        try:
            conclusion = Bisection(between, job, backend, options, args.budget, investigation).run()
        except BadInput:
            investigation.clear()
            raise
        investigation.clear()
    is_a_fix = _sort_key(between[0].label) > _sort_key(between[-1].label)
    _print(conclusion, is_a_fix, backend, out)
    if args.json:
        print_json(msgspec.to_builtins(conclusion) | {"found": "fix" if is_a_fix else "break"})
    return 0 if conclusion.confirmed else 1


def _sort_key(version_or_date: str) -> Version:
    return Version(version_or_date.replace("-", ""))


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
