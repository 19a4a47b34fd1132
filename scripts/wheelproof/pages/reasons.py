"""Why a set stands as it does, in words."""

from collections.abc import Iterable

from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.needs import real_work_stages
from wheelproof.evidence.pooling import Pool
from wheelproof.evidence.rows import Row, device_of
from wheelproof.evidence.summary import StageSummary, Standing
from wheelproof.pages.cells import stage_verdict, stage_words
from wheelproof.pages.words import listed, status_of, title_of, try_outcome, with_remark
from wheelproof.records.places import PLACES
from wheelproof.stages import role_of
from wheelproof.text import count


def reasons_for(judged: Assessment) -> list[str]:
    reasons = [_borrowed_from(judged)]
    if judged.pool.is_variant:
        reasons.insert(0, "not as its session file now defines it")
    for name in judged.counted:
        if name in judged.stages:
            reasons.append(stage_reason(judged.stages[name]))
        elif judged.standing != Standing.BROKEN:  # Beside a failure, that is only noise.
            reasons.append(_untested(name, judged.pool))
    reasons += map(stage_reason, judged.relevant)
    return _distinct([*reasons, *_asides(judged.pool)])


def flaws_of(judged: Assessment) -> list[str]:

    def urgency(stage: StageSummary) -> tuple[bool, int, Standing]:
        gravity = max((each.gravity for each in stage.failing), default=0)
        return stage is judged.worst_stage, gravity, stage.standing

    stages = (stage for stage in judged.stages.values() if not stage.needs_only_the_shim)
    flaws: list[str | None] = []
    for stage in sorted((each for each in stages if each.failed_runs), key=urgency, reverse=True):
        source = judged.pool.borrowed.get(stage.failures[0]) if stage.failures else None
        if source and stage is not judged.worst_stage:  # `_borrowed_from` speaks of that one.
            flaws.append(f"it {_has_the_same(stage, source)}, with {stage_reason(stage)}")
        else:
            flaws.append(stage_reason(stage))
    return _distinct([*flaws, *_asides(judged.pool)])


def what_is_known(judged: Assessment) -> str:
    flaws = flaws_of(judged)[:2]
    if judged.standing == Standing.WORKS:
        verdict = "partly works" if judged.exceptions else "works"
        workload = judged.framework.workload_stage
        if workload and judged.stages.keys().isdisjoint(real_work_stages(judged.framework)):
            verdict += f", but {_untested(workload, judged.pool)}"
        return "; ".join([verdict, *flaws])
    if judged.standing != Standing.UNTESTED:
        return "; ".join(_distinct([_borrowed_from(judged), *flaws])) or "works with the Brax shim"
    phrases = []
    if ran := next((row for row in judged.pool.rows if row.place.has_whole_set), None):
        missing = [name for name in judged.counted if name not in judged.stages]
        untested = _untested(missing[0], judged.pool) if missing else None
        on_a_device = listed(f"has results on {device_of(ran.record)}", untested)
        phrases.append(on_a_device if ran.place.proves else "was checked with no GPU")
    return "; ".join(_distinct([*phrases, _passes_without_a_gpu(judged), *flaws])) or "untested"


def stage_reason(stage: StageSummary) -> str | None:
    if not stage.failures:
        _, note = stage_words(stage)
        return f"{stage.name} {note}" if stage.failed_before else None
    if not stage.failing:
        reason = f"{stage.name} needs {title_of(stage.cures[0])}"
        is_erratic = stage.standing == Standing.DISPUTED
        return f"{reason}, and failed with that in an earlier run" if is_erratic else reason
    reason = f"{stage.name}: {stage_verdict(stage)}"
    if stage.passing + len(stage.failing) > len(stage.results):  # Some have no result for it.
        reason += f", though {count(stage.passing, 'machine')} got past it"
    if stage.standing == Standing.UNTESTED:
        return f"{reason}, on one machine"
    is_close = stage.passing == len(stage.failing) or stage.passed_as_well(stage.failures[0])
    if stage.standing == Standing.BROKEN and is_close:
        return f"{reason}, which stands until passes on other machines outnumber it"
    return reason


def _untested(stage: str, pool: Pool) -> str:
    is_emulated = stage in pool.working and pool.working[stage].place.computes
    return f"{stage} is untested{' on a GPU' if is_emulated else ''}"


def _borrowed_from(judged: Assessment) -> str | None:
    """Name the set whose failure rules this one out, if that is another."""
    row = judged.row
    if row is None or judged.worst_stage is None or row in judged.pool.own_rows:
        return None
    return _has_the_same(judged.worst_stage, row)


def _has_the_same(stage: StageSummary, row: Row) -> str:
    shared = "wheels" if row.place.has_whole_set and not stage.lacks_kernels else "plugin"
    return f"has the {shared} of {row.name}"


def _asides(pool: Pool) -> list[str]:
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


def _passes_without_a_gpu(judged: Assessment) -> str | None:
    working = [stage for stage in judged.pool.working.values() if not stage.place.has_whole_set]
    if not working:
        return None
    place = min((stage.place for stage in working), key=PLACES.index)
    names = judged.pool.stages_run_in(place) & judged.pool.working.keys()
    stages = count(len(names), "stage")
    # Sorts that are wrong on a GPU have passed in emulation, so that pass is not named.
    required = [name for name in judged.needs.required if not role_of(name).underlies_training]
    wanted = [*required[::-1], judged.framework.workload_stage]
    if notable := [name for name in wanted if name in names]:
        stages += f", including {notable[0]},"
    return f"{place.passes} {stages} {place.whereabouts}"


def _distinct(phrases: Iterable[str | None]) -> list[str]:
    return [phrase for phrase in dict.fromkeys(phrases) if phrase]
