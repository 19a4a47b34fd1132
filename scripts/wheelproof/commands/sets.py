"""List the sets that fit this machine, with what is known of each."""

import argparse
from collections import defaultdict

from wheelproof.commands._evidence import gather
from wheelproof.commands._host_warnings import warn_of_no_set
from wheelproof.errors import WheelproofError
from wheelproof.evidence.assessment import Standing, assess, workaround_reasons
from wheelproof.evidence.needs import stages_asking_for
from wheelproof.evidence.pooling import pools_of
from wheelproof.evidence.prospects import standing_failures
from wheelproof.evidence.rows import Row, merged, natural, recency
from wheelproof.evidence.targets import target_meant_by, target_of, target_order
from wheelproof.host.coverage import targets_to_compute_on
from wheelproof.host.gpu_choice import own_target
from wheelproof.host.model import Host
from wheelproof.host.probe import probe_host
from wheelproof.pages.cells import provenance, stages_run
from wheelproof.platforms import CPU, PLATFORMS
from wheelproof.records.places import PLACES
from wheelproof.running.plan import suite_jobs
from wheelproof.sets import moving
from wheelproof.sets.install import Installer, InstallFailed
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import find_set
from wheelproof.terminal import Terminal, print_json
from wheelproof.text import count
from wheelproof.workspace import Workspace

_GOOD_STANDINGS = {Standing.WORKS: "works", Standing.UNTESTED: "no failure so far"}
_MAX_REASONS = 2


def run(args: argparse.Namespace) -> int:
    """List the chosen sets; or with --resolve, check each and return the worst exit status."""
    workspace, out = Workspace.find(), Terminal(stderr=args.json)
    evidence = gather(workspace)
    if args.names:
        chosen = [find_set(workspace, name) for name in args.names]
    else:
        chosen = _fitting_sets(evidence.sets, args, out)
    rows = _rows_by_set(chosen, evidence.matrix.rows)
    entries = [_entry(wheel_set, rows[wheel_set.name]) for wheel_set in chosen]
    worst_status = 0
    if args.resolve:
        for wheel_set, entry in zip(chosen, entries, strict=True):
            status, entry["resolution"] = _resolve(wheel_set)
            worst_status = max(worst_status, status)
            out.say(f"{wheel_set.name}: {entry['resolution']}", "fail" if status else "ok")
    elif not args.json:
        lines = [[entry["name"], entry["tested"] or "-", entry["known"]] for entry in entries]
        out.table(["Set", "Tested", "Known"], lines)
        if not args.names and len(chosen) < len(evidence.sets):
            out.say(f"\n--all adds the {len(evidence.sets) - len(chosen)} sets for other machines.")
    if args.json:
        print_json({"sets": entries})
    return worst_status


def _fitting_sets(sets: list[WheelSet], args: argparse.Namespace, out: Terminal) -> list[WheelSet]:
    """Return the sets for every target, for the one that was asked for, or for this machine's.

    Warn of each such GPU on which no set runs JAX.
    """
    if args.all:
        return sorted(sets, key=_set_order)
    host = probe_host()
    gpus = [target_meant_by(args.target)] if args.target else targets_to_compute_on(host)
    for target in gpus:
        warn_of_no_set(host, target, sets, out)
    targets = gpus if args.target else _own_targets(host)
    return sorted((each for each in sets if target_of(each) in targets), key=_set_order)


def _own_targets(host: Host) -> list[str | None]:
    return [CPU.default_target, own_target(host), *(gpu.target for gpu in host.gpus)]


def _set_order(wheel_set: WheelSet) -> tuple[object, ...]:
    return target_order(target_of(wheel_set)), natural(wheel_set.name)


def _entry(wheel_set: WheelSet, rows: list[Row]) -> dict[str, str]:
    return {
        "name": wheel_set.name,
        "target": target_of(wheel_set),
        "python": wheel_set.python,
        "description": wheel_set.description,
        "tested": _how_much_was_tested(wheel_set, rows),
        "known": _what_is_known(wheel_set, rows),
    }


def _rows_by_set(sets: list[WheelSet], rows: list[Row]) -> dict[str, list[Row]]:
    """Return the rows of each set's definition. A set with none gets those of its variants."""
    variants = defaultdict(list)
    for row in rows:
        if row.record.variant and row.counts_for_its_set:
            variants[row.name].append(row)
    found = {}
    for pool in pools_of(rows, sets):
        for wheel_set in pool.sessions:
            own = pool.rows or variants[wheel_set.name]
            if own and not pool.rows:  # Each variant is a definition, so take only the newest.
                newest = max(own, key=lambda row: recency(row.newest))
                own = [row for row in own if row.definition == newest.definition]
            found[wheel_set.name] = own
    return found


def _how_much_was_tested(wheel_set: WheelSet, rows: list[Row]) -> str:
    """Say how many of the full suite's stages the set's verdict rests on; nothing if none ran."""
    ran = [row for row in rows if row.place.has_whole_set]
    if not ran:
        return ""
    row = _as_one(ran)
    jobs = suite_jobs("full", wheel_set.framework)
    stages = [job.name for job in jobs if not job.stage.role.is_defect]
    tested = [stage for stage in stages if stage in row.results]
    return f"{len(tested)} of {count(len(stages), 'stage')}"


def _what_is_known(wheel_set: WheelSet, own: list[Row]) -> str:
    """Sum up a set's own rows in one line, and what compiling and emulation add to that."""
    phrases = []
    if wheel_set.does_not_resolve:
        phrases.append(f"does not resolve: {wheel_set.does_not_resolve}")
    if others := [row for row in own if row.place.has_whole_set]:
        phrases.append(_summary(wheel_set, _as_one(others)))
    are_passes_news = not any(row.place.proves for row in others)
    for place in PLACES:
        rows = [row for row in own if row.place is place]
        if place.has_whole_set or not rows:
            continue
        if failures := [found for row in rows if (found := standing_failures(row, own))]:
            phrases.append(_summary(wheel_set, _as_one(failures)))
        elif are_passes_news:
            row = max(rows, key=_strength)
            phrases.append(f"{place.passes} {count(len(row.results), 'stage')} ({provenance(row)})")
        are_passes_news = False
    return "; ".join(phrases) or "untested"


def _summary(wheel_set: WheelSet, row: Row) -> str:
    """Say how a set fares in one row, and where that row comes from."""
    assessment = assess(row, stages_asking_for(wheel_set.framework))
    counted = [stage for stage in row.flaky if stage not in assessment.other_failures]
    if assessment.standing in _GOOD_STANDINGS and not any(map(row.failures, counted)):
        summary = _GOOD_STANDINGS[assessment.standing]
        if assessment.other_failures:
            summary += f", except {', '.join(assessment.other_failures)}"
        phrases = [summary]
    else:
        phrases = assessment.reasons[:_MAX_REASONS]
    for stage in stages_run(row):
        for reason in workaround_reasons(row, stage):
            if reason not in phrases:
                phrases.append(reason)
    return f"{'; '.join(phrases)} ({provenance(row)})"


def _as_one(rows: list[Row]) -> Row:
    """Merge the rows of one definition under the strongest, so that each machine counts once."""
    return merged(sorted(rows, key=_strength, reverse=True))


def _strength(row: Row) -> tuple[object, ...]:
    """Return a sort key by which the row that says most about the plain set is the greatest."""
    return row.place.proves, row.record.is_suite_run, not row.record.variant, recency(row.newest)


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
