"""Count the machines on which a stage works, and those on which it fails."""

from collections.abc import Iterable
from typing import NamedTuple

from wheelproof.evidence.machines import MachineKey, count_others, would_excuse_a_fault
from wheelproof.evidence.rows import Result, Row, collate, merged
from wheelproof.records.store import Stored
from wheelproof.stages import INSTALL, LOAD, role_of


class Votes(NamedTuple):
    """A machine has one vote for each stage. A failure that a workaround cures is a pass."""

    passing: int
    failing: list[Result]
    failed_runs: int

    @property
    def harm_stands(self) -> bool:
        """Whether some machines fault or compute wrongly, and no more than as many others pass."""
        harmed = sum(result.gravity > 0 for result in self.failing)
        return harmed > 0 and self.passing <= harmed

    @property
    def is_lone_accident(self) -> bool:
        """Whether all that speaks against the stage is one freeze, or one failed install.

        A power cut or a bad download looks just the same.
        """
        if len(self.failing) != 1 or self.failed_runs > 1 or self.failing[0].gravity:
            return False
        stage = self.failing[0].stage
        return stage.status == "incomplete" or stage.name == INSTALL


def votes_on(row: Row, stage: str) -> Votes:
    """Count a stage's machines. A pass on stand-ins is no vote against a failure in real work."""
    failing = [result for result in row.failures(stage) if not result.stage.cures]
    fails_in_real_work = any(result.is_real for result in failing)
    has_faulted = any(result.stage.faulted for result in failing)
    passing = set()
    for machine, result in row.results.get(stage, {}).items():
        if has_faulted and would_excuse_a_fault(result.stored.record):
            continue
        if result.is_real or not fails_in_real_work:
            passing.add(machine)
    if role_of(stage).group == LOAD:
        passing |= _machines_that_computed(row)  # Reports seldom list the steps before that.
    others = count_others(passing, {result.machine for result in failing})
    return Votes(others, failing, row.failed_runs[stage])


def mostly_passes(row: Row, stage: str) -> bool:
    """Say whether a stage works on some machine, and fails on no more than it works on.

    A fault or a wrong result must be outnumbered.
    """
    votes = votes_on(row, stage)
    if votes.is_lone_accident:
        return votes.passing > 0 or _has_ever_passed(row, stage)
    return votes.passing >= max(len(votes.failing), 1) and not votes.harm_stands


def stages_harmed(records: Iterable[Stored]) -> set[str]:
    """Return the stages in which a fault or a wrong result stands, among records of one set."""
    rows = [row for row in collate(records).rows if row.counts_for_its_set and row.place.proves]
    if not rows:
        return set()
    whole = merged(rows)
    return {stage for stage in whole.flaky if votes_on(whole, stage).harm_stands}


def _has_ever_passed(row: Row, stage: str) -> bool:
    if stage == INSTALL:
        return bool(row.passed)
    return stage in row.passed


def _machines_that_computed(row: Row) -> set[MachineKey]:
    machines = set()
    for stage, by_machine in row.results.items():
        if role_of(stage).group != LOAD:
            for machine, result in by_machine.items():
                if result.stage.status == "ok":
                    machines.add(machine)
    return machines
