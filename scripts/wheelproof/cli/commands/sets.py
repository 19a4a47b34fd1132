"""List the sets that fit this machine, with what is known of each."""

import argparse

from wheelproof.cli.loading import Evidence, gather
from wheelproof.cli.terminal import Terminal
from wheelproof.errors import WheelproofError
from wheelproof.evidence.advice import recommend
from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.needs import needs_of
from wheelproof.evidence.pooling import Pool, pools_for
from wheelproof.evidence.results import recency
from wheelproof.evidence.rows import Row
from wheelproof.evidence.targets import target_meant_by, target_of, target_order
from wheelproof.host.coverage import targets_to_compute_on, why_no_set
from wheelproof.host.gpu_choice import own_target
from wheelproof.host.model import Host
from wheelproof.host.probe import probe_host
from wheelproof.pages.reasons import what_is_known
from wheelproof.pages.rows import provenance
from wheelproof.pages.words import with_remark
from wheelproof.platforms import CPU, PLATFORMS
from wheelproof.running.jobs import suite_jobs
from wheelproof.sets import moving
from wheelproof.sets.failures import InstallFailed
from wheelproof.sets.install import Installer
from wheelproof.sets.model import WheelSet
from wheelproof.sets.rocm import rocm_need
from wheelproof.sets.validation import find_set
from wheelproof.text import count, natural
from wheelproof.workspace import Workspace


def run(args: argparse.Namespace, out: Terminal) -> int:
    evidence, host = gather(), probe_host()
    if args.names:
        chosen = [find_set(Workspace.find(), name) for name in args.names]
    else:
        chosen = _fitting_sets(evidence.sets, args, host, out)
    pools = _pools_by_name(chosen, evidence.matrix.rows)
    entries = [_entry(wheel_set, pools[wheel_set.name]) for wheel_set in chosen]
    worst_status = 0
    if args.resolve:
        for wheel_set, entry in zip(chosen, entries, strict=True):
            status, entry["resolution"] = _resolve(wheel_set)
            worst_status = max(worst_status, status)
            out.say(f"{wheel_set.name}: {entry['resolution']}", "fail" if status else "ok")
    elif not args.json:
        marks, lines = _marks_of_recommended(chosen, evidence, host), []
        for entry in sorted(entries, key=lambda entry: entry["name"] not in marks):
            known = marks.get(entry["name"], "") + entry["known"]
            lines.append([entry["name"], entry["tested"] or "-", known])
        out.table(["Set", "Tested", "Known"], lines)
        if not args.names and len(chosen) < len(evidence.sets):
            out.say(f"\n--all adds the {len(evidence.sets) - len(chosen)} sets for other machines.")
    out.result({"sets": entries})
    return worst_status


def _fitting_sets(
    sets: list[WheelSet], args: argparse.Namespace, host: Host, out: Terminal
) -> list[WheelSet]:
    if args.all:
        return sorted(sets, key=_set_order)
    gpus = [target_meant_by(args.target)] if args.target else targets_to_compute_on(host)
    for target in gpus:
        if error := why_no_set(host, target, sets):
            out.warn(error.problem, error.remedy)
    own = [CPU.default_target, own_target(host), *(gpu.target for gpu in host.gpus)]
    targets = gpus if args.target else own
    return sorted((each for each in sets if target_of(each) in targets), key=_set_order)


def _set_order(wheel_set: WheelSet) -> tuple[object, ...]:
    return target_order(target_of(wheel_set)), natural(wheel_set.name)


def _marks_of_recommended(sets: list[WheelSet], evidence: Evidence, host: Host) -> dict[str, str]:
    marks = {}
    for target in {*map(target_of, sets)}:
        if answer := recommend(target, evidence.matrix.rows, evidence.sets, host=host).answer:
            marks[answer.name] = "recommended; " if answer.works else "try this first; "
    return marks


def _entry(wheel_set: WheelSet, pool: Pool) -> dict[str, str]:
    return {
        "name": wheel_set.name,
        "target": target_of(wheel_set),
        "python": wheel_set.python,
        "description": wheel_set.description,
        "tested": _how_much_was_tested(pool),
        "known": _what_is_known(wheel_set, pool),
    }


def _pools_by_name(sets: list[WheelSet], rows: list[Row]) -> dict[str, Pool]:
    """Return the evidence about each set. One with none gets that of its newest variant."""
    pools = [pool for target in {*map(target_of, sets)} for pool in pools_for(target, rows, sets)]
    by_name = {pool.wheel_set.name: pool for pool in pools if pool.has_session}
    variants = [(row, pool) for pool in pools for row in pool.own_rows if row.record.variant]
    for row, pool in sorted(variants, key=lambda pair: recency(pair[0].newest), reverse=True):
        if row.name in by_name and not by_name[row.name].rows:
            by_name[row.name] = pool
    return by_name


def _how_much_was_tested(pool: Pool) -> str:
    """Say how many of the full suite's stages the set's verdict rests on; nothing if none ran."""
    ran = {name for row in pool.own_rows if row.place.has_whole_set for name in row.stages}
    jobs = suite_jobs("full", pool.wheel_set.framework)
    stages = {job.name for job in jobs if not job.stage.role.is_defect}
    return f"{len(ran & stages)} of {count(len(stages), 'stage')}" if ran else ""


def _what_is_known(wheel_set: WheelSet, pool: Pool) -> str:
    assessment = Assessment(pool, needs_of(wheel_set.framework))
    phrases = []
    if wheel_set.does_not_resolve:
        phrases.append(f"does not resolve: {wheel_set.does_not_resolve}")
    if assessment.row:
        phrases.append(with_remark(what_is_known(assessment), provenance(assessment.row)))
    known = "; ".join(phrases) or "untested"
    return f"{known}; needs a system {rocm_need(wheel_set)}" if wheel_set.system_rocm else known


def _resolve(wheel_set: WheelSet) -> tuple[int, str]:
    """Resolve a set for its own system. Return an exit status, and the outcome in words."""
    system = PLATFORMS[wheel_set.platform].resolves_for
    installer = Installer.for_own_system(wheel_set)
    try:
        wheel_set, _ = moving.pin_newest(wheel_set)
        _, packages = installer.resolve(wheel_set)
    except InstallFailed as failure:
        return 1, f"does not resolve: {failure}"
    except WheelproofError as error:
        return error.exit_status, f"cannot judge: {error.problem}. {error.remedy}"
    return 0, f"resolves to {count(len(packages), 'package')} for {system}"
