"""What changed between two records, for `diff`, for a comparison's advice and for `bisect`."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from wheelproof.diagnosis import finding
from wheelproof.evidence.danger import stages_harmed, standing_harms
from wheelproof.evidence.defects import DefectTally, Sighting
from wheelproof.evidence.machines import is_the_machines_failure, went_down
from wheelproof.host.model import facts
from wheelproof.records.chance import LEVEL, chance
from wheelproof.records.model import Record, StageResult, severity
from wheelproof.records.store import Stored
from wheelproof.sets.definition import is_same_definition
from wheelproof.sets.model import PYPI
from wheelproof.stages import INSTALL, role_of

Changed = dict[str, tuple[str | None, str | None]]
"""By key, its old value and its new one; None where a record lacks the key."""


class Diff:
    """What going from the wheels of `old` to those of `new` does.

    `versions`, `packages`, `host` and `environment` hold the values that differ. The lists, such as
    `fixes` and `breaks`, name stages, and `run --json` prints them under the same names.
    """

    def __init__(self, old: Record, new: Record, other_records: Sequence[Stored] = ()) -> None:
        self.old, self.new, self._other_records = old, new, other_records
        self.versions = self.changes_in(lambda record: record.versions)
        self.packages = self.changes_in(_versions_and_indexes)
        self.host = self.changes_in(_host_facts)
        self.environment = self.changes_in(lambda record: record.environment)
        self._compare_stages(judged_stages(old), judged_stages(new))
        self._compare_defects(DefectTally.of_record(old), DefectTally.of_record(new))

    def changes_in(self, aspect: Callable[[Record], Mapping[str, str]]) -> Changed:
        old, new = aspect(self.old), aspect(self.new)
        keys = [key for key in [*old, *new] if old.get(key) != new.get(key)]
        return {key: (old.get(key), new.get(key)) for key in keys}

    def _compare_stages(self, old: dict[str, StageResult], new: dict[str, StageResult]) -> None:
        self.compared = [name for name in new if name in old]
        self.untested = [name for name in old if name not in new]
        self.also_fails = [name for name in new if name not in old and new[name].status != "ok"]
        self.fixes: list[str] = []
        self.may_fix: list[str] = []
        """They failed only now and then before, so the new passes may be luck."""
        self.breaks: list[str] = []
        self.still_fails: list[str] = []
        for name in self.compared:
            if new[name].status != "ok":
                is_worse = _has_got_worse(old[name], new[name])
                (self.breaks if is_worse else self.still_fails).append(name)
            elif old[name].status != "ok":
                (self.may_fix if self._is_lucky_pass(name) else self.fixes).append(name)

    def _compare_defects(self, old: DefectTally, new: DefectTally) -> None:
        """Only a run in which a defect is absent shows that it is fixed, or that it is new."""
        if self.old.place is self.new.place:  # What compiling shows in one, it clears in the other.
            old.absent += old.compiled
            new.absent += new.compiled
        elif not (self.old.place.proves and self.new.place.proves):  # Each shows other defects.
            old.absent, new.absent = [], []
        before = {each.stage for each in old.present}
        fixes = [each for each in old.present if each.stage in new.absent]
        brings = [each for each in new.present if each.stage in old.absent]
        keeps = [each for each in new.present if each.stage in before]
        judged = {each.stage for each in [*fixes, *brings, *keeps]}
        others = [each for each in [*old.present, *new.present] if each.stage not in judged]
        self.defects: dict[str, list[Sighting]] = {
            "fixes": fixes,
            "brings": brings,
            "keeps": keeps,
            "not_compared": others,
        }
        self.brings_defects = [each.stage for each in brings]
        self.fixes_defects = [each.stage for each in fixes if not self._is_lucky_pass(each.stage)]
        self.may_fix += [each.stage for each in fixes if self._is_lucky_pass(each.stage)]

    @property
    def changed(self) -> list[StageResult]:
        """The old results that have another status or cause in the new record, or are not in it.

        A result in emulation is never the same as a device's.
        """
        changed = []
        for old in self.old.stages:
            may_be_a_race = role_of(old.name).is_defect and self.old.place.computes
            if old.status == "skipped" or may_be_a_race:
                continue
            new = self.new.stage(old.name)
            is_same = new and (new.status, new.cause) == (old.status, old.cause)
            if not is_same or self.old.place.qualifier != self.new.place.qualifier:
                changed.append(old)
        return changed

    @property
    def new_faults(self) -> list[str]:
        before = _faulting_stages(self.old)
        return [name for name in _faulting_stages(self.new) if name not in before]

    @cached_property
    def fails_elsewhere(self) -> list[str]:
        """In these, other records hold a fault or a wrong result against the new set alone."""
        new_dangers, new_harms = self._held_against(self.new)
        old_dangers, old_harms = self._held_against(self.old)
        against = new_dangers | new_harms.intersection(self.compared)
        shared = (old_dangers | old_harms).difference(self.fixes)
        return sorted(against - shared - {*self.new_faults, *self.breaks, *self.still_fails})

    def _held_against(self, record: Record) -> tuple[set[str], set[str]]:
        """Return the stages that are dangerous with its wheels, and those harmed with its set."""
        dangers = standing_harms(record.set, self._other_records, here=record.machine)
        same = [
            one for one in self._other_records if is_same_definition(record.set, one.record.set)
        ]
        return {harm.stage.name for harm in dangers}, stages_harmed(same)

    @property
    def unconfirmed(self) -> list[str]:
        """The fixes that rest on too few runs to rule out a failure that comes and goes."""
        names = []
        for old in filter(None, map(self.old.stage, [*self.fixes, *self.fixes_defects])):
            always_fails = old.name == INSTALL or finding(old.cause or "").cause.deterministic
            if not always_fails and self._chance_explains_passes(old):
                names.append(old.name)
        return names

    def _is_lucky_pass(self, name: str) -> bool:
        old = self.old.stage(name)
        return old is not None and _ever_passed(old) and self._chance_explains_passes(old)

    def _chance_explains_passes(self, old: StageResult) -> bool:
        new = self.new.stage(old.name)
        passes = len(new.plain_attempts) if new else 0
        return chance(old.count_with(None), passes, 1) >= LEVEL


def judged_stages(record: Record) -> dict[str, StageResult]:
    """Return by name the stages whose result counts for or against the set."""
    tested = tested_stages(record)
    return {name: stage for name, stage in tested.items() if role_of(name).is_weighed}


def tested_stages(record: Record) -> dict[str, StageResult]:
    """Return by name the stages that have a verdict on the set.

    That leaves out known defects, skipped stages, those that hit a very short time limit, and
    failures that are the machine's.
    """
    tested = {}
    for stage in record.stages:
        was_cut_short = record.was_cut_short and stage.timed_out and not stage.faulted
        is_excused = was_cut_short or is_the_machines_failure(stage, record)
        if stage.status != "skipped" and not role_of(stage.name).is_defect and not is_excused:
            tested[stage.name] = stage
    return tested


def _has_got_worse(old: StageResult, new: StageResult) -> bool:
    always_fails_now = _ever_passed(old) and not _ever_passed(new)
    lost_its_cure = bool(old.cures) and not new.cures
    return severity(new) > severity(old) or always_fails_now or lost_its_cure


def _ever_passed(stage: StageResult) -> bool:
    seen = stage.count_with(None)
    return seen.failures < seen.runs


def _faulting_stages(record: Record) -> list[str]:
    return [stage.name for stage in record.stages if stage.faulted or went_down(stage)]


def _versions_and_indexes(record: Record) -> dict[str, str]:
    versions = record.versions
    for package in record.packages:
        if package.index not in (PYPI, "unknown"):
            versions[package.name] += f" from {package.index}"
    return versions


def _host_facts(record: Record) -> dict[str, str]:
    host = facts(record.host, record.gpu) | {"Python": record.python or record.set.python}
    if record.compiled_for:
        host[f"{record.place.name.capitalize()} for"] = record.compiled_for
    return host
