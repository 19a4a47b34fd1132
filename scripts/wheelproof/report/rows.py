"""Collate records into rows. A machine counts once, by its newest result for each stage."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from wheelproof.host.model import facts
from wheelproof.records.model import SEVERITY, Record, StageResult, Throughput
from wheelproof.records.store import Stored
from wheelproof.sets.model import WheelSet
from wheelproof.sets.vendors import is_notable
from wheelproof.text import slug

FIRST_TARGET = "gfx1151"
PLATFORM_TARGETS = {"metal": "apple", "mps": "apple"}


class Result(NamedTuple):
    stage: StageResult
    stored: Stored


class Measurement(NamedTuple):
    figure: Throughput
    stored: Stored


def recency(stored: Stored) -> tuple[datetime, str, str]:
    """Later is newer. The rest breaks ties, so that the order of reading cannot matter."""
    return stored.record.started, stored.record.run_id, stored.path.name


def target_of(wheel_set: WheelSet) -> str:
    return wheel_set.target or PLATFORM_TARGETS.get(wheel_set.platform, wheel_set.platform)


def device_of(record: Record) -> str:
    if record.kind == "link-only":
        return "no GPU"
    return (record.gpu.target or record.gpu.name) if record.gpu else target_of(record.set)


@dataclass
class Row:
    """One set on one kind of GPU. Reports, link-only runs and changed sets get their own rows."""

    key: tuple[str, ...]
    newest: Stored
    results: dict[str, dict[str, Result]] = field(default_factory=lambda: defaultdict(dict))
    """By stage, then by machine."""
    flaky: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By stage: the machines on which it has failed in some run."""

    @property
    def record(self) -> Record:
        return self.newest.record

    @property
    def name(self) -> str:
        return self.record.set.name

    @property
    def target(self) -> str:
        return target_of(self.record.set)

    @property
    def anchor(self) -> str:
        return slug("-".join(self.key[1:]).lower()).replace(".", "-").replace("+", "-")

    @cached_property
    def machines(self) -> int:
        return len({machine for by_machine in self.results.values() for machine in by_machine})

    @cached_property
    def evidence(self) -> list[Stored]:
        """The records that the row's cells rest on, newest first."""
        used = {r.stored.path: r.stored for found in self.results.values() for r in found.values()}
        return sorted(used.values(), key=recency, reverse=True)

    def failures(self, stage: str) -> list[Result]:
        """Worst first; of equals, one that no workaround cured, then the newest."""
        bad = [r for r in self.results.get(stage, {}).values() if r.stage.status != "ok"]
        return sorted(
            bad,
            key=lambda r: (not r.stage.cures, SEVERITY.index(r.stage.status), recency(r.stored)),
            reverse=True,
        )

    def failed_before(self, stage: str) -> int:
        """How many machines passed it in their newest run, and failed it in an earlier one."""
        return sum(self.results[stage][m].stage.status == "ok" for m in self.flaky.get(stage, ()))

    def add(self, stored: Stored, stages: list[StageResult]) -> None:
        machine, when = stored.record.machine, recency(stored)
        if when > recency(self.newest):
            self.newest = stored
        for stage in stages:
            earlier = self.results[stage.name].get(machine)
            if earlier is None or when > recency(earlier.stored):
                self.results[stage.name][machine] = Result(stage, stored)
            if stage.status != "ok":
                self.flaky[stage.name].add(machine)

    def differences(self, stage: str) -> list[str]:
        """The host facts that have no value in common between passing and failing machines."""
        sides: dict[bool, list[dict[str, str]]] = {True: [], False: []}
        for result in self.results[stage].values():
            known = facts(result.stored.record.host, result.stored.record.gpu)
            if "meshes" in result.stage.details:
                known["meshes"] = str(result.stage.details["meshes"])
            sides[result.stage.status == "ok"].append(known)
        lines = []
        for fact in sorted({name for side in sides.values() for known in side for name in known}):
            good, bad = ({known.get(fact, "none") for known in sides[ok]} for ok in (True, False))
            if good and bad and not good & bad:
                lines.append(
                    f"{fact} is {_some(good)} where it passes, {_some(bad)} where it fails"
                )
        return lines


def _some(values: set[str]) -> str:
    return " or ".join(sorted(values)[:3]) + " or others" * (len(values) > 3)


class Matrix(NamedTuple):
    rows: list[Row]
    measurements: list[Measurement]

    def by_target(self) -> dict[str, list[Row]]:
        grouped = defaultdict(list)
        for row in self.rows:
            grouped[row.target].append(row)
        return grouped


def collate(records: Iterable[Stored]) -> Matrix:
    rows: dict[tuple[str, ...], Row] = {}
    measured: dict[tuple[object, ...], Measurement] = {}
    for stored in records:
        record = stored.record
        # Most of a record's size is packages that no report shows.
        record.packages = [package for package in record.packages if is_notable(package.name)]
        key = (
            target_of(record.set),
            record.set.name,
            device_of(record),
            record.kind,
            record.set.fingerprint,
        )
        # A user's script is no evidence that others can use.
        stages = [s for s in record.stages if s.status != "skipped" and s.name != "script"]
        if stages and record.kind != "bench":
            rows.setdefault(key, Row(key, stored)).add(stored, stages)
        for figure in record.throughput:
            work = (figure.workload, figure.env, figure.environments or 0, figure.on)
            place = (*key[:4], record.machine, *work)
            if place not in measured or recency(stored) > recency(measured[place].stored):
                measured[place] = Measurement(figure, stored)
    in_order = sorted(measured.items(), key=lambda item: (target_order(str(item[0][0])), item[0]))
    return Matrix(sorted(rows.values(), key=_row_order), [found for _, found in in_order])


def target_order(target: str) -> tuple[bool, bool, bool, str]:
    return target != FIRST_TARGET, not target.startswith("gfx"), target == "cpu", target


def natural(name: str) -> list[tuple[int, str]]:
    """Puts jax0.9.2 before jax0.11.1."""
    return [
        (len(part), part) if part.isdecimal() else (0, part) for part in re.split(r"(\d+)", name)
    ]


def _row_order(row: Row) -> tuple[object, ...]:
    return target_order(row.target), natural(row.name), row.record.started, row.key
