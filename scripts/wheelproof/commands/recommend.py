"""Say which set to install, with the commands, the evidence and the sets to avoid."""

import argparse
from typing import Any

from wheelproof.commands._evidence import gather
from wheelproof.diagnosis import catalogue
from wheelproof.errors import BadInput
from wheelproof.host.fitness import own_target
from wheelproof.host.probe import probe_host
from wheelproof.report.advice import Assessment, Recommendation, recommend
from wheelproof.report.cells import cell, columns, provenance
from wheelproof.report.recipe import commands_for
from wheelproof.report.rows import PLATFORM_TARGETS, target_of
from wheelproof.report.words import advice_for, target_title
from wheelproof.terminal import Terminal, print_json
from wheelproof.text import did_you_mean
from wheelproof.workspace import Workspace

_MOST = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", help="gfx1151, cuda, apple, cpu, ... (default: this machine's)")
    parser.add_argument(
        "--need",
        nargs="+",
        action="extend",
        default=[],
        help="what must work: mjx, ppo, onnx, or any column or stage",
    )


def run(args: argparse.Namespace) -> int:
    evidence = gather(Workspace.find())
    target = (args.target or own_target(probe_host()) or "cpu").strip().lower()
    target = PLATFORM_TARGETS.get(target, target)
    known = {*map(target_of, evidence.sets), *evidence.matrix.by_target()}
    if target not in known and not target.startswith("gfx"):
        remedy = did_you_mean(target, known, f"The known ones are {', '.join(sorted(known))}.")
        raise BadInput(f"--target: unknown target '{target}'", remedy)
    advice = recommend(target, evidence.matrix.rows, evidence.sets, args.need)
    if args.json:
        best = _described(advice.best) if advice.best else None
        print_json(
            {
                "target": target,
                "best": best,
                "avoid": list(map(_described, advice.avoid)),
                "try": advice.to_try,
            }
        )
    else:
        _print(advice, args.need, {wheel_set.name for wheel_set in evidence.sets}, Terminal())
    return 0


def _recipes(found: Assessment) -> dict[str, str]:
    known = catalogue().workarounds
    return {known[name].title: known[name].recipe for name in found.workarounds if name in known}


def _described(found: Assessment) -> dict[str, Any]:
    return {
        "set": found.row.name,
        "standing": found.standing.name.lower(),
        "reasons": found.reasons,
        "commands": commands_for(found.row.record),
        "workarounds": _recipes(found),
        "reported": found.row.record.kind == "reported",
        "machines": found.row.machines,
        "evidence": [stored.link for stored in found.row.evidence],
    }


def _print(advice: Recommendation, needs: list[str], sessions: set[str], out: Terminal) -> None:
    where = target_title(advice.target) + (f" with {', '.join(needs)}" if needs else "")
    if advice.best:
        out.say(f"For {where}, install {advice.best.row.name}", "bold green")
        _print_best(advice.best, sessions, out)
    else:
        out.say(f"There is no evidence yet of a set that works on {where}.", "bold")
        full = " --suite full" if needs else ""
        out.say(
            "Try these, in order, and share the result with `wheelproof submit`:"
            if advice.to_try
            else "No set is left to try: `wheelproof new-session` starts one."
        )
        for name in advice.to_try[:3]:
            out.say(f"  `wheelproof run {name}{full}`")
        if "ppo" in needs:
            out.say("From JAX 0.10.0, Brax needs this at the top of your program, on any device:")
            out.verbatim(f"\n{catalogue().workarounds['brax-shim'].recipe}")
    if advice.avoid:
        out.say("\nAvoid", "bold")
    for found in advice.avoid[:_MOST]:
        failure = next(
            (r.stage for stage in found.row.results for r in found.row.failures(stage)), None
        )
        out.say(f"{found.row.name} ({provenance(found.row)})", indent=2)
        out.say(
            f"{'; '.join(found.reasons[:3])}. {advice_for(failure)[0] if failure else ''}", indent=4
        )
    if len(advice.avoid) > _MOST:
        out.say(f"and {len(advice.avoid) - _MOST} more, which --json lists", indent=2)


def _print_best(best: Assessment, sessions: set[str], out: Terminal) -> None:
    row = best.row
    out.verbatim(f"\n{commands_for(row.record)}\n")
    if row.name in sessions and not row.record.variant:
        out.say(f"Or in one step: `wheelproof install {row.name} --venv jax-env`")
    for reason in best.reasons:
        out.say(f"Note: {reason}.", "warning")
    for title, recipe in _recipes(best).items():
        out.say(f"\nTo apply {title}:", "bold")
        out.verbatim(recipe)
    out.say("\nEvidence", "bold")
    source = row.record.source
    out.say(
        provenance(row) + (f"; by {source.credit} {source.url or ''}" if source else ""), indent=2
    )
    for group in columns([row]):
        found = cell(row, group)
        out.say(f"{group}: {found.text}" + (f" ({found.note})" if found.note else ""), indent=2)
    if "ppo" not in row.results and row.record.set.runtime == "jax":
        out.say("Training is untested.", indent=2)
    for stored in row.evidence[:_MOST]:
        out.say(f"  {stored.link}")
