"""Phrases that the terminal, the matrix and the site share."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from wheelproof.diagnosis import CauseId, workaround_named
from wheelproof.evidence.defects import DefectTally, symptom_in_words
from wheelproof.evidence.results import stated_conditions
from wheelproof.evidence.rows import device_of
from wheelproof.evidence.workarounds import (
    new_failures,
)
from wheelproof.records.model import NOT_EMULATED, Record, StageResult, Throughput
from wheelproof.records.places import GPU, Place
from wheelproof.stages import INSTALL, Framework, role_of
from wheelproof.text import count, one_line

_MAX_NAMED = 40
_NO_KERNELS = "no kernels for this GPU"
_SUSPECTED = "may miscompile"


def title_of(workaround: str) -> str:
    """Return a workaround's title, or its id if this version's catalogue does not know it."""
    known = workaround_named(workaround)
    return known.title if known else workaround


def with_workaround(words: str, workaround: str | None) -> str:
    """Add a workaround, if there is one, to a status or a name: "fault with the Brax shim"."""
    if workaround is None:
        return words
    return f"{words} with {title_of(workaround)}"


def with_remark(words: str, remark: str | None) -> str:
    """Add a remark in brackets, if there is one: "fault (page-fault)"."""
    if not remark:
        return words
    return f"{words} ({remark})"


def listed(*phrases: str | None) -> str:
    """Join phrases with commas, leaving out the empty ones."""
    return ", ".join(phrase for phrase in phrases if phrase)


def some_labels(labels: list[str], most: int = 12) -> str:
    """List the first few of some names that users gave, and count the rest."""
    text = ", ".join(one_line(label, 60) for label in labels[:most])
    return f"{text} and {len(labels) - most:,} more" if len(labels) > most else text


def place_of(record: Record) -> str:
    """Say where a record's results come from: "on gfx1151", or "compiled for gfx1151"."""
    return record.place.where.format(device=device_of(record))


def defects_headline(tally: DefectTally, place: Place) -> str:
    """Return "3 of 20 known defects". Most show only when they run, so compiling says less."""
    if not place.computes:
        return f"compiling shows {count(len(tally.present), 'known defect')}"
    judged = len(tally.present) + len(tally.absent)
    return place.qualified(f"{len(tally.present)} of {count(judged, 'known defect')}")


def defects_remark(tally: DefectTally) -> str:
    """Say what the headline leaves out, if anything."""
    return f"{len(tally.not_judged)} not judged" if tally.not_judged else ""


def _place_of(record: Record | None) -> Place:
    return record.place if record else GPU


def status_of(stage: StageResult, record: Record | None) -> str:
    """Return a stage's status, in the words of its record's place."""
    place = _place_of(record)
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
    if stage.status == "fail":
        if stage.cause == CauseId.NO_KERNELS and not place.computes:
            return _NO_KERNELS
        was_scanned = stage.cause == CauseId.MISCOMPILE and not place.computes
        return _SUSPECTED if was_scanned else place.fail
    return place.qualified(stage.status)


def with_cause(words: str, cause: str | None) -> str:
    """Add a cause in brackets, unless the words name that cause already."""
    if words.startswith((_SUSPECTED, _NO_KERNELS)):
        return words
    return with_remark(words, cause)


def outcome_of(stage: StageResult, record: Record | None = None) -> str:
    """Return a stage's verdict in a few words, then each new way in which a workaround failed.

    A workaround never makes it a plain ok. Give the stage's record, unless it ran on a device.
    """
    return "; ".join([_own_outcome(stage, record), *_workaround_outcomes(stage, record)])


def outcome_and_cause_of(stage: StageResult, record: Record) -> str:
    """Return what `outcome_of` does, with the cause of the stage's own failure as well."""
    own = with_cause(_own_outcome(stage, record), stage.cause)
    return "; ".join([own, *_workaround_outcomes(stage, record)])


def _own_outcome(stage: StageResult, record: Record | None) -> str:
    statuses = [attempt.status for attempt in stage.plain_attempts]
    words = status_of(stage, record)
    if len(statuses) > 1:
        words += f" {statuses.count(stage.status)} of {len(statuses)} times"
    if stage.cures:
        words += f"; {with_workaround(_place_of(record).qualified('ok'), stage.cures[0])}"
    elif unproven := unproven_pass(stage):
        words += f"; {unproven}"
    return words


def unproven_pass(stage: StageResult) -> str | None:
    """Say with which workaround a stage passed too seldom to credit it: "passed once with X"."""
    if stage.cures or not stage.passed_with:
        return None
    name = stage.passed_with[0]
    runs = stage.count_with(name).runs
    return with_workaround("passed once" if runs == 1 else f"passed {runs} times", name)


def _workaround_outcomes(stage: StageResult, record: Record | None) -> list[str]:
    outcomes = []
    for attempt in new_failures(stage):
        outcome = with_workaround(_place_of(record).qualified(attempt.status), attempt.workaround)
        outcomes.append(with_remark(outcome, attempt.cause))
    return outcomes


