"""Sum up all the results for one stage. Each machine has one vote."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from operator import attrgetter

from wheelproof.diagnosis import BRAX_SHIM
from wheelproof.evidence.machines import MachineKey, count_others
from wheelproof.evidence.needs import suite_stages
from wheelproof.evidence.results import (
    Observation,
    failed_workarounds,
    new_failures,
    voters_against,
)
from wheelproof.records.model import Attempt, severity
from wheelproof.records.places import PLACES, Place
from wheelproof.stages import INSTALL, LOAD, role_of

ResultsByStage = Mapping[str, Sequence[Observation]]


class Standing(IntEnum):
    """How well a stage or a set does, from best to worst."""

    WORKS = 0
    WITH_WORKAROUND = 1
    DISPUTED = 2
    UNTESTED = 3
    BROKEN = 4


class StageSummary:
    """What some records say of one stage. Everything is worked out when it is first asked for."""

    def __init__(self, name: str, all_stages: ResultsByStage) -> None:
        self.name = name
        self.history = all_stages[name]
        """Every result, even those that newer ones have replaced."""
        self.failed_runs = [each for each in self.history if each.stage.status != "ok"]
        self._all_stages = all_stages

    @cached_property
    def by_machine(self) -> dict[MachineKey, Observation]:
        only = {result.machine: result for result in self.history}
        if len(only) == len(self.history):  # Much quicker, with thousands of machines.
            return only
        grouped = defaultdict(list)
        for result in self.history:
            grouped[result.machine].append(result)
        return {machine: _result_that_stands(results) for machine, results in grouped.items()}

    @property
    def results(self) -> list[Observation]:
        return list(self.by_machine.values())

    @cached_property
    def place(self) -> Place:
        """The place that shows most, of those in which it passed; or if none, of all."""
        passes = [each for each in self.history if each.works] if self.failed_runs else []
        one_of_each_kind = {each.stored.record.kind: each for each in passes or self.history}
        return min((each.place for each in one_of_each_kind.values()), key=PLACES.index)

    @cached_property
    def failures(self) -> list[Observation]:
        """The results that stand and are not ok, worst first."""
        standing = [each for each in self.failed_runs if self.by_machine[each.machine] is each]
        return sorted(standing, key=_failure_order, reverse=True)

    @cached_property
    def failing(self) -> list[Observation]:
        """The votes against it: the failures that no workaround cures."""
        return [each for each in self.failures if not each.works]

    @cached_property
    def passing(self) -> int:
        """How many other machines vote for it."""
        machines = voters_against(self.failing, self.results)
        if role_of(self.name).group == LOAD:  # Reports seldom list the steps before their work.
            for name, results in self._all_stages.items():
                if role_of(name).group != LOAD:
                    machines |= {each.machine for each in results if each.stage.status == "ok"}
        return count_others(machines, {failure.machine for failure in self.failing})

    @cached_property
    def passing_plainly(self) -> int:
        """How many other machines passed with no workaround, whether or not they get a vote."""
        return count_others(self.by_machine.keys(), {each.machine for each in self.failures})

    @property
    def lacks_kernels(self) -> bool:
        """That is a fact of the wheel, which no number of passes can outvote."""
        return any(each.lacks_kernels for each in self.failing)

    @property
    def needs_only_the_shim(self) -> bool:
        """That is no flaw of a set, since every venv from `install` has the shim."""
        return self.standing == Standing.WITH_WORKAROUND and self.cures == [BRAX_SHIM]

    @property
    def harm_stands(self) -> bool:
        """Whether some machines fault or compute wrongly, and no more than as many others pass."""
        harmed = sum(each.gravity > 0 for each in self.failing)
        return harmed > 0 and self.passing <= harmed

    @property
    def is_lone_accident(self) -> bool:
        """Whether all that speaks against it is one freeze, or one failed install.

        A power cut or a bad download looks just the same.
        """
        if len(self.failed_runs) != 1 or not self.failing or self.failing[0].gravity:
            return False
        return self.failing[0].stage.status == "incomplete" or self.name == INSTALL

    @cached_property
    def standing(self) -> Standing:
        if not self.failures:
            return Standing.DISPUTED if self.failed_before else Standing.WORKS
        if not self.failing:
            is_erratic = self.cures[0] in self.workarounds_that_failed_before
            return Standing.DISPUTED if is_erratic else Standing.WITH_WORKAROUND
        if self.is_lone_accident:
            stages = self._all_stages.values() if self.name == INSTALL else [self.history]
            has_passed = any(each.stage.status == "ok" for results in stages for each in results)
            return Standing.DISPUTED if self.passing or has_passed else Standing.UNTESTED
        stands = self.lacks_kernels or self.harm_stands or self.passing < len(self.failing)
        return Standing.BROKEN if stands else Standing.DISPUTED

    @property
    def works(self) -> bool:
        return self.standing < Standing.UNTESTED

    @property
    def failed_before(self) -> bool:
        return any(self.by_machine[each.machine].stage.status == "ok" for each in self.failed_runs)

    def passed_as_well(self, failure: Observation) -> bool:
        if failure.works or not failure.gravity:
            return False
        return any(each.machine == failure.machine and each.works for each in self.history)

    @cached_property
    def cures(self) -> list[str]:
        return list(dict.fromkeys(each.cures[0] for each in self.failures if each.works))

    @cached_property
    def failed_workarounds(self) -> set[str]:
        retried = (each.stage for each in self.history if len(each.stage.attempts) > 1)
        return set().union(*map(failed_workarounds, retried))

    @cached_property
    def workarounds_that_failed_before(self) -> list[str]:
        if not self.failed_workarounds:  # Saves a look at every machine.
            return []
        current = (failed_workarounds(each.stage) for each in self.results)
        return sorted(self.failed_workarounds.difference(*current))

    @cached_property
    def workaround_failures(self) -> list[tuple[Observation, Attempt]]:
        """Each new way in which a workaround fails on any machine, starting with the worst's."""
        if not self.failed_workarounds:
            return []
        newest_first = sorted(self.results, key=attrgetter("recency"), reverse=True)
        ways: dict[object, tuple[Observation, Attempt]] = {}
        for result in [*self.failures[:1], *newest_first]:
            for attempt in new_failures(result.stage):
                way = attempt.workaround, attempt.status, attempt.cause
                ways.setdefault(way, (result, attempt))
        return list(ways.values())


