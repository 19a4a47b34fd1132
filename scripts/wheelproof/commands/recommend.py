"""Say which set to install, with the commands, the evidence and the sets to avoid."""

import argparse
from typing import Any

from wheelproof.commands._evidence import Evidence, gather
from wheelproof.commands._host_warnings import warn_of_host, warn_of_no_set
from wheelproof.diagnosis import catalogue, workaround_named
from wheelproof.errors import BadInput
from wheelproof.host.gpu_choice import own_target
from wheelproof.host.probe import probe_host
from wheelproof.platforms import CPU
from wheelproof.report.advice import Recommendation, recommend
from wheelproof.report.assessment import Assessment
from wheelproof.report.cells import cell, columns, provenance
from wheelproof.report.needs import parse_needs
from wheelproof.report.problems import problems_of, unsafe_workarounds
from wheelproof.report.recipe import commands_for, with_uv_as
from wheelproof.report.rows import Row
from wheelproof.report.targets import could_be_target, target_meant_by, target_of, target_title
from wheelproof.report.words import training_note, with_remark
from wheelproof.sets.uv import uv_command
from wheelproof.stages import role_of
from wheelproof.terminal import Terminal, print_json
from wheelproof.text import did_you_mean
from wheelproof.workspace import Workspace

_MAX_LISTED = 5
_MAX_TO_TRY = 3
_MAX_REASONS = 3
_TRAINING_WORKAROUND = "brax-shim"


def run(args: argparse.Namespace) -> int:
    """Print the advice for the target that was asked for, or else for this machine's."""
    evidence = gather(Workspace.find())
    host = probe_host()
    target = target_meant_by(args.target or own_target(host) or CPU.default_target)
    _require_known_target(target, evidence)
    advice = recommend(target, evidence.matrix.rows, evidence.sets, args.need)
    on_system_rocm = any(each.system_rocm for each in evidence.sets if each.name == advice.to_run)
    warn_of_host(host, target, Terminal(stderr=args.json), uses_system_rocm=on_system_rocm)
    if args.json:
        best = _as_json(advice.best) if advice.best else None
        avoid = [_as_json(assessment) for assessment in advice.avoid]
        to_try = {"try": advice.to_try, "why_try": advice.why}
        print_json({"target": target, "best": best, "avoid": avoid, **to_try})
        return 0
    out = Terminal()
    question = target_title(target)
    if args.need:
        question += f" with {', '.join(args.need)}"
    if advice.best:
        out.say(f"For {question}, install {advice.best.row.name}", "bold green")
        _print_best(advice.best, evidence, out)
        _print_evidence(advice.best.row, out)
        _print_defects(advice.best.row, out)
    elif advice.to_try or not warn_of_no_set(host, target, evidence.sets, out):
        out.say(f"There is no evidence yet of a set that works on {question}.", "bold")
        _print_sets_to_try(advice, args.need, out)
        _print_training_workaround(target, args.need, evidence, out)
    _print_sets_to_avoid(advice, out)
    return 0


def _require_known_target(target: str, evidence: Evidence) -> None:
    """Refuse a target that no set, record or platform has, since it is probably a slip."""
    known = {target_of(wheel_set) for wheel_set in evidence.sets}
    known.update(evidence.matrix.by_target())
    if target not in known and not could_be_target(target):
        remedy = did_you_mean(target, known, f"The known ones are {', '.join(sorted(known))}.")
        raise BadInput(f"--target: unknown target '{target}'", remedy)


def _recipes(assessment: Assessment) -> dict[str, str]:
    """Return what to paste for each workaround that a set needs, by the workaround's title."""
    recipes = {}
    for name in assessment.workarounds:
        if workaround := workaround_named(name):
            recipes[workaround.title] = workaround.recipe
    return recipes


def _as_json(assessment: Assessment) -> dict[str, Any]:
    row = assessment.row
    return {
        "set": row.name,
        "standing": assessment.standing.name.lower(),
        "reasons": assessment.reasons,
        "commands": commands_for(row.record),
        "workarounds": _recipes(assessment),
        "kind": row.record.kind,
        "reported": row.record.kind == "reported",
        "machines": row.machines,
        "defects": row.defect_tally,
        "training": training_note(row.record.set.framework, row.results),
        "evidence": [stored.link for stored in row.evidence],
    }


