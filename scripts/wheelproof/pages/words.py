"""Phrases that the terminal, the matrix and the site share."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from wheelproof.diagnosis import CauseId, workaround_named
from wheelproof.emulator import seeds
from wheelproof.evidence.defects import DefectTally, symptom_in_words
from wheelproof.evidence.needs import training_stages
from wheelproof.evidence.results import new_failures, stated_conditions
from wheelproof.evidence.rows import device_of
from wheelproof.records.model import NOT_EMULATED, Attempt, Record, StageResult
from wheelproof.records.places import GPU, Place
from wheelproof.stages import INSTALL, Framework, role_of
from wheelproof.text import count, first_few

_MAX_NAMED = 40
_FOUND_WITHOUT_RUNNING: dict[str | None, str] = {
    CauseId.NO_KERNELS: "no kernels for this GPU",
    CauseId.MISCOMPILE: "may miscompile",
}


def title_of(workaround: str) -> str:
    known = workaround_named(workaround)
    return known.title if known else workaround


def with_workaround(words: str, workaround: str | None) -> str:
    return f"{words} with {title_of(workaround)}" if workaround else words


def with_remark(words: str, remark: str | None) -> str:
    return f"{words} ({remark})" if remark else words


def listed(*phrases: str | None) -> str:
    return ", ".join(phrase for phrase in phrases if phrase)


def place_of(record: Record) -> str:
    return record.place.where.format(device=device_of(record))


def defects_headline(tally: DefectTally, place: Place) -> str:
    """Return "3 of 20 known defects". Most show only when they run, so compiling says less."""
    if not place.computes:
        return f"compiling shows {count(len(tally.present), 'known defect')}"
    judged = len(tally.present) + len(tally.absent)
    return place.qualified(f"{len(tally.present)} of {count(judged, 'known defect')}")


def defects_remark(tally: DefectTally) -> str:
    return f"{len(tally.not_judged)} not judged" if tally.not_judged else ""


def status_of(stage: StageResult, record: Record | None) -> str:
    place = record.place if record else GPU
    if stage.status == "skipped":
        return stage.status
    if role_of(stage.name).is_defect and (place.computes or stage.status != "ok"):
        if symptom := symptom_in_words(stage, place):
            return listed("present", symptom)
        return place.qualified("absent" if stage.status == "ok" else "not judged")
    if stage.name == INSTALL:
        return place.installed if stage.status == "ok" else place.qualified(stage.status)
    if stage.status == "ok":
        return place.ok
    if stage.status != "fail":
        return place.qualified(stage.status)
    return place.fail if place.computes else _FOUND_WITHOUT_RUNNING.get(stage.cause, place.fail)


def with_cause(words: str, cause: str | None) -> str:
    names_it_already = words.startswith(tuple(_FOUND_WITHOUT_RUNNING.values()))
    return words if names_it_already else with_remark(words, cause)


def outcome_of(stage: StageResult, record: Record | None = None, *, cause: bool = False) -> str:
    """Return a stage's verdict in a few words, then each new way in which a workaround failed.

    A workaround never makes it a plain ok. Give the stage's record, unless it ran on a device.
    """
    place = record.place if record else GPU
    statuses = [attempt.status for attempt in stage.plain_attempts]
    own = status_of(stage, record)
    if len(statuses) > 1:
        own += f" {statuses.count(stage.status)} of {len(statuses)} times"
    if stage.cures:
        own += f"; {with_workaround(place.qualified('ok'), stage.cures[0])}"
    elif unproven := unproven_pass(stage):
        own += f"; {unproven}"
    tries = [with_remark(try_outcome(each, place), each.cause) for each in new_failures(stage)]
    return "; ".join([with_cause(own, stage.cause) if cause else own, *tries])


def outcome_and_cause_of(stage: StageResult, record: Record) -> str:
    return outcome_of(stage, record, cause=True)


def try_outcome(attempt: Attempt, place: Place) -> str:
    return with_workaround(place.qualified(attempt.status), attempt.workaround)


def unproven_pass(stage: StageResult) -> str | None:
    if stage.cures or not stage.passed_with:
        return None
    name = stage.passed_with[0]
    runs = stage.count_with(name).runs
    return with_workaround("passed once" if runs == 1 else f"passed {runs} times", name)


def conditions_of(stages: Iterable[StageResult]) -> str:
    values = defaultdict(set)
    for stage in stages:
        for condition, value in stated_conditions(stage).items():
            values[condition].add(value)
    return ", ".join(f"{' and '.join(sorted(values[name]))} {name}" for name in sorted(values))


def caveats(record: Record) -> list[str]:
    """Return sentences on what a run does not show, so that a pass is not taken for more."""
    by_group = defaultdict(list)
    for stage in record.stages:
        by_group[role_of(stage.name).group].append(stage)
    notes: list[str | None] = []
    place = record.place
    for group, stages in by_group.items():
        if conditions := conditions_of(stages):
            notes.append(f"{group} {place.ran} with {conditions}.")
    for stage in record.stages:
        notes += [*_program_caveats(stage), _cases_note(stage)]
    notes.append(not_emulated_note([s.name for s in record.stages if s.cause == NOT_EMULATED]))
    notes.append(host_calls_note(record.stages))
    if place.caveat:
        checked = {role_of(s.name).proves for s in record.stages if s.status != "skipped"}
        loads = "installs and links" if "link" in checked else "installs"
        notes.append(place.caveat.format(device=record.compiled_for, loads=loads))
    if place.proves and not (record.is_benchmark or record.programs):
        tested = [stage.name for stage in record.stages if stage.attempts]
        notes.append(training_note(record.set.framework, tested))
    return [note for note in notes if note]


def seed_lines(seed: int | None) -> list[str]:
    """Say how to repeat a failure in emulation."""
    if seed is None:
        return []
    return [f"seed: {seeds.VARIABLE}={seed} runs its waves in the same order again"]


def not_emulated_note(stages: list[str]) -> str | None:
    note = "Not emulated, which counts neither for nor against the set"
    return f"{note}: {first_few(stages, _MAX_NAMED)}." if stages else None


def host_calls_note(stages: Iterable[StageResult]) -> str | None:
    calls = first_few(sorted({call for stage in stages for call in stage.host_calls}), _MAX_NAMED)
    note = f"These library calls ran on the host, so AMD's own are untested: {calls}."
    return note if calls else None


def _cases_note(stage: StageResult) -> str | None:
    endings = stage.details.get("endings")
    if not isinstance(endings, dict):
        return None
    note = f"{stage.name}: {listed(*(f'{number} {words}' for words, number in endings.items()))}."
    if case := stage.details.get("stopped_at"):
        note += f" It stopped at {case}."
    return note


def _program_caveats(stage: StageResult) -> list[str]:
    notes = []
    if stage.details.get("outside_venv") and not stage.details.get("device_proven"):
        notes.append("The command is not one of the venv's programs, and may use another Python.")
    if stage.status != "ok":
        return notes
    if stage.details.get("device_proven") is False:
        notes.append(f"The {stage.name} was not seen to start JAX, so its device is not proven.")
    if (silent := stage.details.get("silent_seconds")) is not None:
        notes.append(f"The {stage.name} passed by lasting as long as --for says, and was stopped.")
        if silent:
            notes.append(f"It had been silent for {silent} s. --stall tells a hang from a pass.")
    return notes


def training_note(framework: Framework, tested: Collection[str]) -> str | None:
    titles = {name: with_remark(name, role_of(name).learner) for name in training_stages(framework)}
    done = " and ".join(title for name, title in titles.items() if name in tested)
    left = " and ".join(title for name, title in titles.items() if name not in tested)
    if not done:
        return f"Training is untested: --suite full adds {left}." if left else None
    return listed(f"Training was tested with {done}", left and f"but not with {left}") + "."
