"""Say which set to install, with the commands, the evidence and the sets to avoid."""

import argparse
from typing import Any

from wheelproof.commands._evidence import Evidence, gather
from wheelproof.commands._host_warnings import warn_of_host, warn_of_no_set
from wheelproof.diagnosis import catalogue, workaround_named
from wheelproof.errors import BadInput
from wheelproof.evidence.advice import Recommendation, recommend
from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.needs import framework_for, parse_needs, training_stages
from wheelproof.evidence.outlook import training_outlook
from wheelproof.evidence.rows import Row, merged
from wheelproof.evidence.targets import could_be_target, target_meant_by, target_of, target_title
from wheelproof.host.gpu_choice import own_target
from wheelproof.host.probe import probe_host
from wheelproof.pages.cells import cell, columns, provenance
from wheelproof.pages.problems import problems_of, unsafe_workarounds
from wheelproof.pages.recipe import install_commands, with_uv_as
from wheelproof.pages.words import training_note, with_remark
from wheelproof.platforms import CPU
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
    outlook = None
    if training_stages(framework_for(parse_needs(args.need).required)):
        outlook = training_outlook(target, evidence.matrix.rows)
    if args.json:
        print_json(_advice_as_json(advice, outlook))
        return 0
    out = Terminal()
    question = target_title(target)
    if args.need:
        question += f" with {', '.join(args.need)}"
    if best := advice.best:
        out.say(f"For {question}, install {best.name}", "bold green")
        _print_warnings(best, outlook, out)
        _print_best(best, out)
        if _is_training_partly_untested(best) and _TRAINING_WORKAROUND not in best.workarounds:
            _print_training_workaround(target, args.need, evidence, out)
        _print_evidence(best, out)
        _print_defects(best.row, out)
    else:
        if advice.to_try or not warn_of_no_set(host, target, evidence.sets, out):
            kind = "a set with a session file" if advice.without_session else "a set"
            out.say(f"There is no evidence yet of {kind} that works on {question}.", "bold")
            _print_sets_to_try(advice, args.need, out)
            _print_training_workaround(target, args.need, evidence, out)
        if outlook:
            out.say(outlook, "warning")
        _print_sets_without_session(advice, out)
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


def _advice_as_json(advice: Recommendation, outlook: str | None) -> dict[str, Any]:
    return {
        "target": advice.target,
        "best": _as_json(advice.best) if advice.best else None,
        "avoid": [_as_json(assessment) for assessment in advice.avoid],
        "try": advice.to_try,
        "why_try": advice.why,
        "without_session": [_as_json(assessment) for assessment in advice.without_session],
        "training_outlook": outlook,
    }


def _as_json(assessment: Assessment) -> dict[str, Any]:
    row, whole = assessment.row, merged(assessment.rows)
    return {
        "set": assessment.name,
        "standing": assessment.standing.name.lower(),
        "reasons": assessment.reasons,
        "except": assessment.exceptions,
        "commands": install_commands(assessment.session) if assessment.session else None,
        "workarounds": _recipes(assessment),
        "kind": row.record.kind,
        "reported": row.record.is_reported,
        "machines": whole.machines,
        "defects": row.defect_tally,
        "training": training_note(row.record.set.framework, assessment.run_on_a_device),
        "evidence": [stored.link for each in assessment.rows for stored in each.evidence],
    }


def _print_warnings(best: Assessment, outlook: str | None, out: Terminal) -> None:
    """Say what does not work, ahead of the commands."""
    if best.exceptions:
        out.say(f"It works, except {best.exceptions_in_words}.", "warning")
    workload = best.row.record.set.framework.workload_stage
    if workload and workload not in best.run_on_a_device:
        out.say(f"{role_of(workload).group} is untested with it.", "warning")
    if outlook:
        out.say(outlook, "warning")


def _print_best(best: Assessment, out: Terminal) -> None:
    if best.session:
        out.verbatim(f"\n{with_uv_as(uv_command(), install_commands(best.session))}\n")
        out.say(
            f"Or in one step, with pip and a check: `wheelproof install {best.name} --venv jax-env`"
        )
        out.say(f"For a project of your own, or for pip: `wheelproof export {best.name}`")
        if best.session.system_rocm:
            out.say("Note: it needs a system ROCm.", "warning")
    for reason in best.reasons:
        out.say(f"Note: {reason}.", "warning")
    for title, recipe in _recipes(best).items():
        out.say(f"\nTo apply {title}:", "bold")
        out.verbatim(recipe)


def _is_training_partly_untested(best: Assessment) -> bool:
    """Say whether Brax may never have run, as when people report training with their own code."""
    return not best.run_on_a_device.issuperset(training_stages(best.row.record.set.framework))


def _print_evidence(best: Assessment, out: Terminal) -> None:
    out.say("\nEvidence", "bold")
    for row in best.rows[:_MAX_LISTED]:
        out.say(_origin(row), indent=2)
    whole = merged(best.rows)
    for group in columns([whole]):
        found = cell(whole, group)
        out.say(f"{group}: {with_remark(found.text, found.note)}", indent=2)
    if note := training_note(whole.record.set.framework, best.run_on_a_device):
        out.say(note, indent=2)
    for stored in whole.evidence[:_MAX_LISTED]:
        out.say(f"  {stored.link}")


def _origin(row: Row) -> str:
    """Say where a row comes from, and whom to credit for it."""
    if source := row.record.source:
        return f"{provenance(row)}; by {source.credit} {source.url or ''}"
    return provenance(row)


def _print_sets_without_session(advice: Recommendation, out: Terminal) -> None:
    if advice.without_session:
        out.say("\nThese have worked, but no session file says how to install them", "bold")
    for assessment in advice.without_session[:_MAX_LISTED]:
        out.say(f"{assessment.name} ({_origin(assessment.row).strip()})", indent=2)
        if assessment.exceptions:
            out.say(f"except {assessment.exceptions_in_words}", indent=4)
        out.say(f"    {assessment.row.newest.link}")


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
        if row.target != target or not row.counts_for_its_set:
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
        out.say(f"{assessment.name} ({provenance(row)})", indent=2)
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
