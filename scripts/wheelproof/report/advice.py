"""Which set to install, from the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from wheelproof.report.assessment import Assessment, Standing, assess
from wheelproof.report.compiled import prospect_of, standing_failures
from wheelproof.report.needs import framework_for, parse_needs
from wheelproof.report.rows import Row, device_of, natural, recency
from wheelproof.report.targets import target_of
from wheelproof.report.words import listed
from wheelproof.sets.model import WheelSet
from wheelproof.stages import INSTALL, role_of


@dataclass(frozen=True)
class Recommendation:
    """The advice for one target."""

    target: str
    best: Assessment | None
    avoid: list[Assessment]
    to_try: list[str]
    """The names of the other sets that are not ruled out, the most promising first."""
    why: dict[str, str]
    """For each set to try, what gave it its place, and whether it needs a system ROCm."""
    sessions: dict[str, WheelSet] = field(default_factory=dict)
    """By name, the target's sets as their session files define them. Paste only from these."""

    @property
    def to_run(self) -> str | None:
        """The set that bare `nox` tests."""
        if self.best:
            return self.best.row.name
        if self.to_try:
            return self.to_try[0]
        return None


def recommend(
    target: str, rows: Sequence[Row], sets: Sequence[WheelSet], needs: Sequence[str] = ()
) -> Recommendation:
    """Choose the best set for a target, the sets to avoid, and those that are left to try.

    `needs` holds the words after --need. A run that was cut short counts neither way.
    """
    needed, if_tested = parse_needs(needs)
    framework = framework_for(needed)
    own = {wheel_set.name: wheel_set for wheel_set in sets if target_of(wheel_set) == target}
    sessions = {name: each for name, each in own.items() if each.framework == framework}
    relevant = []
    for row in rows:
        record = row.record
        if row.target == target and record.set.framework == framework and not record.was_cut_short:
            relevant.append(row)
    ranked = [assess(row, needed, if_tested) for row in _rows_to_judge(relevant)]
    ranked.sort(key=lambda assessment: _rank(assessment, sessions), reverse=True)

    avoid = []
    ruled_out = set()
    for assessment in ranked:
        row = assessment.row
        if assessment.standing == Standing.BROKEN and not _is_overruled(row, relevant):
            avoid.append(assessment)
            if row.record.variant is None:
                ruled_out.add(row.name)
    unresolvable = {name for name, wheel_set in sessions.items() if wheel_set.does_not_resolve}
    candidates = [found for found in ranked if _is_candidate(found, ruled_out, unresolvable)]
    best = None
    # A set that follows the latest release is there to be watched.
    watched = {name for name, wheel_set in sessions.items() if wheel_set.latest}
    excluded = ruled_out | unresolvable | watched
    if candidates and candidates[0].standing < Standing.UNTESTED:
        best = candidates[0]
        excluded.add(best.row.name)
    left = {name: wheel_set for name, wheel_set in sessions.items() if name not in excluded}
    why = _sets_to_try(candidates, left, relevant, needed)
    return Recommendation(target, best, avoid, list(why), why, own)


def _rows_to_judge(rows: Sequence[Row]) -> list[Row]:
    """Return the rows, with each compile-only one cut down to its failures that still stand.

    So nothing that compiles can sway which set is the best, or which are to be avoided.
    """
    judged = []
    for row in rows:
        if not row.compiles_only:
            judged.append(row)
        elif failures := standing_failures(row, rows):
            judged.append(failures)
    return judged


def _rank(assessment: Assessment, sessions: dict[str, WheelSet]) -> tuple[object, ...]:
    """Return a sort key by which the better row is the greater."""
    row = assessment.row
    workload = row.record.set.framework.workload_stage
    other_failures = [stage for stage in assessment.other_failures if not role_of(stage).trains]
    return (
        -assessment.standing,
        workload is not None and row.passes(workload),
        -len(other_failures),
        row.record.kind == "run",
        row.name in sessions and sessions[row.name].preferred,
        row.record.variant is None,
        len({role_of(stage).group for stage in row.results}),
        row.machines,
        natural(row.name),
        row.record.started,
    )


def _is_overruled(failing: Row, rows: Sequence[Row]) -> bool:
    """Say whether a run of the same set on a GPU has since tested all that failed in this row."""
    if failing.record.variant is not None or failing.compiles_only:
        return False
    failed = [stage for stage in failing.results if failing.failures(stage)]
    # A report or a link check yields to a run of any age, but wheels can vanish from an index.
    yields_to_older_runs = failing.record.kind != "run" and INSTALL not in failed
    for row in rows:
        if row.name != failing.name or row.record.kind != "run" or row.record.variant is not None:
            continue
        if not yields_to_older_runs and recency(row.newest) <= recency(failing.newest):
            continue
        if all(_has_retested(row, stage, failing) for stage in failed):
            return True
    return False


def _has_retested(row: Row, stage: str, failing: Row) -> bool:
    """Say whether `row` ran a stage under conditions as real as those under which it failed.

    Nobody knows whether what fails with the real meshes also fails with stand-ins.
    """
    if stage not in row.results:
        return False
    for condition in role_of(stage).conditions:
        if failing.was_real(stage, condition) and not row.was_real(stage, condition):
            return False
    return True


def _is_candidate(assessment: Assessment, ruled_out: set[str], unresolvable: set[str]) -> bool:
    """Say whether a row could be recommended, once it has passed all that is needed."""
    record = assessment.row.record
    if assessment.standing == Standing.BROKEN or record.kind in ("link-only", "compile-only"):
        return False
    if record.existing_environment or record.set.name in unresolvable:
        return False  # Nobody could install it again.
    if record.variant:
        return True  # The change may be what mends a set that is ruled out.
    return record.set.name not in ruled_out


def _sets_to_try(
    candidates: list[Assessment], sets: dict[str, WheelSet], rows: list[Row], needed: list[str]
) -> dict[str, str]:
    """Say why to try each set: first those with results from a GPU, then those that compile."""
    why: dict[str, str] = {}
    for candidate in candidates:
        row = candidate.row
        if row.name in sets and row.name not in why:
            why[row.name] = listed(
                f"has results on {device_of(row.record)}", *candidate.reasons[:1]
            )
    others = [prospect_of(wheel_set, rows) for name, wheel_set in sets.items() if name not in why]
    for prospect in sorted(others, key=lambda prospect: prospect.rank(needed), reverse=True):
        why[prospect.wheel_set.name] = prospect.reason
    for name in why:
        if sets[name].system_rocm:
            why[name] += "; needs a system ROCm"
    return why
