"""Collate records into rows. A machine counts once, by one result for each stage."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from wheelproof.diagnosis import CauseId
from wheelproof.evidence.defects import Tally, weight_of
from wheelproof.evidence.machines import (
    MachineKey,
    count_others,
    is_the_machines_failure,
    machines_of,
)
from wheelproof.evidence.targets import target_of, target_order
from wheelproof.evidence.workarounds import failed_workarounds, overriding_attempt
from wheelproof.host.model import facts
from wheelproof.pages.words import stated_conditions
from wheelproof.records.model import (
    NOT_EMULATED,
    Attempt,
    Record,
    StageResult,
    Throughput,
    severity,
)
from wheelproof.records.places import PLACES, Place
from wheelproof.records.store import Stored
from wheelproof.sets.definition import definition_of
from wheelproof.sets.vendors import is_notable
from wheelproof.stages import INSTALL, role_of
from wheelproof.text import slug

REAL = "real"
"""The value of a condition, such as the meshes, when it is as in real work or is not stated."""
_MAX_VALUES_NAMED = 3


class Result(msgspec.Struct, frozen=True):
    """A stage's result, and the record that holds it.

    There is one for each stage of each record, and a Struct is the quickest to build.
    """

    stage: StageResult
    stored: Stored
    machine: MachineKey

    @property
    def gravity(self) -> int:
        """2 for a fault on a device, 1 for a wrong result there, and 0 for anything else."""
        stage = self.stage
        if stage.status == "ok" or stage.name == INSTALL or not self.place.proves:
            return 0
        if stage.faulted:
            return 2
        endings = [(stage.status, stage.cause), *((a.status, a.cause) for a in stage.attempts)]
        return int(("fail", CauseId.WRONG_RESULT) in endings)

    @property
    def verdict(self) -> StageResult | Attempt:
        """What gives a cell its status and its cause: the stage, or a workaround's worse failure.

        A stage that passed, by itself or with some workaround, always speaks for itself.
        """
        if self.stage.status == "ok" or self.stage.cures:
            return self.stage
        return overriding_attempt(self.stage) or self.stage

    @property
    def place(self) -> Place:
        """Where it was obtained."""
        return self.stored.record.place

    @property
    def is_real(self) -> bool:
        """Whether its conditions were all as in real work, as far as they are stated."""
        return all(value == REAL for value in stated_conditions(self.stage).values())

    @property
    def workaround(self) -> str | None:
        """The workaround under which `verdict` was reached, if any."""
        verdict = self.verdict
        return verdict.workaround if isinstance(verdict, Attempt) else None


class Measurement(NamedTuple):
    """A benchmark's figure, and the record that holds it."""

    figure: Throughput
    stored: Stored


class RowKey(NamedTuple):
    """What records must have in common to share a row."""

    target: str
    name: str
    device: str
    kind: str
    fingerprint: str
    short_timeout: str
    """The time limit that cut the run short, such as "timeout-5s"; otherwise empty."""
    on_bad_machine: bool
    """The row holds only failures that their machines explain."""


def recency(stored: Stored) -> tuple[bool, datetime, str, str]:
    """Return a sort key by which newer records come later.

    A record from the future counts as the oldest, or it would replace every later result. The run
    id and the file's name break ties, so that the order of reading cannot matter.
    """
    record = stored.record
    return record.started <= datetime.now(UTC), record.started, record.run_id, stored.path.name


def natural(name: str) -> list[tuple[int, str]]:
    """Return a sort key that compares numbers by size, so that jax0.9.2 precedes jax0.11.1."""
    key = []
    for part in re.split(r"(\d+)", name):
        digits = len(part) if part.isdecimal() else 0
        key.append((digits, part))
    return key


def device_of(record: Record) -> str:
    """Name what a run computed on or compiled for: a GPU's target or name, or its set's target."""
    if record.compiled_for:
        return record.compiled_for
    if not record.place.computes:
        return "no GPU"
    if record.gpu:
        return record.gpu.target or record.gpu.name
    return target_of(record.set)


