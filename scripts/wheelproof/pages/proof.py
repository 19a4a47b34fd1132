"""How well a set is proven for simulation and for training, and by what kind of evidence."""

from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.needs import stages_in, training_stages
from wheelproof.evidence.summary import StageSummary, Standing
from wheelproof.pages.cells import Cell, stage_verdict
from wheelproof.pages.reasons import stage_reason
from wheelproof.pages.words import listed, title_of
from wheelproof.records.places import PLACES
from wheelproof.stages import INSTALL, role_of
from wheelproof.text import count

_MAX_SIZES = 4


def proofs_of(found: Assessment) -> dict[str, Cell]:
    """Return the proof of "Simulation" and of "Training"; neither for a framework without them."""
    workload, training = found.framework.workload_stage, training_stages(found.framework)
    if workload is None or not training:
        return {}
    return {
        "Simulation": _proof(found, stages_in(role_of(workload).group), [workload, training[-1]]),
        "Training": _proof(found, training, training[::-1]),
    }


def kind_of_evidence(found: Assessment) -> str:
    """Name what a set's standing rests on: "a public report, 34 stages in emulation"."""
    phrases = []
    for place in PLACES:
        rows = [row for row in found.pool.rows if row.place is place]
        if any(row.record.is_reported for row in rows):
            phrases.append("a public report")
        if phrases and not place.computes:
            break
        ours = [row for row in rows if not row.record.is_reported]
        names = {name for row in ours for name in row.stages if found.pool.holds(name, row)}
        if not (stages := len(names - {INSTALL})):
            continue
        if place.has_whole_set and not place.computes:
            phrases.append("a link check")
        else:
            verb = "" if place.computes else "compiled "
            phrases.append(f"{count(stages, 'stage')} {verb}{place.whereabouts}")
    return listed(*phrases) or "none"


def _proof(found: Assessment, column: list[str], showing: list[str]) -> Cell:
    """A failure of any stage in `column` speaks first. Then the best-shown of `showing` does."""
    failing = [found.stages[name] for name in column if name in found.stages]
    if broken := [stage for stage in failing if not stage.works]:
        return Cell("bad", stage_verdict(broken[0]), f"in {broken[0].name}")
    working = [found.pool.working[name] for name in showing if name in found.pool.working]
    computed = [stage for stage in working if stage.place.computes]
    if not computed:
        is_suspected = not found.pool.suspicions.keys().isdisjoint(column)
        note = "it may miscompile" if is_suspected else "it compiles" if working else ""
        return Cell("none", "not tested", note)
    stage = min(computed, key=lambda stage: PLACES.index(stage.place))
    place = stage.place
    disputes = [stage_reason(each) for each in failing if each.standing == Standing.DISPUTED]
    is_reported = all(each.stored.record.is_reported for each in stage.results)
    notes = ["reported" if is_reported else None, *disputes]
    if stage.name in column:
        notes += [_what_was_trained(stage, showing, computed)]
        notes += [f"with {title_of(cure)}" for cure in stage.cures[:1]]
    text = f"{'works' if place.proves else 'passes'} {place.whereabouts}"
    return Cell("caution" if disputes else place.tone, text, listed(*notes))


def _what_was_trained(stage: StageSummary, showing: list[str], computed: list[StageSummary]) -> str:
    if stage.name != showing[0]:
        only = f"only {role_of(stage.name).learner}"
        if (largest := computed[0]).name != showing[0]:
            return only
        return f"{only}, and {role_of(largest.name).learner} {largest.place.whereabouts}"
    for result in (each for each in stage.results if each.works):
        sizes = result.stage.details.get("environments")
        if isinstance(sizes, list) and sizes and all(type(size) is int for size in sizes):
            return f"at {' and '.join(f'{size:,}' for size in sizes[:_MAX_SIZES])} environments"
    return ""
