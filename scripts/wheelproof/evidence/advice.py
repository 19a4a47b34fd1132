"""Which set to install, from the evidence. docs/advice.md states the rules."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from wheelproof.evidence.assessment import Assessment, Standing, assess
from wheelproof.evidence.danger import standing_harms
from wheelproof.evidence.needs import Needs, framework_for, parse_needs, training_stages
from wheelproof.evidence.pooling import Pool, pools_of
from wheelproof.evidence.prospects import prospect_of
from wheelproof.evidence.rows import Row, device_of, merged, natural, recency
from wheelproof.evidence.targets import target_of
from wheelproof.evidence.votes import mostly_passes, votes_on
from wheelproof.pages.cells import failing_stages, stages_run
from wheelproof.pages.words import listed
from wheelproof.sets.model import WheelSet
from wheelproof.stages import role_of

_SEVERAL_MACHINES = 2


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
    without_session: list[Assessment] = field(default_factory=list)
    """What works, but cannot be recommended, because no session file says how to install it."""

    @property
    def to_run(self) -> str | None:
        """The set that bare `nox` tests."""
        if self.best:
            return self.best.name
        if self.to_try:
            return self.to_try[0]
        return None


class _Judged(NamedTuple):
    """One definition: its rows, those merged into one, and the verdict on that."""

    pool: Pool
    whole: Row
    assessment: Assessment


def recommend(
    target: str, rows: Sequence[Row], sets: Sequence[WheelSet], needs: Sequence[str] = ()
) -> Recommendation:
    """Choose the best set for a target, the sets to avoid, and those that are left to try.

    `needs` holds the words after --need.
    """
    needed = parse_needs(needs)
    framework = framework_for(needed.required)
    sessions = {wheel_set.name: wheel_set for wheel_set in sets if target_of(wheel_set) == target}
    pools = pools_of(
        [row for row in rows if row.target == target and row.record.set.framework == framework],
        [wheel_set for wheel_set in sessions.values() if wheel_set.framework == framework],
    )
    ranked = [_judge(pool, needed, sessions) for pool in pools if pool.judged_rows]
    within_reach = _stages_within_reach(ranked)
    ranked.sort(key=lambda judged: _rank(judged, within_reach), reverse=True)

    inherited = _with_faulting_wheels(pools, ranked)
    ranked = [judged for judged in ranked if id(judged.pool) not in inherited]

    best = None
    avoid, without_session, left = [], [], []
    for judged in ranked:
        assessment = judged.assessment
        works = assessment.standing < Standing.UNTESTED
        if assessment.standing == Standing.BROKEN:
            avoid.append(assessment)
        elif assessment.session is None:
            if works:
                without_session.append(assessment)
        elif works and best is None and not assessment.session.does_not_resolve:
            best = assessment
        else:
            left.append(judged)
    avoid += inherited.values()
    unjudged = [pool for pool in pools if not (pool.judged_rows or id(pool) in inherited)]
    why = _sets_to_try(left, unjudged, needed.required)
    return Recommendation(target, best, avoid, list(why), why, sessions, without_session)


def _with_faulting_wheels(pools: list[Pool], ranked: list[_Judged]) -> dict[int, Assessment]:
    """Return, by its pool's id, each set with the wheels and variables of one that faults a GPU.

    Otherwise one more package in a copy of a session file would clear a fault.
    """
    broken = [judged for judged in ranked if judged.assessment.standing == Standing.BROKEN]
    others = [pool for pool in pools if not any(pool is judged.pool for judged in broken)]
    found = {}
    for source, whole, assessment in broken:
        counted = [stage for stage in whole.flaky if stage not in assessment.other_failures]
        failures = [each for stage in counted for each in whole.failures(stage)]
        faults = [each.stored for each in failures if each.stage.faulted and each.place.proves]
        if not faults:
            continue
        for pool in others:
            session = pool.session
            if session is None or not whole.record.set.env.items() <= session.env.items():
                continue
            if not standing_harms(session, faults[:1]):
                continue  # Most sets end here, before all the records are looked at.
            records = [stored for row in [*source.rows, *pool.rows] for stored in row.evidence]
            if any(harm.stage.name in counted for harm in standing_harms(session, records)):
                reasons = [f"has the wheels of {assessment.name}", *assessment.reasons]
                found[id(pool)] = replace(assessment, session=session, reasons=reasons)
    return found


def _judge(pool: Pool, needed: Needs, sessions: dict[str, WheelSet]) -> _Judged:
    """Assess all of a definition's rows as one, and choose the row that stands for them."""
    rows = sorted(pool.judged_rows, key=_row_weight, reverse=True)
    whole = merged(rows)
    assessment = assess(whole, needed.required, needed.if_tested)
    shown = rows[0]
    if assessment.standing == Standing.BROKEN:
        counted = [stage for stage in whole.flaky if stage not in assessment.other_failures]
        failing = [stage for stage in counted if not mostly_passes(whole, stage)]
        shown = max(rows, key=lambda row: any(map(row.failures, failing)))
    reasons = assessment.reasons
    if not pool.sessions and shown.name in sessions and not shown.record.variant:
        reasons = ["not as its session file now defines it", *reasons]
    assessment = replace(assessment, row=shown, reasons=reasons, rows=rows, session=pool.session)
    return _Judged(pool, whole, assessment)


