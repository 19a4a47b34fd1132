"""Rank a target's sets, and say which to install. docs/evidence.md states the rules."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.needs import (
    Needs,
    framework_for,
    needs_of,
    parse_needs,
    real_work_stages,
    training_stages,
)
from wheelproof.evidence.pooling import Pool, pools_for
from wheelproof.evidence.rows import Row
from wheelproof.evidence.summary import StageSummary, Standing
from wheelproof.evidence.targets import target_of
from wheelproof.host.hardware import SYSTEM_ROCM, known_bad
from wheelproof.host.model import Host
from wheelproof.host.system_rocm import system_rocm_problem
from wheelproof.sets.model import WheelSet
from wheelproof.stages import LOAD, STAGES, role_of
from wheelproof.text import natural


class Recommendation:
    """A target's sets, judged for some needs on some machine."""

    def __init__(self, target: str, pools: list[Pool], needs: Needs, host: Host | None) -> None:
        self.target, self.pools, self.host = target, pools, host
        self.framework = framework_for(needs.required)
        self.needs = _require_doubted_stages(needs, pools)
        self.offered: list[Assessment] = []
        """The sets that can be installed and are not ruled out, the best first."""
        self.avoid: list[Assessment] = []
        self.without_session: list[Assessment] = []
        """What works, but cannot be offered, because no session file says how to install it."""

        candidates = [pool for pool in pools if pool.wheel_set.framework is self.framework]
        for judged in _best_first([Assessment(pool, self.needs) for pool in candidates], host):
            if judged.standing == Standing.BROKEN:
                self.avoid.append(judged)
            elif judged.session is None:
                if judged.works:
                    self.without_session.append(judged)
            # A set that follows the latest release is there to be watched, not installed.
            elif not (judged.session.does_not_resolve or judged.session.latest):
                self.offered.append(judged)
        self.avoid.sort(key=lambda judged: judged.row not in judged.pool.own_rows)

        self.answer = self.offered[0] if self.offered else None
        """The set to install: the one that works best, or else the most promising."""
        self.best = self.answer if self.answer and self.answer.works else None
        """The answer, if a device has shown that it works."""
        self.to_try = self.offered[1:] if self.best else self.offered

    def for_needs(self, needs: Needs) -> "Recommendation":
        return Recommendation(self.target, self.pools, needs, self.host)


def recommend(
    target: str,
    rows: Iterable[Row],
    sets: Sequence[WheelSet],
    needs: Sequence[str] = (),
    host: Host | None = None,
) -> Recommendation:
    return Recommendation(target, pools_for(target, rows, sets), parse_needs(needs), host)


def advice_on(
    wheel_set: WheelSet, rows: Iterable[Row], sets: Sequence[WheelSet], host: Host | None
) -> tuple[Assessment, Recommendation]:
    """Judge any set, such as a record's or one that flags changed, beside its target's others."""
    target, needs = target_of(wheel_set), needs_of(wheel_set.framework)
    others = [each for each in sets if each.name != wheel_set.name]
    pools = pools_for(target, rows, [*others, wheel_set])
    own = next(pool for pool in pools if pool.wheel_set is wheel_set)
    return Assessment(own, needs), Recommendation(target, pools, needs, host)


def _require_doubted_stages(needs: Needs, pools: list[Pool]) -> Needs:
    """Require what training relies on where it has failed with any set.

    There, a report that trained at one size says nothing of the shuffle at another.
    """
    relied_on = [name for name in needs.if_tested if role_of(name).underlies_training]
    stages = (pool.stages.get(name) for name in relied_on for pool in pools)
    doubted = [stage.name for stage in stages if stage and stage.harm_stands]
    return needs._replace(required=list(dict.fromkeys([*needs.required, *doubted])))


class Rank(NamedTuple):
    """The greater is the better, and the first difference decides."""

    is_at_hand: bool
    """It needs no ROCm that the machine lacks, or a GPU has shown that it is worth getting one."""
    works: bool
    simulates: int
    """MJX or training works on several machines, on one, or in emulation. -1 if it does none of
    that, is not known to work, and has failed something."""
    flawless: tuple[int, int, bool]
    """The standing of its worst stage that counts, then how many others fail, both negated; then
    whether its ROCm is here."""
    proof: tuple[list[int], list[int]]
    """Where what is needed has passed, or else training; then where each column has."""
    absent_defects: int
    tie_break: tuple[object, ...]