def place_of(record: Record) -> str:
    """Say where a record's results come from: "on gfx1151", or "compiled for gfx1151"."""
    return record.place.where.format(device=device_of(record))


@dataclass
class Row:
    """One set on one kind of GPU.

    Each kind of record, changed sets, stages that were cut short and failures that are the
    machine's get rows of their own.
    """

    key: RowKey
    newest: Stored
    results: dict[str, dict[MachineKey, Result]] = field(default_factory=lambda: defaultdict(dict))
    """By stage, then by machine: the result that stands."""
    flaky: dict[str, set[MachineKey]] = field(default_factory=lambda: defaultdict(set))
    """By stage: the machines on which it has failed in some run."""
    failed_runs: Counter[str] = field(default_factory=Counter)
    """By stage: how many runs have failed it, on any machine."""
    failed_workarounds: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By stage: the workarounds with which it has failed in some run."""
    all_failures: list[Result] = field(default_factory=list)
    """Where only failures count: every one, even one that a newer result has replaced."""
    not_emulated: set[str] = field(default_factory=set)
    """The stages that some run skipped because its emulator lacks what they need."""
    defects: dict[str, Result] = field(default_factory=dict)
    """By known defect, its newest sighting, or else pass. They are in none of the fields above."""
    labels: dict[MachineKey, str] = field(default_factory=dict)
    """What their owners call the machines."""
    passed: set[str] = field(default_factory=set)
    """The stages that have passed in some run."""
    by_kind: dict[tuple[str, MachineKey], dict[tuple[bool, int], Result]] = field(
        default_factory=dict
    )
    """For a stage that a machine ran again: its newest result by `is_real` and `gravity`."""
    _failures: dict[str, list[Result]] = field(default_factory=dict, init=False, compare=False)
    """By stage: what `failures` returned, since pages and advice ask for it many times."""

    @cached_property
    def definition(self) -> str:
        """The key that it shares with every row and session file of the same set."""
        return definition_of(self.record.set)

    @property
    def defect_tally(self) -> Tally:
        """The known defects that any of the row's runs has found."""
        stages = [self.defects[name].stage for name in sorted(self.defects)]
        return Tally.of(stages, self.place)

    @property
    def counts_for_its_set(self) -> bool:
        """Whether advice can use it: it is not cut short, or from a bad machine or another GPU."""
        record = self.record
        used = record.gpu.target if record.gpu else None
        is_on_another_gpu = bool(used and record.set.target) and used != record.set.target
        return not (record.was_cut_short or self.key.on_bad_machine or is_on_another_gpu)

    @property
    def place(self) -> Place:
        """Where its results were obtained."""
        return self.record.place

    @property
    def record(self) -> Record:
        """The newest record, which describes the row."""
        return self.newest.record

    @property
    def name(self) -> str:
        """The name of the set."""
        return self.record.set.name

    @property
    def target(self) -> str:
        """The target under which the row is listed."""
        return self.key.target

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
    def machines(self) -> int:
        """How many machines have a result in the row."""
        machines: set[MachineKey] = set()
        for by_machine in self.results.values():
            machines.update(by_machine)
        return count_others(machines)

    @cached_property
    def evidence(self) -> list[Stored]:
        """The records that the row's cells rest on, newest first."""
        by_identity = {}  # Hashing their paths instead would take several times as long.
        for by_machine in self.results.values():
            for result in by_machine.values():
                by_identity[id(result.stored)] = result.stored
        for result in self.defects.values():
            by_identity[id(result.stored)] = result.stored
        return sorted(by_identity.values(), key=recency, reverse=True)

    @cached_property
    def machine_labels(self) -> list[str]:
        """The names that owners gave the machines that the row's cells rest on."""
        return self._labels_of(self.labels)

    def labels_by_outcome(self, stage: str) -> tuple[list[str], list[str]]:
        """Return the names of the machines on which a stage fails, and of those where it passes."""
        results = self.results_of(stage)
        failing = [result.machine for result in results if result.stage.status != "ok"]
        passing = [result.machine for result in results if result.stage.status == "ok"]
        return self._labels_of(failing), self._labels_of(passing)

    def _labels_of(self, machines: Iterable[MachineKey]) -> list[str]:
        return sorted({self.labels[each] for each in machines if each in self.labels}, key=natural)

    def with_host_calls(self, group: str | None = None) -> list[StageResult]:
        """Return the results, of one column or of all, in which library calls ran on the host."""
        if self.place.has_whole_set:
            return []  # It had the libraries themselves.
        results = [result for stage in self.results for result in self.results_of(stage)]
        stages = [
            each.stage for each in (*results, *self.defects.values()) if each.stage.host_calls
        ]
        return [stage for stage in stages if group in (None, role_of(stage.name).group)]

    def results_of(self, stage: str) -> list[Result]:
        """Return each machine's result for a stage; none if it is untested."""
        return list(self.results.get(stage, {}).values())

    def failures(self, stage: str) -> list[Result]:
        """Return the results of a stage that are not ok, worst first.

        One that no workaround cured is worse than any that one did, and a device's comes before one
        that was compiled or emulated. Of equals, the newest is first.
        """
        if stage not in self._failures:
            self._failures[stage] = self._sorted_failures(stage)
        return list(self._failures[stage])

    def _sorted_failures(self, stage: str) -> list[Result]:
        failures = []
        for machine in self.flaky.get(stage, ()):  # Far fewer than all of the machines.
            result = self.results[stage][machine]
            if result.stage.status != "ok":
                failures.append(result)
        return sorted(failures, key=_failure_order, reverse=True)

    def passes(self, stage: str) -> bool:
        """Say whether a stage was tested, and is ok on every machine without a workaround."""
        return stage in self.results and not self.failures(stage)

    def failed_before(self, stage: str) -> bool:
        """Say whether a machine passed a stage in its newest run, and failed it in an earlier."""
        for machine in self.flaky.get(stage, ()):
            if self.results[stage][machine].stage.status == "ok":
                return True
        return False

    def passed_as_well(self, failure: Result) -> bool:
        """Say whether a fault or a wrong result stands against a pass on the same machine."""
        others = self.by_kind.get((failure.stage.name, failure.machine), {}).values()
        has_passed = any(each.stage.status == "ok" or each.stage.cures for each in others)
        return has_passed and failure.gravity > 0 and not failure.stage.cures

    def was_real(self, stage: str, condition: str) -> bool:
        """Say whether any machine ran a stage with this condition as it is in real work."""
        for result in self.results_of(stage):
            if stated_conditions(result.stage).get(condition, REAL) == REAL:
                return True
        return False

    def add(self, stored: Stored, stages: list[StageResult], machine: MachineKey) -> None:
        """Take in these stages of a record."""
        self._failures.clear()
        if recency(stored) > recency(self.newest):
            self.newest = stored
        if stored.record.machine_label:
            self.labels[machine] = stored.record.machine_label
        if not self.place.has_whole_set:
            failed = [stage for stage in stages if stage.status != "ok"]
            self.all_failures += [Result(stage, stored, machine) for stage in failed]
            # That a part of the set installs says nothing about the rest.
            stages = [stage for stage in stages if stage.name != INSTALL or stage in failed]
        for stage in stages:
            self._keep(Result(stage, stored, machine))
            if stage.status != "ok":
                self.flaky[stage.name].add(machine)
                self.failed_runs[stage.name] += 1
            else:
                self.passed.add(stage.name)
                if len(stage.attempts) < 2:
                    continue  # It passed at once, as nearly all do, so no workaround was tried.
            if names := failed_workarounds(stage):
                self.failed_workarounds[stage.name].update(names)

    def _keep(self, result: Result) -> None:
        stage, machine = result.stage.name, result.machine
        held = self.results[stage].setdefault(machine, result)
        if held is not result:
            newest = self.by_kind.setdefault((stage, machine), {(held.is_real, held.gravity): held})
            kind = result.is_real, result.gravity
            newest[kind] = max(newest.get(kind, result), result, key=_recency_of)
            self.results[stage][machine] = _result_that_stands(newest.values())

    def absorb(self, other: "Row") -> None:
        """Take in another row's results, as if its records had been added. Defects stay out."""
        self._failures.clear()
        self.failed_runs.update(other.failed_runs)
        for by_machine in other.results.values():
            for result in by_machine.values():
                self._absorb_result(result)
        for newest in other.by_kind.values():
            for result in newest.values():
                self._absorb_result(result)
        for stage, machines in other.flaky.items():
            self.flaky[stage] |= machines
        for stage, workarounds in other.failed_workarounds.items():
            self.failed_workarounds[stage] |= workarounds
        self.passed |= other.passed

    def _absorb_result(self, result: Result) -> None:
        """Keep a result, unless it would hide a failure from a place that shows more."""
        held = self.results[result.stage.name].get(result.machine)
        shows_more = held and PLACES.index(held.place) < PLACES.index(result.place)
        if held and shows_more and held.stage.status != "ok" and not result.place.has_whole_set:
            return
        self._keep(result)

    def add_defect(self, result: Result) -> None:
        """Take in the result for a known defect, unless one that says more is there already."""
        name = result.stage.name
        self.defects[name] = max(result, self.defects.get(name, result), key=_defect_order)

    def differences(self, stage: str) -> list[str]:
        """Describe the facts that have no value in common between passing and failing machines."""
        passing, failing = [], []
        names: set[str] = set()
        for result in self.results_of(stage):
            record = result.stored.record
            known = facts(record.host, record.gpu) | stated_conditions(result.stage)
            names.update(known)
            if result.stage.status == "ok":
                passing.append(known)
            else:
                failing.append(known)
        lines = []
        for name in sorted(names):
            good = {known.get(name, "none") for known in passing}
            bad = {known.get(name, "none") for known in failing}
            if good and bad and good.isdisjoint(bad):
                lines.append(
                    f"{name} is {_some_of(good)} where it passes, {_some_of(bad)} where it fails"
                )
        return lines