def conditions_of(stages: Iterable[StageResult]) -> str:
    """Say under which conditions these stages ran, if any: "real and stand-in meshes"."""
    values = defaultdict(set)
    for stage in stages:
        for condition, value in stated_conditions(stage).items():
            values[condition].add(value)
    phrases = []
    for condition in sorted(values):
        phrases.append(f"{' and '.join(sorted(values[condition]))} {condition}")
    return listed(*phrases)


def caveats(record: Record) -> list[str]:
    """Return sentences on what a run does not show, so that a pass is not taken for more."""
    by_group = defaultdict(list)
    for stage in record.stages:
        by_group[role_of(stage.name).group].append(stage)
    notes = []
    place = record.place
    for group, stages in by_group.items():
        if conditions := conditions_of(stages):
            notes.append(f"{group} {place.ran} with {conditions}.")
    for stage in record.stages:
        notes += _program_caveats(stage)
    if left_out := [stage.name for stage in record.stages if stage.cause == NOT_EMULATED]:
        notes.append(not_emulated_note(left_out))
    if note := host_calls_note(record.stages):
        notes.append(note)
    if place.caveat:
        loads = "installs and links" if _checked_linking(record) else "installs"
        notes.append(place.caveat.format(device=record.compiled_for, loads=loads))
    if place.proves and not record.is_benchmark:
        tested = [stage.name for stage in record.stages if stage.attempts]
        if note := training_note(record.set.framework, tested):
            notes.append(note)
    return notes


def not_emulated_note(stages: Collection[str]) -> str:
    """Say that these stages were beyond the emulator."""
    return f"Not emulated, which counts neither for nor against the set: {_some(stages)}."


def host_calls_note(stages: Iterable[StageResult]) -> str | None:
    """Say which library calls of these stages ran on the host, if any did."""
    calls = sorted({call for stage in stages for call in stage.host_calls})
    if not calls:
        return None
    return f"These library calls ran on the host, so AMD's own are untested: {_some(calls)}."


def _some(names: Collection[str]) -> str:
    """List names from a record, which may hold any number of any length."""
    shown = [one_line(name, 60) for name in list(names)[:_MAX_NAMED]]
    more = len(names) - len(shown)
    return listed(*shown, f"and {more:,} more" if more else None)


def _program_caveats(stage: StageResult) -> list[str]:
    """Return sentences on what the pass of the user's own program does not show."""
    if stage.status != "ok":
        return []
    notes = []
    if stage.details.get("device_proven") is False:
        notes.append(f"The {stage.name} was not seen to start JAX, so its device is not proven.")
    if (silent := stage.details.get("silent_seconds")) is not None:
        notes.append(f"The {stage.name} passed by lasting as long as --for says, and was stopped.")
        if silent:
            notes.append(f"It had been silent for {silent} s. --stall tells a hang from a pass.")
    return notes


def _checked_linking(record: Record) -> bool:
    for stage in record.stages:
        if role_of(stage.name).proves == "link" and stage.status != "skipped":
            return True
    return False


def training_note(framework: Framework, tested: Collection[str]) -> str | None:
    """Say which kinds of training are among these stages, and which are not."""
    done: list[str] = []
    left: list[str] = []
    for stage in framework.stages:
        if stage.role.trains and stage.suite:
            named = with_remark(stage.name, stage.role.learner)
            (done if stage.name in tested else left).append(named)
    if not done:
        return f"Training is untested: --suite full adds {' and '.join(left)}." if left else None
    note = f"Training was tested with {' and '.join(done)}"
    if left:
        note += f", but not with {' or '.join(left)}"
    return f"{note}."


def without_commands(record: Record) -> str:
    """Say why a page gives no commands for a record's set, and which versions the set held."""
    if record.existing_environment:
        reason = "This ran in an existing environment, so there are no commands to install it."
    else:
        reason = "No session file defines the set as it ran, so there are no commands for it."
    pins = [f"{name} {version}" for name, version in record.set.pins.items() if version]
    return f"{reason} It held {one_line(listed(*pins))}." if pins else reason


def rate_of(figure: Throughput) -> str:
    """Return a benchmark's median with its range, or else why there is none."""
    if figure.median is None:
        return figure.cause or "no result"
    if figure.low is None or figure.high is None:
        return f"{figure.median:,.0f}"
    return f"{figure.median:,.0f} ({figure.low:,.0f} to {figure.high:,.0f})"


def workload_of(figure: Throughput) -> str:
    """Say what a benchmark measured: "Op3Joystick step, 1,024 environments"."""
    workload = figure.workload.replace("ppo", "PPO")  # An abbreviation, so in capitals.
    if figure.environments:
        return f"{figure.env} {workload}, {figure.environments:,} environments"
    return f"{figure.env} {workload}"
