"""Look for defects that nobody has reported, with generated programs."""

import argparse
import os
import secrets
import shlex
from pathlib import Path
from typing import Any

from wheelproof.backends import Backend
from wheelproof.cli.commands import _options
from wheelproof.cli.commands._evidence import record_folders, warn_of_faults
from wheelproof.cli.commands._warnings import warn_of_host_and_rocm, warn_of_risks
from wheelproof.cli.display.progress import Progress
from wheelproof.cli.terminal import Terminal, print_json
from wheelproof.errors import BadInput, CannotJudge
from wheelproof.hunting.driver import HuntResult, hunt
from wheelproof.hunting.findings import HuntFinding
from wheelproof.hunting.search import HuntTally, follow_up_seconds
from wheelproof.platforms import CPU
from wheelproof.running.jobs import job_for
from wheelproof.running.request import Options, Request, VenvSource
from wheelproof.running.sources.existing import ExistingVenv
from wheelproof.running.sources.fresh import FreshVenv
from wheelproof.sets.rocm import of_existing_environment
from wheelproof.sets.validation import find_set
from wheelproof.sets.venv import chosen_python
from wheelproof.stages import GENERATED, JAX
from wheelproof.text import count
from wheelproof.workspace import Workspace

_SEEDS = 1_000_000


def run(args: argparse.Namespace) -> int:
    """Hunt in a set or in an environment that exists, and print the findings."""
    workspace, out = Workspace.find(), Terminal(stderr=args.json)
    _require_usable_folder(args.out, workspace)
    backend = _options.backend_from(args)
    source = _existing(args, backend, out) if args.python else _fresh(args, out)
    request = Request(
        source=source,
        backend=backend,
        jobs=[job_for(GENERATED)],
        results=args.out.absolute(),
        options=Options(timeout=args.timeout, pause=args.pause, retry_faults=args.retry_faults),
    )
    if isinstance(source, FreshVenv):
        warn_of_risks(request, source.wheel_set, out)
    seed = secrets.randbelow(_SEEDS) if args.seed is None else args.seed
    out.say(
        f"Searching for {args.seconds:g} s with --seed {seed}. Confirming and shrinking may add "
        f"{follow_up_seconds(args.seconds):g} s."
    )
    result = hunt(request, seed, args.seconds, Progress(out))
    tally = result.tally
    if tally.programs:
        _print(result, out)
    if not tally.findings:
        _require_evidence(tally)
    if args.json:
        print_json(_as_json(result, seed))
    return 1 if tally.findings else 0


def _fresh(args: argparse.Namespace, out: Terminal) -> VenvSource:
    if not args.name:
        raise BadInput("there is nothing to hunt in", "Name a set, or give --python VENV.")
    if args.platform:
        raise BadInput("a set has its own platform", "Leave out --platform.")
    wheel_set = find_set(Workspace.find(), args.name)
    if wheel_set.framework is not JAX:
        raise BadInput(f"{wheel_set.name} is not a set for JAX", "Name one that is.")
    out.say(f"{wheel_set.name}: {wheel_set.description}".removesuffix(": "), "bold")
    return FreshVenv(wheel_set, _options.changes_from(args))


def _existing(args: argparse.Namespace, backend: Backend, out: Terminal) -> VenvSource:
    if args.name:
        raise BadInput("--python is a venv to hunt in, in place of a set", "Give only one of them.")
    if not backend.uses_device:
        raise BadInput(f"{backend.flag} needs a set's target", "Name a set in place of --python.")
    if args.variables:
        raise BadInput("--env is for a set", "Export the variable: a venv gets all of yours.")
    python = chosen_python(args.python)
    # A hunt vouches for no GPU, so unlike jaxcheck it can take the CPU, provided that it says so.
    source = ExistingVenv.inspect(python, args.platform, None, None, without_a_plugin=CPU)
    wheel_set = source.subject.wheel_set
    out.say(f"Hunting in {source.subject.venv.python} on {wheel_set.platform}", "bold")
    warn_of_host_and_rocm(source.host, of_existing_environment(wheel_set), out)
    warn_of_faults(Workspace.find(), wheel_set, out)
    return source


def _require_usable_folder(folder: Path, workspace: Workspace) -> None:
    """Find out now, and not at the first finding, that it cannot be written there."""
    remedy = "Choose another folder."
    for results in record_folders(workspace):
        if folder.resolve().is_relative_to(results.resolve()):
            raise BadInput(f"--out: {results} is for the matrix's records", remedy)
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise BadInput(f"--out: {nearest} is not a folder", remedy)
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise CannotJudge(f"--out: {nearest} cannot be written", remedy)


def _require_evidence(tally: HuntTally) -> None:
    """Raise unless finding nothing means something."""
    if tally.obstacle:
        raise tally.obstacle.error()
    if not tally.judged:
        reasons = _reasons(tally) or "the time ran out first"
        raise CannotJudge(
            f"no program could be judged ({reasons})",
            "Give more --seconds, or see what `jaxcheck` or `wheelproof run` says of these wheels.",
        )


def _reasons(tally: HuntTally) -> str:
    return ", ".join(f"{number} {reason}" for reason, number in tally.unjudged.most_common())


def _rate(tally: HuntTally) -> float:
    return round(tally.programs / tally.search_seconds, 1) if tally.search_seconds else 0.0


def _print(result: HuntResult, out: Terminal) -> None:
    tally, record = result
    done = f"tried on {record.set.platform}"
    if record.compiled_for:
        done = f"compiled for {record.compiled_for}, and not run,"
    out.say(
        f"\n{count(tally.programs, 'program')} {done} in "
        f"{tally.search_seconds:.0f} s ({_rate(tally):g} a second): "
        f"{count(len(tally.findings), 'finding')}.",
        "bold",
    )
    if tally.unjudged:
        out.say(f"Not judged: {_reasons(tally)}.")
    for found in tally.findings:
        _print_finding(found, out)
    if tally.suspects:
        out.say(
            "\nWrong once, and not again. A rare race or failing memory can do that:", "warning"
        )
    for suspect in tally.suspects:
        out.verbatim(f"  {suspect.reproducer}")
    if tally.stopped_by == "fault":
        out.problem(
            "the GPU faulted, so the hunt stopped without confirming or shrinking that program",
            "--retry-faults goes on, but a GPU reset takes other programs with it.",
            "warning",
        )
    if tally.findings:
        if tally.obstacle:
            out.problem(tally.obstacle.problem, tally.obstacle.remedy, "stopped early")
        first = shlex.quote(str(tally.findings[0].reproducer))
        out.say(f"\nFor an upstream report: `wheelproof report {first}`")


def _print_finding(found: HuntFinding, out: Terminal) -> None:
    remarks = ["confirmed" if found.confirmed else "unconfirmed"]
    remarks.append("shrunk" if found.shrunk else "not shrunk")
    if found.repeats:
        remarks.append(f"{found.repeats} more like it")
    out.say(f"\n{found.symptom} in {', '.join(found.operations)} ({'; '.join(remarks)})", "fail")
    out.say(found.error, indent=2)
    out.verbatim(f"  {found.reproducer}")


def _as_json(result: HuntResult, seed: int) -> dict[str, Any]:
    tally, record = result
    return {
        "set": record.set.name,
        "platform": record.set.platform,
        "compiled_for": record.compiled_for,
        "seed": seed,
        "programs": tally.programs,
        "search_seconds": round(tally.search_seconds, 1),
        "programs_per_second": _rate(tally),
        "unjudged": dict(tally.unjudged),
        "stopped_by": tally.stopped_by,
        "findings": tally.findings,
        "suspects": tally.suspects,
    }