def _row_weight(row: Row) -> tuple[object, ...]:
    """Return a sort key by which the row that shows most of what a set can do is the greatest."""
    return (
        row.place.proves,
        _machines_doing_the_work(row) > 0,
        row.record.is_suite_run,
        len(row.passed),
        row.place.computes,
        recency(row.newest),
        row.key,
    )


def _machines_doing_the_work(row: Row) -> int:
    """Count the machines on which the framework's workload passes, or training, which holds it.

    Each on which it fails cancels one.
    """
    framework = row.record.set.framework
    machines = 0
    for stage in [framework.workload_stage, *training_stages(framework)]:
        if stage and mostly_passes(row, stage):
            votes = votes_on(row, stage)
            against = 0 if votes.is_lone_accident else len(votes.failing)
            machines = max(machines, votes.passing - against, 1)
    return machines


def _stages_within_reach(ranked: list[_Judged]) -> set[str]:
    """Return the stages that pass with some set that could be recommended."""
    stages: set[str] = set()
    for _, whole, assessment in ranked:
        if assessment.session and assessment.standing < Standing.UNTESTED:
            stages.update(stage for stage in whole.results if mostly_passes(whole, stage))
    return stages


def _rank(judged: _Judged, within_reach: set[str]) -> tuple[object, ...]:
    """Return a sort key by which the better set is the greater.

    A set loses no rank by a lone accident, or by failing what no rival is known to pass.
    """
    _, whole, assessment = judged
    # A failure in emulation must not pass for one more column tested, or one more machine.
    ran = [row for row in assessment.rows if row.place.has_whole_set]
    tested = merged(ran) if 0 < len(ran) < len(assessment.rows) else whole
    other_failures = [
        stage
        for stage in assessment.other_failures
        if stage in within_reach
        and not (role_of(stage).trains or votes_on(whole, stage).is_lone_accident)
    ]
    return (
        assessment.standing < Standing.UNTESTED,
        min(_machines_doing_the_work(whole), _SEVERAL_MACHINES),
        -assessment.standing_without_accidents,
        -len(other_failures),
        any(row.record.is_suite_run for row in assessment.rows),
        assessment.session is not None and assessment.session.preferred,
        len({role_of(stage).group for stage in tested.results}),
        tested.machines,
        natural(assessment.name),
        recency(whole.newest),
        whole.key,
    )


def _sets_to_try(left: list[_Judged], unjudged: list[Pool], needed: list[str]) -> dict[str, str]:
    """Say why to try each set, the most promising first. docs/advice.md gives the order."""
    worked: list[tuple[WheelSet, str]] = []
    begun: list[tuple[WheelSet, str]] = []
    doubtful: list[tuple[WheelSet, str]] = []
    prospects = [prospect_of(each, pool.rows) for pool in unjudged for each in pool.sessions]
    for pool, whole, assessment in left:
        failing = [stage for stage in stages_run(whole) if votes_on(whole, stage).failing]
        own = [prospect_of(session, pool.rows) for session in pool.sessions]
        place = assessment.row.place
        if not place.has_whole_set or not (place.proves or failing):
            prospects += own
            continue
        reason = _what_has_run(whole, assessment, failing)
        entries = [(session, reason) for session in pool.sessions]
        works = assessment.standing < Standing.UNTESTED and not failing
        if works or _machines_doing_the_work(whole):
            worked += entries
        elif failing:
            doubtful += entries
        elif own[0].computed:
            prospects += own
        else:
            begun += entries
    prospects.sort(key=lambda prospect: prospect.rank(needed), reverse=True)
    emulated = [(each.wheel_set, each.reason) for each in prospects if each.computed]
    others = [(each.wheel_set, each.reason) for each in prospects if not each.computed]

    why = {}
    for session, reason in [*worked, *emulated, *begun, *others, *doubtful]:
        if session.does_not_resolve or session.latest:  # The latter is there to be watched.
            continue
        why[session.name] = f"{reason}; needs a system ROCm" if session.system_rocm else reason
    return why


def _what_has_run(whole: Row, assessment: Assessment, failing: list[str]) -> str:
    reason = "was checked with no GPU"
    if assessment.row.place.proves:
        reason = listed(f"has results on {device_of(whole.record)}", *assessment.reasons[:1])
    return f"{reason}; has failed {failing_stages(whole, failing)}" if failing else reason
