"""Print what `recommend` has to say: on one screen, with its details, or as JSON."""

from wheelproof.cli.hints import spell
from wheelproof.cli.terminal import Terminal
from wheelproof.pages.answer import Answer, SetView
from wheelproof.pages.cautions import Caution
from wheelproof.pages.cells import Tone
from wheelproof.pages.proof import training_note_for
from wheelproof.pages.rows import provenance
from wheelproof.platforms import PLATFORMS
from wheelproof.sets.installing.commands import install_commands
from wheelproof.sets.uv import uv_command
from wheelproof.text import first_few

_MAX_AVOIDED = 3
_MAX_LISTED = 5
_STYLES: dict[Tone, str] = {"caution": "warning", "bad": "fail", "none": ""}


def print_answer(answer: Answer, pick: SetView, needs: list[str], out: Terminal) -> None:
    question = f"{answer.title} with {', '.join(needs)}" if needs else answer.title
    out.say(f"For {question}, {answer.verb} {pick.name}", "bold green" if pick.works else "bold")
    out.verbatim(f"\n{spell(f'wheelproof {pick.install}')}\n")
    print_proof(pick, answer.cautions, out)
    for when, (other, _) in answer.otherwise.items():
        out.say(f"{when}: {other.name} ({other.gist})", indent=2)
    if not pick.works:
        out.say("\nIt is not known to work for this on real hardware. To find out:")
        out.verbatim(spell(f"wheelproof run {pick.name}{' --suite full' if needs else ''}"))


def print_proof(view: SetView, cautions: list[Caution], out: Terminal) -> None:
    for title, proof in view.proofs.items():
        out.say(f"{f'{title}:':<12}{proof}", _STYLES.get(proof.tone, proof.tone), indent=2)
    evidence = "; ".join(filter(None, [view.evidence, view.defects_headline]))
    out.say(f"{'Evidence:':<12}{evidence}", indent=2)
    for caution in cautions:
        out.say(f"warning: {caution.text}", "warning", indent=2)


def print_names_to_avoid(answer: Answer, out: Terminal) -> None:
    """Without reasons, so that the answer fits one screen however many sets are ruled out."""
    titles = [view.title for view in answer.avoid]
    names = first_few(titles, _MAX_AVOIDED, width=160, of=answer.avoided)
    out.say(f"\nAvoid for this: {names}" if names else "")


def print_sets_to_avoid(answer: Answer, out: Terminal) -> None:
    if answer.avoid:
        out.say("\nAvoid", "bold")
    for view in answer.avoid:
        out.say(f"{view.name} ({provenance(view.origins[0])})", indent=2)
        explanation = view.failure.explanation if view.failure else ""
        out.say(f"{'; '.join(view.reasons[:3])}. {explanation}", indent=4)
    if more := answer.avoided - len(answer.avoid):
        out.say(f"and {more:,} more", indent=2)


def print_details(answer: Answer, recipes: dict[str, str], out: Terminal) -> None:
    if answer.pick:
        _print_commands(answer.pick, recipes, out)
        _print_evidence(answer.pick, out)
    others = [each for each in answer.to_try if not answer.pick or each.name != answer.pick.name]
    lines = [f"{view.name}: {view.why_try}" for view in others[:_MAX_LISTED]]
    out.section("\nOther sets to try, in order", lines)
    unfiled = answer.without_session[:_MAX_LISTED]
    lines = [f"{view.title}: {view.known} ({provenance(view.origins[0])})" for view in unfiled]
    out.section("\nNo session file says how to install these", lines)


def _print_commands(pick: SetView, recipes: dict[str, str], out: Terminal) -> None:
    if pick.session is None:
        return
    out.say("\nWithout wheelproof", "bold")
    out.verbatim(f"\n{install_commands(pick.session, uv_command())}\n")
    out.say(f"For a project of your own, or for pip: `wheelproof export {pick.name}`")
    if "playground" in pick.session.pins and not PLATFORMS[pick.session.platform].runs_warp:
        out.say(
            "Playground defaults to Warp, which needs CUDA. So load its environments with "
            'config_overrides={"impl": "jax"}.'
        )
    for title, recipe in recipes.items():
        out.say(f"\nTo apply {title}:", "bold")
        out.verbatim(recipe)


def _print_evidence(pick: SetView, out: Terminal) -> None:
    if pick.origins:
        out.say("\nEvidence", "bold")
    for row in pick.origins[:_MAX_LISTED]:
        source = row.record.source
        by = f"; by {source.credit} {source.url or ''}" if source else ""
        out.say(f"{provenance(row)}{by}".strip(), indent=2)
        for stored in row.evidence[:_MAX_LISTED]:
            out.say(f"    {stored.link}")
    for reason in pick.reasons if pick.origins else []:
        out.say(f"Note: {reason}.", indent=2)
    out.section("\nIts known defects (every build has some)", list(map(str, pick.defects.present)))


def as_json(answer: Answer) -> dict[str, object]:
    pick = answer.pick and _set_as_json(answer.pick)
    return {
        "target": answer.target,
        "answer": pick,
        "warnings": [each.text for each in answer.cautions],
        "otherwise": {when: each.name for when, (each, _) in answer.otherwise.items()},
        "best": pick if answer.pick and answer.pick.works else None,
        "avoid": [_set_as_json(each) for each in answer.avoid],
        "try": [each.name for each in answer.to_try],
        "why_try": {each.name: each.why_try for each in answer.to_try},
        "without_session": [_set_as_json(each) for each in answer.without_session],
        "training_outlook": answer.outlook,
    }


def _set_as_json(view: SetView) -> dict[str, object]:
    found = view.found
    kind = found.row.record.kind if found.row else None
    return {
        "set": view.name,
        "install": view.install and spell(f"wheelproof {view.install}"),
        "proof": {title.lower(): proof for title, proof in view.proofs.items()},
        "standing": found.standing.name.lower(),
        "reasons": view.reasons,
        "except": found.exceptions,
        "commands": view.session and install_commands(view.session),
        "workarounds": view.workarounds,
        "kind": kind,
        "reported": kind == "reported",
        "machines": found.pool.machines,
        "defects": view.defects,
        "training": training_note_for(found),
        "evidence": [stored.link for row in view.origins for stored in row.evidence],
    }
