"""How well a set is proven for simulation and for training, and by what kind of evidence."""

from dataclasses import dataclass

from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.needs import TRAINING, stages_in, training_stages
from wheelproof.evidence.pooling import Pool
from wheelproof.evidence.summary import StageSummary, Standing
from wheelproof.pages.cells import Cell, Tone, name_and_cause
from wheelproof.pages.reasons import stage_reason
from wheelproof.pages.words import conditions_of, listed, title_of, training_note, with_remark
from wheelproof.records.places import EMULATED, LINKED, PLACES
from wheelproof.stages import role_of
from wheelproof.stages.ppo import ROBOT_SIZES, ppo_robot
from wheelproof.text import count


@dataclass(frozen=True)
class Proof(Cell):
    aids: str = ""
    """What the pass leaned on: "the Brax shim and stand-in meshes"."""

    def __str__(self) -> str:
        return with_remark(self.text, listed(self.note, self.aids and f"with {self.aids}"))


def proofs_of(judged: Assessment) -> dict[str, Proof]:
    workload, training = judged.framework.workload_stage, training_stages(judged.framework)
    if workload is None or not training:
        return {}
    return {
        "Simulation": _proof(judged, stages_in(role_of(workload).group), [workload, training[-1]]),
        "Training": _proof(judged, TRAINING.if_tested, training[::-1]),
    }


def training_note_for(judged: Assessment) -> str | None:
    working = [judged.pool.working.get(name) for name in training_stages(judged.framework)]
    places = {stage.place for stage in working if stage and stage.place.computes}
    if places == {EMULATED} and not _in_doubt(judged, TRAINING.if_tested):
        return f"Training is untested on a GPU, and {proofs_of(judged)['Training']}."
    ran = [name for name, stage in judged.stages.items() if stage.place.proves]
    return training_note(judged.framework, ran)


def kind_of_evidence(judged: Assessment) -> str:
    """Name what a set's standing rests on: "a public report, 34 stages in emulation"."""
    pool, phrases = judged.pool, []
    if any(row.record.is_reported for row in pool.rows):
        phrases.append("a public report")
    places = [place for place in PLACES if pool.stages_run_in(place)]
    if phrases or any(place.computes for place in places):
        places = [place for place in places if place.computes]
    for place in places:
        how = place.whereabouts if place.computes else place.passed
        if pool.wheel_set.runs_as and not place.has_whole_set:
            how += f" as {pool.wheel_set.runs_as}"
        stages = count(len(pool.stages_run_in(place)), "stage")
        phrases.append("a link check" if place is LINKED else f"{stages} {how}")
    if pool.borrowed:
        phrases.append("a failure of the same wheels")
    return listed(*phrases) or "none"


def _proof(judged: Assessment, column: list[str], showing: list[str]) -> Proof:
    """A failure of any stage in `column` speaks first. Then the best-shown of `showing` does."""
    doubted = _in_doubt(judged, column)
    if broken := [stage for stage in doubted if stage.standing == Standing.BROKEN]:
        return _failure(broken[0], judged.pool)
    doubts = [stage_reason(each) for each in doubted]
    working = [judged.pool.working[name] for name in showing if name in judged.pool.working]
    computed = [stage for stage in working if stage.place.computes]
    if not computed:
        is_suspected = not judged.pool.suspicions.keys().isdisjoint(column)
        note = "it may miscompile" if is_suspected else "it compiles" if working else ""
        if "ppo_patched" in judged.pool.working and role_of(showing[0]).trains:
            note = "reported only with a patched Brax"
        return Proof("none", "not tested", listed(note, *doubts))
    stage = min(computed, key=lambda stage: PLACES.index(stage.place))
    place, passes = stage.place, [each for each in stage.results if each.works]
    notes = ["reported" if all(each.stored.record.is_reported for each in passes) else None]
    aids = [conditions_of(each.stage for each in passes)]
    if stage.name in column:
        notes.append(_what_was_trained(stage, showing, computed))
        aids = [*map(title_of, stage.cures[:1]), *aids]
    text = f"{'works' if place.proves else 'passes'} {place.whereabouts}"
    tone: Tone = "caution" if doubts else place.tone
    return Proof(tone, text, listed(*notes, *doubts), " and ".join(filter(None, aids)))


def _in_doubt(judged: Assessment, names: list[str]) -> list[StageSummary]:
    tested = [judged.stages[name] for name in names if name in judged.stages]
    return [stage for stage in tested if stage.standing >= Standing.DISPUTED]


def _failure(stage: StageSummary, pool: Pool) -> Proof:
    worst = stage.failures[0]
    text = f"fails {worst.place.whereabouts}" if worst.place.computes else worst.place.fail
    source = pool.borrowed.get(worst)
    return Proof("bad", text, listed(name_and_cause(stage), f"as {source.name}" if source else ""))


def _what_was_trained(stage: StageSummary, showing: list[str], computed: list[StageSummary]) -> str:
    if stage.name != showing[0]:
        only = f"only {role_of(stage.name).learner}"
        if (largest := computed[0]).name != showing[0]:
            return only
        return f"{only}, and {role_of(largest.name).learner} {largest.place.whereabouts}"
    passes = [each.stored.record for each in stage.results if each.works]
    if stage.name == ppo_robot.__name__ and not all(record.is_reported for record in passes):
        return f"at {' and '.join(f'{size:,}' for size in ROBOT_SIZES)} environments"
    return ""