def summarise(results: ResultsByStage) -> dict[str, StageSummary]:
    names = [name for name in suite_stages() if name in results]
    names += sorted(results.keys() - names)
    return {name: StageSummary(name, results) for name in names}


def unsafe_workarounds(stages: Mapping[str, StageSummary], stage: StageSummary) -> set[str]:
    """Return the workarounds that must not be advised for a stage, as they were seen to fail.

    A workaround is unsafe if this stage fails with it, or did and has not passed with it since. It
    is also unsafe if any stage fails with it in a new way, since users apply it to whole programs.
    """
    unsafe = set(stage.failed_workarounds)
    for name in stage.workarounds_that_failed_before:
        if any(name in each.cures for each in stage.failures):
            unsafe.remove(name)
    for other in stages.values():
        unsafe.update(each.workaround for _, each in other.workaround_failures if each.workaround)
    return unsafe


def _result_that_stands(results: list[Observation]) -> Observation:
    """Choose among one machine's results: the newest, with three exceptions.

    What was emulated or compiled hides no failure from a place that shows more. A result on
    stand-ins never replaces a real failure. And faults and wrong results come and go, so no pass
    replaces one, and a lesser failure only does if a workaround has cured it.
    """
    if len(results) == 1:
        return results[0]
    failed_in = [PLACES.index(each.place) for each in results if each.stage.status != "ok"]
    lesser = PLACES[min(failed_in) + 1 :] if failed_in else ()
    results = [each for each in results if each.place.has_whole_set or each.place not in lesser]

    newest = max(results, key=attrgetter("recency"))
    real = max(
        (each for each in results if each.is_real), key=attrgetter("recency"), default=newest
    )
    if real.stage.status != "ok":
        newest = real
    gravest = max(results, key=attrgetter("gravity", "is_real", "recency"))
    if gravest.gravity and (newest.stage.status == "ok" or not gravest.works):
        return gravest
    return newest


def _failure_order(result: Observation) -> tuple[object, ...]:
    place, status = result.place, severity(result.verdict)
    return not result.works, place.has_whole_set, place.computes, status, result.recency
