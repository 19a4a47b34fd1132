"""Find the release or nightly that broke a stage, or fixed it."""

import argparse

import msgspec
from packaging.version import Version

from wheelproof.backends import Backend
from wheelproof.cli import flags
from wheelproof.cli.display.progress import Progress
from wheelproof.cli.risks import warn_of_host
from wheelproof.cli.terminal import Terminal, diagnosis_lines
from wheelproof.errors import BadInput
from wheelproof.host.probe import probe_host
from wheelproof.investigating.bisecting import Bisection, Conclusion
from wheelproof.investigating.candidates import candidates
from wheelproof.investigating.steps import open_investigation
from wheelproof.pages.words import seed_lines
from wheelproof.running.jobs import named_jobs
from wheelproof.running.request import Options
from wheelproof.sets.validation import find_set
from wheelproof.text import count
from wheelproof.workspace import Workspace


def run(args: argparse.Namespace, out: Terminal) -> int:
    wheel_set = flags.changes_from(args).applied_to(find_set(Workspace.find(), args.name))
    backend = flags.backend_from(args)
    job = flags.program_from(args, backend) or named_jobs([args.stage])[0]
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
    identity = vars(args) | {"budget": None, "name": wheel_set}
    with open_investigation("bisection", identity, Progress(out)) as investigation:
        try:
            result = Bisection(between, job, backend, options, args.budget, investigation).run()
        except BadInput:
            investigation.clear()
            raise
        investigation.clear()
    good, bad = between[0].label, between[-1].label  # Versions, or dates.
    is_a_fix = Version(good.replace("-", "")) > Version(bad.replace("-", ""))
    _print(result, is_a_fix, backend, out)
    out.result(msgspec.to_builtins(result) | {"found": "fix" if is_a_fix else "break"})
    return 0 if result.confirmed else 1


def _print(result: Conclusion, is_a_fix: bool, backend: Backend, out: Terminal) -> None:
    out.say()
    if is_a_fix:
        out.say(f"Last bad:   {result.first_bad}\nFirst good: {result.last_good}", "bold")
    else:
        out.say(f"Last good: {result.last_good}\nFirst bad: {result.first_bad}", "bold")
    if not backend.uses_device:
        out.say(f"That was judged {backend.where} ({backend.flag}), with no GPU.")
    if result.unknown:
        out.say(f"That is a range: {', '.join(result.unknown)} could not be judged.", "warning")
    if result.repeats.warning:
        out.say(f"warning: {result.repeats.warning}", "warning")
    if not result.confirmed:
        remedy = "The failure comes and goes: add or raise --repeat."
        out.problem("a second run of that pair disagreed, so do not trust it", remedy)
    out.say()
    rows = [[name, good or "-", bad or "-"] for name, (good, bad) in result.packages.items()]
    out.table(["Package", "Good", "Bad"], rows)
    lines = diagnosis_lines(result.error, result.explanation, result.fix)
    lines += seed_lines(result.seed)
    out.section(f"\nCause: {result.cause}", lines)
