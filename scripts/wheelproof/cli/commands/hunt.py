"""Look for defects that nobody has reported, with generated programs."""

import argparse
import os
import secrets
import shlex
from pathlib import Path

from wheelproof.backends import Backend
from wheelproof.cli import flags
from wheelproof.cli.display.progress import Progress
from wheelproof.cli.hints import spell
from wheelproof.cli.loading import all_records, record_folders
from wheelproof.cli.risks import warn_of_faults, warn_of_host_and_rocm, warn_of_risks
from wheelproof.cli.terminal import Terminal
from wheelproof.errors import BadInput, CannotJudge
from wheelproof.hunting.driver import hunt
from wheelproof.hunting.findings import HuntFinding
from wheelproof.hunting.search import HuntTally, follow_up_seconds
from wheelproof.platforms import CPU
from wheelproof.records.model import Record
from wheelproof.records.places import COMPILED, EMULATED
from wheelproof.running.jobs import job_for
from wheelproof.running.request import Options, Request, VenvSource
from wheelproof.running.sources.existing import ExistingVenv
from wheelproof.running.sources.fresh import FreshVenv
from wheelproof.sets.rocm import of_existing_environment
from wheelproof.sets.validation import find_set, load_all
from wheelproof.sets.venv import chosen_python
from wheelproof.stages import GENERATED, JAX
from wheelproof.text import count
from wheelproof.workspace import Workspace

_MOST_LIMITS_SHOWN = 10


def run(args: argparse.Namespace, out: Terminal) -> int:
    _require_usable_folder(args.out)  # Now, and not at the first finding.
    backend = flags.backend_from(args)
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
    seed = secrets.randbelow(1_000_000) if args.seed is None else args.seed
    out.say(
        f"Searching for {args.seconds:g} s with --seed {seed}. Confirming and shrinking may add "
        f"{follow_up_seconds(args.seconds, backend):g} s."
    )
    sets, _ = load_all(Workspace.find()) if backend.flag == EMULATED.flag else ([], [])
    tally, record = hunt(request, seed, args.seconds, Progress(out), sets)
    if tally.programs:
        _print(tally, record, seed, out)
    if tally.obstacle and not tally.findings:
        raise tally.obstacle.error()
    if not (tally.findings or tally.judged):
        reasons = _reasons_not_judged(tally) or "the time ran out first"
        raise CannotJudge(
            f"no program could be judged ({reasons})",
            "Give more --seconds, or see what `jaxcheck` or `wheelproof run` says of these wheels.",
        )
    out.result(_as_json(tally, record, seed))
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
    return FreshVenv(wheel_set, flags.changes_from(args))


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
    warn_of_faults(wheel_set, all_records(), out)
    return source


def _require_usable_folder(folder: Path) -> None:
    remedy = "Choose another folder."
    for results in record_folders():
        if folder.resolve().is_relative_to(results.resolve()):
            raise BadInput(f"--out: {results} is for the matrix's records", remedy)
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise BadInput(f"--out: {nearest} is not a folder", remedy)
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise CannotJudge(f"--out: {nearest} cannot be written", remedy)


def _reasons_not_judged(tally: HuntTally) -> str:
    return ", ".join(f"{number} {reason}" for reason, number in tally.unjudged.most_common())


def _programs_per_second(tally: HuntTally) -> float:
    return round(tally.programs / tally.search_seconds, 1) if tally.search_seconds else 0.0


def _print(tally: HuntTally, record: Record, seed: int, out: Terminal) -> None:
    done = f"tried on {record.set.platform}"
    if record.place is EMULATED:
        done = f"tried in emulation of {record.compiled_for}"
    elif record.place is COMPILED:
        done = f"compiled for {record.compiled_for}, and not run,"
    programs, findings = count(tally.programs, "program"), count(len(tally.findings), "finding")
    speed = f"{tally.search_seconds:.0f} s ({_programs_per_second(tally):g} a second)"
    out.say(f"\n{programs} of --seed {seed} {done} in {speed}: {findings}.", "bold")
    _print_gaps(tally, out)
    for finding in tally.findings:
        _print_finding(finding, out)
    if tally.suspects:
        out.say("\nWrong once, and not again, as with a rare race or failing memory:", "warning")
    for suspect in tally.suspects:
        out.verbatim(f"  {suspect.reproducer}")
    if tally.stopped_by == "fault":
        out.warn(
            "the GPU faulted, so the hunt stopped without confirming or shrinking that program",
            "--retry-faults goes on, but a GPU reset takes other programs with it.",
        )
    if tally.findings:
        if tally.obstacle:
            out.problem(tally.obstacle.problem, tally.obstacle.remedy, "stopped early")
        first = shlex.quote(str(tally.findings[0].reproducer))
        out.say(f"\nFor an upstream report: `wheelproof report {first}`")


def _print_gaps(tally: HuntTally, out: Terminal) -> None:
    if tally.unjudged:
        out.say(f"Not judged: {_reasons_not_judged(tally)}.")
    for limit, number in tally.emulator_limits.most_common(_MOST_LIMITS_SHOWN):
        out.say(f"{count(number, 'program')}: {limit}", indent=2)
    if tally.with_host_calls:
        programs = count(tally.with_host_calls, "program")
        out.say(f"In {programs}, library calls ran on the host, so AMD's own are untested.")
    if tally.left_out:
        out.say(f"Left out {count(tally.left_out, 'program')} like a finding that kept recurring.")


def _print_finding(finding: HuntFinding, out: Terminal) -> None:
    remarks = ["confirmed" if finding.confirmed else "unconfirmed"]
    remarks.append("shrunk" if finding.shrunk else "not shrunk")
    if finding.repeats:
        remarks.append(f"{finding.repeats} more like it")
    out.say(
        f"\n{finding.symptom} in {', '.join(finding.operations)} ({'; '.join(remarks)})", "fail"
    )
    out.say(finding.error, indent=2)
    out.verbatim(f"  {finding.reproducer}")
    if finding.emulation:
        out.say(finding.emulation.caveat, "warning", indent=2)
        for purpose, command in finding.emulation.commands.items():
            out.say(f"{purpose}:", indent=2)
            out.verbatim(f"    {spell(command)}")


def _as_json(tally: HuntTally, record: Record, seed: int) -> dict[str, object]:
    return {
        "set": record.set.name,
        "platform": record.set.platform,
        "compiled_for": record.compiled_for,
        "emulated": record.place is EMULATED,
        "seed": seed,
        "programs": tally.programs,
        "search_seconds": round(tally.search_seconds, 1),
        "programs_per_second": _programs_per_second(tally),
        "unjudged": dict(tally.unjudged),
        "emulator_limits": dict(tally.emulator_limits),
        "with_host_calls": tally.with_host_calls,
        "left_out": tally.left_out,
        "stopped_by": tally.stopped_by,
        "findings": tally.findings,
        "suspects": tally.suspects,
    }
