"""A row: the records of one set in one place, with each stage summed up."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from wheelproof.evidence.defects import DefectTally, symptom_of
from wheelproof.evidence.machines import MachineKey, count_others
from wheelproof.evidence.matching import plugin_in
from wheelproof.evidence.needs import suite_stages
from wheelproof.evidence.results import Observation, recency
from wheelproof.evidence.summary import StageSummary, Standing, summarise
from wheelproof.evidence.targets import target_of
from wheelproof.records.model import NOT_EMULATED, Record, StageResult
from wheelproof.records.places import PLACES, Place
from wheelproof.records.store import Stored
from wheelproof.sets.definition import definition_of
from wheelproof.stages import INSTALL, role_of
from wheelproof.text import natural, slug


class RowKey(NamedTuple):
    target: str
    name: str
    device: str
    kind: str
    fingerprint: str
    short_timeout: str
    """The time limit that cut the run short, such as "timeout-5s"; otherwise empty."""
    on_bad_machine: bool
    """The row holds only failures that their machines explain."""

    @classmethod
    def of(cls, record: Record) -> "RowKey":
        return cls(
            target=target_of(record.set),
            name=record.set.name,
            device=device_of(record),
            kind=record.kind,
            fingerprint=record.set.fingerprint,
            short_timeout=f"timeout-{record.short_timeout:g}s" if record.was_cut_short else "",
            on_bad_machine=False,
        )


class Run(NamedTuple):
    stored: Stored
    machine: MachineKey
    stages: list[StageResult]
    defects: list[StageResult]


def device_of(record: Record) -> str:
    if record.compiled_for:
        return record.compiled_for
    if not record.place.computes:
        return "no GPU"
    if record.gpu:
        return record.gpu.target or record.gpu.name
    return target_of(record.set)


class Row:
    """The runs that have one `RowKey`, newest first. Known defects are not among its `stages`."""

    def __init__(self, key: RowKey, runs: list[Run]) -> None:
        self.key, self.runs = key, runs
        self.name, self.target = key.name, key.target
        self.newest = runs[0].stored
        self.record = self.newest.record
        self.place = self.record.place
        self.definition = definition_of(self.record.set)
        self.plugin = plugin_in(self.record)
        self.machines = count_others({run.machine for run in runs})
        self.overruled: dict[Observation, Place] = {}
        """Its emulated or compiled failures that a pass has overruled, with that pass's place."""

    @property
    def anchor(self) -> str:
        """The row's id in MATRIX.md and on the site. People link to it, so it must not change."""
        key = self.key
        anchor = slug(f"{key.name}-{key.device}-{key.kind}-{key.fingerprint}".lower())
        if key.short_timeout:
            anchor += f"-{key.short_timeout}"
        if key.on_bad_machine:
            anchor += "-bad-machine"
        return anchor.replace(".", "-").replace("+", "-")

    @cached_property
    def counts_for_its_set(self) -> bool:
        """Whether advice can use it: it is not cut short, nor of a bad venv, machine or GPU."""
        record = self.record
        used = record.gpu.target if record.gpu else None
        is_on_another_gpu = bool(used and record.set.target) and used != record.set.target
        is_not_as_built = record.was_cut_short or record.venv_changed
        return not (is_not_as_built or self.key.on_bad_machine or is_on_another_gpu)

    @cached_property
    def stages(self) -> dict[str, StageSummary]:
        results = defaultdict(list)
        for stored, machine, stages, _ in self.runs:
            for stage in stages:
                results[stage.name].append(Observation(stage, stored, machine))
        if not self.place.has_whole_set:
            # That a part of the set installs shows nothing, but it clears earlier failures.
            installs = results.pop(INSTALL, [])
            if failed := list(takewhile(lambda each: each.stage.status != "ok", installs)):
                results[INSTALL] = failed
        return summarise(dict(results))

    def is_overruled(self, stage: StageSummary) -> bool:
        return bool(stage.failures) and all(each in self.overruled for each in stage.failures)

    def standing_of(self, stage: StageSummary) -> Standing:
        """Judge a stage for the matrix, where machines that disagree are never outvoted."""
        if not stage.failures:
            return stage.standing
        worst = stage.failures[0]
        if self.is_overruled(stage):
            return Standing.WORKS if worst.is_suspicion else Standing.DISPUTED
        if stage.passing_plainly or worst.works or worst.is_suspicion:
            return Standing.DISPUTED
        return Standing.BROKEN

    @property
    def failed_runs(self) -> list[Observation]:
        return [each for stage in self.stages.values() for each in stage.failed_runs]

    @cached_property
    def failing(self) -> list[Observation]:
        return [each for stage in self.stages.values() for each in stage.failing]

    @cached_property
    def not_emulated(self) -> list[str]:
        if self.place.has_whole_set:
            return []
        stages = (stage for run in self.runs for stage in run.stored.record.stages)
        left = {s.name for s in stages if s.cause == NOT_EMULATED or s.tested_only_the_host}
        left -= self.stages.keys()
        return [name for name in suite_stages() if name in left and not role_of(name).is_defect]

    @cached_property
    def defects(self) -> dict[str, Observation]:
        """Each known defect's newest result. Some are races, so a sighting outweighs passes."""
        distinct: dict[int, Observation] = {}  # `collate` makes equal outcomes one object.
        for stored, machine, _, defects in self.runs:
            for stage in defects:
                if id(stage) not in distinct:
                    distinct[id(stage)] = Observation(stage, stored, machine)
        results = list(distinct.values())
        results.sort(key=lambda each: (symptom_of(each.stage) is None, each.stage.status != "ok"))
        by_name: dict[str, Observation] = {}
        for result in results:
            by_name.setdefault(result.stage.name, result)
        return dict(sorted(by_name.items()))

    @cached_property
    def defect_tally(self) -> DefectTally:
        return DefectTally.of([each.stage for each in self.defects.values()], self.place)

    @cached_property
    def evidence(self) -> list[Stored]:
        """The records that its cells rest on, newest first."""
        if len({run.machine for run in self.runs}) == len(self.runs):
            return [run.stored for run in self.runs]  # None has replaced another.
        standing = [each for stage in self.stages.values() for each in stage.results]
        return self.records_of([*standing, *self.defects.values()])

    def records_of(self, results: Iterable[Observation]) -> list[Stored]:
        used = {id(each.stored) for each in results}
        return [run.stored for run in self.runs if id(run.stored) in used]

    def labels_of(self, machines: set[MachineKey]) -> list[str]:
        given = (run.stored.record.machine_label for run in self.runs if run.machine in machines)
        return sorted({label for label in given if label}, key=natural)

    @property
    def fullness(self) -> tuple[object, ...]:
        """A sort key by which the row that shows most of what a set can do is the greatest."""
        columns = {role_of(name).group for name in self.stages}
        shows = -PLACES.index(self.place)
        return shows, len(columns), len(self.stages), recency(self.newest), self.key


def summarise_together(
    rows: Iterable[Row], more: Iterable[Observation] = ()
) -> dict[str, StageSummary]:
    """Sum up the stages of several rows, and some more results, so that a machine counts once."""
    results: dict[str, list[Observation]] = defaultdict(list)
    for row in rows:
        for name, stage in row.stages.items():
            results[name] += stage.history
    for result in more:
        results[result.stage.name].append(result)
    return summarise(dict(results))
