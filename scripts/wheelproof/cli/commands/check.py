"""jaxcheck: test an environment that already exists, installing nothing into it."""

import argparse
import shlex

from wheelproof.backends import DEVICE
from wheelproof.cli import flags, hints
from wheelproof.cli.conclusion import conclude
from wheelproof.cli.display.jaxcheck_files import ProgressWithFiles
from wheelproof.cli.display.repair import as_remedy
from wheelproof.cli.loading import all_records, gather
from wheelproof.cli.risks import warn_of_faults, warn_of_host_and_rocm
from wheelproof.cli.terminal import Terminal
from wheelproof.errors import CannotJudge
from wheelproof.investigating.repairing.case import (
    Case,
    case_of,
    is_for_another_vendor,
    is_worth_a_report,
)
from wheelproof.investigating.repairing.damage import ChangedFile, blame_damaged_files
from wheelproof.investigating.repairing.repairs import Repair, repair_for
from wheelproof.platforms import PLATFORMS
from wheelproof.records.store import Stored
from wheelproof.running import pipeline
from wheelproof.running.request import Request
from wheelproof.running.sources.existing import ExistingVenv
from wheelproof.sets.rocm import of_existing_environment
from wheelproof.sets.venv import chosen_python
from wheelproof.stages import role_of
from wheelproof.text import one_line
from wheelproof.workspace import shown


def run(args: argparse.Namespace, out: Terminal) -> int:
    """Test the environment, write a record and jaxcheck's own files, and say how to repair it."""
    label = one_line(args.label, 200) if args.label else None
    source = ExistingVenv.inspect(chosen_python(args.python), args.platform, label, args.image)
    wheel_set, venv = source.subject.wheel_set, source.subject.venv
    request = Request(
        source=source,
        jobs=flags.jobs_from(args, wheel_set.framework, DEVICE),
        results=args.out,
        options=flags.options_from(args),
        resume=args.resume,
    )
    out.say(f"Checking {venv.python} on {wheel_set.platform}", "bold")
    if source.guess:
        out.say(source.guess)
    if venv.defaults is not None:
        out.say("It has wheelproof's defaults. WHEELPROOF_DEFAULTS=off tests the plain packages.")
    if request.uses_device:
        warn_of_host_and_rocm(source.host, of_existing_environment(wheel_set), out)
        if not source.guess:  # With no plugin, it is none of the sets that have faulted.
            warn_of_faults(wheel_set, all_records(), out)
    observer = ProgressWithFiles(out, args.out, args.label, sweep=args.sweep)
    try:
        result, damaged = blame_damaged_files(pipeline.run(request, observer), venv)
        advice = None
        if result.stored.record.set_failures:
            advice = _advice(source, result.stored, args, damaged)
        return conclude(result, args, out, advice)
    except CannotJudge as error:
        if PLATFORMS[wheel_set.platform].vendor and is_for_another_vendor(venv, source.host):
            # The machine has a GPU, so it is the venv that is to change.
            raise CannotJudge(error.problem, as_remedy(_advice(source, None, args, []))) from None
        raise


def _advice(
    source: ExistingVenv,
    stored: Stored | None,
    args: argparse.Namespace,
    damaged: list[ChangedFile],
) -> Repair:
    """Work out what to do about a run that failed, or that found no GPU for the venv."""
    evidence = gather()
    case = case_of(
        source.subject, source.host, stored, evidence.sets, evidence.matrix.rows, damaged
    )
    repair = repair_for(case)
    if repair and (repair.commands or repair.needs_rocm_run):
        commands = [*repair.commands, _check_again(case, repair, args)]
        return Repair(repair.reason, commands, None if damaged else case.nearest)
    if repair:
        return repair
    if stored and case.failure and is_worth_a_report(case.failure):
        reason = "wheelproof knows no change of packages that cures this. To write a bug report:"
        report = shlex.join(["wheelproof", "report", shown(stored.path)])
        return Repair(reason, [report], case.nearest)
    return Repair("", [], case.nearest)


def _check_again(case: Case, repair: Repair, args: argparse.Namespace) -> str:
    """Return the command that shows whether a repair has worked."""
    folder = repair.new_venv or case.venv.folder or case.venv.python
    words = ["--python", str(folder)]
    if not PLATFORMS[case.platform].vendor:
        words += ["--platform", case.platform]
    if case.failure and not role_of(case.failure.name).published:
        words += ["--script", str(args.script)] if args.script else ["--command", args.command]
        for flag, seconds in (("--stall", args.stall), ("--for", args.pass_after)):
            words += [flag, f"{seconds:g}"] if seconds else []
    elif args.stages:
        words += ["--stages", *args.stages]
    elif case.failure and role_of(case.failure.name).proves == "device":
        words += ["--stages", case.failure.name]
    if not repair.needs_rocm_run:
        return shlex.join(["jaxcheck", *words])
    active = f"VIRTUAL_ENV={shlex.quote(str(folder))}"
    return f"{active} {hints.spell('rocm-run')} {hints.spell('jaxcheck')} {shlex.join(words)}"