def _best_first(sets: Sequence[Assessment], host: Host | None) -> list[Assessment]:
    passed = set()
    for judged in sets:
        if judged.session and judged.standing != Standing.BROKEN:
            passed |= {name for name, stage in judged.pool.working.items() if stage.place.computes}
    return sorted(sets, key=lambda judged: rank_of(judged, passed, host), reverse=True)


def rank_of(judged: Assessment, passed_by_some_set: set[str], host: Host | None) -> Rank:
    wheel_set, machines = judged.pool.wheel_set, _machines_that_simulate(judged)
    is_shown_on_a_gpu = machines > 0 or (judged.works and bool(judged.needs.required))
    defects, has_rocm = judged.pool.defects_row, has_its_rocm(wheel_set, host)
    return Rank(
        is_at_hand=is_shown_on_a_gpu or has_rocm,
        works=judged.works,
        simulates=1 + min(machines, 2) if machines else _promise(judged),
        flawless=(*_flawless(judged, passed_by_some_set), has_rocm),
        proof=_proof(judged),
        absent_defects=len(defects.defect_tally.absent) if defects else 0,
        tie_break=(
            wheel_set.preferred,
            not wheel_set.system_rocm,
            not wheel_set.is_moving,
            any(row.name == judged.name for row in judged.pool.own_rows),  # Not a copy of it.
            natural(wheel_set.name),
            wheel_set.fingerprint,
        ),
    )


def has_its_rocm(wheel_set: WheelSet, host: Host | None) -> bool:
    """It brings its ROCm, or the host's fits and is not bad. None is a host with no ROCm."""
    if not wheel_set.system_rocm:
        return True
    if host is None or system_rocm_problem(host, wheel_set):
        return False
    gpus = [gpu for gpu in host.gpus if gpu.target == wheel_set.target]
    return all(rule.fact != SYSTEM_ROCM for gpu in gpus for rule in known_bad(host, gpu))


def _machines_that_simulate(judged: Assessment) -> int:
    """Each machine on which it fails cancels one on which it passes."""
    machines = 0
    for name in real_work_stages(judged.framework):
        if (stage := judged.stages.get(name)) and stage.works:
            against = 0 if stage.is_lone_accident else len(stage.failing)
            machines = max(machines, stage.passing - against, 1)
    return machines


def _promise(judged: Assessment) -> int:
    working = judged.pool.working
    real_work = [working[name] for name in real_work_stages(judged.framework) if name in working]
    if any(stage.place.computes for stage in real_work):
        return 1
    has_failed = judged.pool.suspicions or any(stage.failing for stage in judged.stages.values())
    return -1 if has_failed and not judged.works else 0


def _flawless(judged: Assessment, passed_by_some_set: set[str]) -> tuple[int, int]:
    worst, others = 0, 0
    for name, stage in judged.stages.items():
        if stage.standing == Standing.WORKS or stage.is_lone_accident or stage.needs_only_the_shim:
            continue
        if name in judged.counted:
            worst = max(worst, stage.standing)
        elif stage.failures and _costs_rank(stage, passed_by_some_set):
            others += 1
    # Until a set is known to work, needing a workaround must not put it behind the untested.
    return -worst if judged.works else 0, -others


def _costs_rank(failing: StageSummary, passed_by_some_set: set[str]) -> bool:
    """To test more must cost no rank, so a failure counts only if a rival is known to do better.

    Harm counts anyway in what training relies on, and in a report's own work, which no rival ran.
    """
    role = role_of(failing.name)
    if failing.harm_stands and (role.underlies_training or failing.name not in STAGES):
        return True
    return failing.name in passed_by_some_set and not role.trains


def _proof(judged: Assessment) -> tuple[list[int], list[int]]:
    """A pass is worth 2 on a device, 1 in emulation and 0 if only compiled. To load is 1 less."""
    worth = {}
    columns: dict[str, int] = {}
    for name, stage in judged.pool.working.items():
        group = role_of(name).group
        worth[name] = stage.place.proves + stage.place.computes - (group == LOAD)
        columns[group] = max(worth[name], columns.get(group, -1))
    wanted = judged.needs.required or training_stages(judged.framework)
    computed = [worth[name] for name in wanted if worth.get(name, 0) > 0]
    return sorted(computed, reverse=True), sorted(columns.values(), reverse=True)