def _print_best(best: Assessment, evidence: Evidence, out: Terminal) -> None:
    row = best.row
    out.verbatim(f"\n{with_uv_as(uv_command(), commands_for(row.record) or '')}\n")
    has_session_file = any(wheel_set.name == row.name for wheel_set in evidence.sets)
    if has_session_file and not row.record.variant:
        out.say(f"Or, ready to train, in one step: `wheelproof install {row.name} --venv jax-env`")
        out.say(f"For a project of your own, or for pip: `wheelproof export {row.name}`")
    for reason in best.reasons:
        out.say(f"Note: {reason}.", "warning")
    for title, recipe in _recipes(best).items():
        out.say(f"\nTo apply {title}:", "bold")
        out.verbatim(recipe)


def _print_evidence(row: Row, out: Terminal) -> None:
    out.say("\nEvidence", "bold")
    origin = provenance(row)
    if source := row.record.source:
        origin += f"; by {source.credit} {source.url or ''}"
    out.say(origin, indent=2)
    for group in columns([row]):
        found = cell(row, group)
        out.say(f"{group}: {with_remark(found.text, found.note)}", indent=2)
    if note := training_note(row.record.set.framework, row.results):
        out.say(note, indent=2)
    for stored in row.evidence[:_MAX_LISTED]:
        out.say(f"  {stored.link}")


def _print_defects(row: Row, out: Terminal) -> None:
    if present := row.defect_tally.present:
        out.say("\nIts known defects (every build has some)", "bold")
        for sighting in present:
            out.say(str(sighting), indent=2)


def _print_sets_to_try(advice: Recommendation, needs: list[str], out: Terminal) -> None:
    if not advice.to_try:
        out.say("No set is left to try: `wheelproof new-session` starts one.")
        return
    out.say("Try these, in order, and share the result with `wheelproof submit`:")
    options = " --suite full" if needs else ""
    for name in advice.to_try[:_MAX_TO_TRY]:
        out.say(f"  `wheelproof run {name}{options}`")
        out.say(advice.why[name], indent=4)


def _print_training_workaround(
    target: str, needs: list[str], evidence: Evidence, out: Terminal
) -> None:
    """Print the Brax shim for those who need training, unless it failed on this target."""
    training = [stage for stage in parse_needs(needs).required if role_of(stage).trains]
    if not training:
        return
    for row in evidence.matrix.rows:
        if row.target != target or row.record.was_cut_short:
            continue
        for stage in training:
            if _TRAINING_WORKAROUND in unsafe_workarounds(row, stage):
                return
    out.say(
        "From JAX 0.10.0, Brax needs a shim on any device. A venv from `wheelproof install` and "
        "`rocm-run` apply it. Without those, put it at the top of your program:"
    )
    out.verbatim(f"\n{catalogue().workarounds[_TRAINING_WORKAROUND].recipe}")


def _print_sets_to_avoid(advice: Recommendation, out: Terminal) -> None:
    if advice.avoid:
        out.say("\nAvoid", "bold")
    for assessment in advice.avoid[:_MAX_LISTED]:
        row = assessment.row
        reasons = "; ".join(assessment.reasons[:_MAX_REASONS])
        out.say(f"{row.name} ({provenance(row)})", indent=2)
        out.say(f"{reasons}. {_first_explanation(assessment)}", indent=4)
    if len(advice.avoid) > _MAX_LISTED:
        out.say(f"and {len(advice.avoid) - _MAX_LISTED} more, which --json lists", indent=2)


def _first_explanation(assessment: Assessment) -> str:
    """Explain the first stage that fails in a row, of those that count."""
    row = assessment.row
    for stage in row.results:
        if row.failures(stage) and stage not in assessment.other_failures:
            return problems_of(row, stage)[0].failure.explanation
    return ""