def merged(rows: Sequence[Row]) -> Row:
    """Return a row in which each machine of these rows counts once. The first one describes it."""
    if len(rows) == 1:
        return rows[0]
    whole = Row(rows[0].key, rows[0].newest)
    for row in rows:
        whole.absorb(row)
    return whole


def _recency_of(result: Result) -> tuple[object, ...]:
    return recency(result.stored)


def _result_that_stands(results: Collection[Result]) -> Result:
    """Choose among one machine's results for a stage: the newest, with two exceptions.

    One on stand-ins never replaces a real failure. And faults and wrong results come and go, so no
    pass replaces one, and a lesser failure only does if a workaround has cured it.
    """
    if len(results) == 1:  # As nearly always, and matrices hold thousands of records.
        return next(iter(results))
    newest = max(results, key=_recency_of)
    real = max((each for each in results if each.is_real), key=_recency_of, default=newest)
    if real.stage.status != "ok":
        newest = real
    gravest = max(results, key=lambda each: (each.gravity, each.is_real, _recency_of(each)))
    if gravest.gravity and (newest.stage.status == "ok" or not gravest.stage.cures):
        return gravest
    return newest


def _failure_order(result: Result) -> tuple[object, ...]:
    return (
        not result.stage.cures,
        result.place.has_whole_set,
        result.place.computes,
        severity(result.verdict),
        result.workaround is not None,  # It says more than a run that never tried the workaround.
        recency(result.stored),
    )


