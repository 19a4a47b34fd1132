"""Say which set to install, how well it is proven, and which sets to avoid."""

import argparse

from wheelproof.cli.display.answer import (
    as_json,
    print_answer,
    print_details,
    print_names_to_avoid,
    print_sets_to_avoid,
)
from wheelproof.cli.loading import gather
from wheelproof.cli.risks import warn_of_host
from wheelproof.cli.terminal import Terminal
from wheelproof.diagnosis import BRAX_SHIM, catalogue
from wheelproof.errors import BadInput
from wheelproof.evidence.advice import recommend
from wheelproof.evidence.summary import unsafe_workarounds
from wheelproof.evidence.targets import could_be_target, target_meant_by, target_of
from wheelproof.host.coverage import why_no_set
from wheelproof.host.gpu_choice import own_target
from wheelproof.host.probe import probe_host
from wheelproof.pages.answer import Answer, SetView
from wheelproof.platforms import CPU
from wheelproof.stages import role_of
from wheelproof.text import did_you_mean

_MAX_LISTED = 20


def run(args: argparse.Namespace, out: Terminal) -> int:
    evidence, host = gather(), probe_host()
    target = target_meant_by(args.target or own_target(host) or CPU.default_target)
    known = {*map(target_of, evidence.sets), *(row.target for row in evidence.matrix.rows)}
    if target not in known and not could_be_target(target):
        remedy = did_you_mean(target, known, f"The known ones are {', '.join(sorted(known))}.")
        raise BadInput(f"--target: unknown target '{target}'", remedy)
    advice = recommend(target, evidence.matrix.rows, evidence.sets, args.need, host)
    on_system_rocm = advice.answer is not None and advice.answer.pool.wheel_set.system_rocm
    warn_of_host(host, target, out, uses_system_rocm=on_system_rocm)
    if args.json:
        out.result(as_json(Answer(advice)))
        return 0
    answer = Answer(advice, _MAX_LISTED)
    if answer.pick:
        print_answer(answer, answer.pick, args.need, out)
    else:
        if error := why_no_set(host, target, evidence.sets):
            out.warn(error.problem, error.remedy)
        else:
            out.say(
                f"No set is left to try on {answer.title}: `wheelproof new-session` starts one."
            )
        if answer.outlook:
            out.say(answer.outlook, "warning")
    if args.details or not answer.pick:
        print_details(answer, _recipes(answer.pick) if answer.pick else {}, out)
        print_sets_to_avoid(answer, out)
    else:
        print_names_to_avoid(answer, out)
        out.say("--details adds reasons, evidence, other sets, and commands without wheelproof.")
    return 0


def _recipes(pick: SetView) -> dict[str, str]:
    """Return what to paste besides the commands. Brax needs its shim, unless that has failed."""
    recipes, stages = pick.workarounds, pick.found.stages
    training = [stage for name, stage in stages.items() if role_of(name).trains]
    has_failed = any(BRAX_SHIM in unsafe_workarounds(stages, each) for each in training)
    is_wanted = any(role_of(name).trains for name in pick.found.needs.required)
    if (is_wanted or "playground" in pick.found.pool.wheel_set.pins) and not has_failed:
        shim = catalogue().workarounds[BRAX_SHIM]
        recipes[shim.title] = shim.recipe
    return recipes
