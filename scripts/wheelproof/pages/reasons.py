"""Why a set stands as it does, in words."""

from collections.abc import Iterable

from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.needs import real_work_stages
from wheelproof.evidence.pooling import Pool
from wheelproof.evidence.rows import Row, device_of
from wheelproof.evidence.summary import StageSummary, Standing
from wheelproof.pages.cells import stage_verdict, stage_words
from wheelproof.pages.words import listed, status_of, title_of, try_outcome, with_cause, with_remark
from wheelproof.records.places import PLACES
from wheelproof.text import count

_MAX_FLAWS_IN_A_LINE = 2


def reasons_for(found: Assessment) -> list[str]:
    """Return all the reasons for a set's standing, starting with those that decide it."""
    reasons = [_borrowed_from(found)]
    if found.pool.is_variant:
        reasons.insert(0, "not as its session file now defines it")
    for name in found.counted:
        if name in found.stages:
            reasons.append(stage_reason(found.stages[name]))
        elif found.standing != Standing.BROKEN:  # Beside a failure, that is only noise.
            reasons.append(_untested(name, found.pool))
    reasons += map(stage_reason, found.relevant)
    return _distinct([*reasons, *_asides(found.pool)])


def flaws_of(found: Assessment) -> list[str]:
    """Return all that has gone wrong with a set, needed or not, the most pressing first."""

    def urgency(stage: StageSummary) -> tuple[bool, int, Standing]:
        gravity = max((each.gravity for each in stage.failing), default=0)
        return stage is found.worst_stage, gravity, stage.standing

    stages = (stage for stage in found.stages.values() if not stage.needs_only_the_shim)
    flaws: list[str | None] = []
    for stage in sorted((each for each in stages if each.failed_runs), key=urgency, reverse=True):
        source = found.pool.borrowed.get(stage.failures[0]) if stage.failures else None
        if source and stage is not found.worst_stage:  # `_borrowed_from` speaks of that one.
            flaws.append(f"it {_has_the_same(stage, source)}, with {stage_reason(stage)}")
        else:
            flaws.append(stage_reason(stage))
    return _distinct([*flaws, *_asides(found.pool)])


def what_is_known(found: Assessment) -> str:
    """Sum up a set in one line."""
    flaws = flaws_of(found)[:_MAX_FLAWS_IN_A_LINE]
    if found.standing == Standing.WORKS:
        verdict = "partly works" if found.exceptions else "works"
        workload = found.framework.workload_stage
        if workload and found.stages.keys().isdisjoint(real_work_stages(found.framework)):
            verdict += f", but {_untested(workload, found.pool)}"
        return "; ".join([verdict, *flaws])
    if found.standing != Standing.UNTESTED:
        return "; ".join(_distinct([_borrowed_from(found), *flaws])) or "works with the Brax shim"
    phrases = []
    if ran := next((row for row in found.pool.rows if row.place.has_whole_set), None):
        missing = [name for name in found.counted if name not in found.stages]
        untested = _untested(missing[0], found.pool) if missing else None
        on_a_device = listed(f"has results on {device_of(ran.record)}", untested)
        phrases.append(on_a_device if ran.place.proves else "was checked with no GPU")
    return "; ".join(_distinct([*phrases, _what_passes_with_no_gpu(found), *flaws])) or "untested"


def stage_reason(stage: StageSummary) -> str | None:
    """Say what is wrong with a stage, if anything."""
    if not stage.failures:
        _, note = stage_words(stage)
        return f"{stage.name} {note}" if stage.failed_before else None
    if not stage.failing:
        reason = f"{stage.name} needs {title_of(stage.cures[0])}"
        is_erratic = stage.standing == Standing.DISPUTED
        return f"{reason}, and failed with that in an earlier run" if is_erratic else reason
    reason = f"{stage.name}: {_failure_in_words(stage)}"
    if stage.standing == Standing.UNTESTED:
        return f"{reason}, on one machine"
    is_close = stage.passing == len(stage.failing) or stage.passed_as_well(stage.failures[0])
    if stage.standing == Standing.BROKEN and is_close:
        return f"{reason}, which stands until passes on other machines outnumber it"
    return reason


def _untested(stage: str, pool: Pool) -> str:
    is_emulated = stage in pool.working and pool.working[stage].place.computes
    return f"{stage} is untested{' on a GPU' if is_emulated else ''}"


def _borrowed_from(found: Assessment) -> str | None:
    """Name the set whose failure rules this one out, if that is another."""
    row = found.row
    if row is None or found.worst_stage is None or row in found.pool.own_rows:
        return None
    return _has_the_same(found.worst_stage, row)


def _has_the_same(stage: StageSummary, row: Row) -> str:
    shared = "wheels" if row.place.has_whole_set and not stage.lacks_kernels else "plugin"
    return f"has the {shared} of {row.name}"


def _asides(pool: Pool) -> list[str]:
    """Describe how workarounds failed, which ones emulation needed, and what the scan suspects."""
    asides = []
    for name, stage in pool.stages.items():
        for result, attempt in stage.workaround_failures:
            if stage.failures and attempt is stage.failures[0].verdict:
                asides.append(f"{name}: {stage_verdict(stage)}")  # It says on how many machines.
            else:
                outcome = try_outcome(attempt, result.place)
                asides.append(f"{name}: {with_remark(outcome, attempt.cause)}")
    for name, stage in pool.working.items():
        if stage.cures and not (stage.place.has_whole_set or stage.needs_only_the_shim):
            asides.append(f"{name} needs {title_of(stage.cures[0])} {stage.place.whereabouts}")
    for name, hit in pool.suspicions.items():
        asides.append(f"{name} {status_of(hit.stage, hit.stored.record)}")
    return asides


def _what_passes_with_no_gpu(found: Assessment) -> str | None:
    working = [stage for stage in found.pool.working.values() if not stage.place.has_whole_set]
    if not working:
        return None
    place = min((stage.place for stage in working), key=PLACES.index)
    names = found.pool.stages_run_in(place) & found.pool.working.keys()
    stages = count(len(names), "stage")
    wanted = [*found.needs.required[::-1], found.framework.workload_stage]
    if notable := [name for name in wanted if name in names]:
        stages += f", including {notable[0]},"
    return f"{place.passes} {stages} {place.whereabouts}"


def _failure_in_words(stage: StageSummary) -> str:
    machines = stage.passing + len(stage.failing)
    if machines <= len(stage.results):
        return stage_verdict(stage)
    worst = stage.failures[0]  # The others got past the stage, with no result for it.
    verdict = f"ok on {stage.passing} of {machines} machines"
    if worst.place.qualifier:
        verdict += f", else {worst.place.qualified(worst.verdict.status)}"
    return with_cause(verdict, worst.verdict.cause)


def _distinct(phrases: Iterable[str | None]) -> list[str]:
    return [phrase for phrase in dict.fromkeys(phrases) if phrase]