def _defect_order(result: Result) -> tuple[object, ...]:
    return weight_of(result.stage), recency(result.stored)


def _some_of(values: set[str]) -> str:
    named = sorted(values)[:_MAX_VALUES_NAMED]
    if len(values) > _MAX_VALUES_NAMED:
        named.append("others")
    return " or ".join(named)


def group_by_target(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """Group rows by their target, keeping their order."""
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.target].append(row)
    return grouped


class Matrix(NamedTuple):
    """All the evidence, in the order in which it is shown."""

    rows: list[Row]
    measurements: list[Measurement]

    def by_target(self) -> dict[str, list[Row]]:
        """Return the rows, grouped by their target."""
        return group_by_target(self.rows)


def collate(records: Iterable[Stored]) -> Matrix:
    """Sort records into rows, and keep each machine's newest figure for each benchmark.

    To save memory, rows keep only those of a record's packages that reports show.
    """
    rows: dict[RowKey, Row] = {}
    measurements: dict[tuple[object, ...], Measurement] = {}
    kept = []
    for stored in records:
        record = stored.record
        packages = [package for package in record.packages if is_notable(package.name)]
        kept.append(Stored(stored.path, replace(record, packages=packages)))
    for stored, machine in zip(kept, machines_of(each.record for each in kept), strict=True):
        if stored.record.place.proves:
            _add_measurements(measurements, stored, machine)
        if not stored.record.is_benchmark:
            for part in _split_if_cut_short(stored):
                _add_to_its_rows(rows, part, machine)
    in_order = [measurements[place] for place in sorted(measurements)]
    with_results = [row for row in rows.values() if row.results]
    return Matrix(sorted(with_results, key=_row_order), in_order)


def _add_to_its_rows(rows: dict[RowKey, Row], stored: Stored, machine: MachineKey) -> None:
    excused: list[StageResult] = []
    stages: list[StageResult] = []
    defects: list[StageResult] = []
    not_emulated = []
    place = stored.record.place
    for stage in stored.record.stages:
        role = role_of(stage.name)
        if role.published and place.judges(stage.name, stage.status):
            if role.is_defect:
                defects.append(stage)
            elif is_the_machines_failure(stage, stored.record):
                excused.append(stage)
            else:
                stages.append(stage)
        elif stage.cause == NOT_EMULATED and not role.is_defect:
            not_emulated.append(stage.name)
    key = _key_of(stored.record)
    if excused:
        apart = key._replace(on_bad_machine=True)
        rows.setdefault(apart, Row(apart, stored)).add(stored, excused, machine)
    if not (stages or defects):
        return
    if key not in rows:
        rows[key] = Row(key, stored)
    rows[key].add(stored, stages, machine)
    rows[key].not_emulated.update(not_emulated)
    for stage in defects:
        rows[key].add_defect(Result(stage, stored, machine))


def _split_if_cut_short(stored: Stored) -> list[Stored]:
    """Part the stages that hit a short time limit from the rest, which hold for the plain set."""
    record = stored.record
    if not record.was_cut_short:
        return [stored]
    cut = [stage for stage in record.stages if stage.timed_out and not stage.faulted]
    rest = [stage for stage in record.stages if stage not in cut]
    plain = replace(record, stages=rest, variant=record.set_variant, short_timeout=None)
    return [Stored(stored.path, plain), Stored(stored.path, replace(record, stages=cut))]


def _key_of(record: Record) -> RowKey:
    short_timeout = f"timeout-{record.short_timeout:g}s" if record.was_cut_short else ""
    return RowKey(
        target=target_of(record.set),
        name=record.set.name,
        device=device_of(record),
        kind=record.kind,
        fingerprint=record.set.fingerprint,
        short_timeout=short_timeout,
        on_bad_machine=False,
    )


def _add_measurements(
    newest: dict[tuple[object, ...], Measurement], stored: Stored, machine: MachineKey
) -> None:
    """Add a record's figures to `newest`, whose keys sort in the order in which they are shown."""
    for figure in stored.record.throughput:
        key, owner = _key_of(stored.record), (machine.id, machine.label or "")
        if figure.median is None and key.short_timeout:
            continue  # It was given no time, which says nothing about the set.
        where = (target_order(key.target), key.name, key.device, key.kind, owner)
        work = (figure.workload, figure.env, figure.environments or 0, figure.on)
        earlier = newest.get((where, work))
        if earlier is None or recency(stored) > recency(earlier.stored):
            newest[where, work] = Measurement(figure, stored)


def _row_order(row: Row) -> tuple[object, ...]:
    return (
        target_order(row.target),
        natural(row.name),
        row.key.short_timeout != "" or row.key.on_bad_machine,
        row.record.started,
        row.key,
    )
