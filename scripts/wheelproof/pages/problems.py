"""The failures that a stage has to explain, gathered from all of its machines."""

from collections.abc import Mapping
from typing import NamedTuple

from wheelproof.diagnosis import finding
from wheelproof.evidence.results import stated_conditions
from wheelproof.evidence.summary import StageSummary, unsafe_workarounds
from wheelproof.host.model import facts
from wheelproof.pages.failures import Failure, failures_of
from wheelproof.pages.markup import web_address
from wheelproof.records.store import Stored

_MAX_VALUES_NAMED = 3


class Problem(NamedTuple):
    """A failure, and the record that holds it and its log."""

    failure: Failure
    stored: Stored

    @property
    def log_link(self) -> str | None:
        """The place of the failure's log in a checkout, if it has a log."""
        if self.failure.log is None:
            return None
        return f"results/{self.stored.path.parent.name}/{self.failure.log}"

    @property
    def upstream(self) -> str | None:
        """The address of the public report from which the catalogue knows its cause."""
        source = finding(self.failure.cause).cause.source if self.failure.cause else ""
        return None if " " in source else web_address(source)


def problems_of(stages: Mapping[str, StageSummary], stage: StageSummary) -> list[Problem]:
    """Return the failures to explain for a stage, starting with the one that its cell names.

    These are all of the worst machine's, and each further way in which a workaround failed on any
    machine: a GPU fault must not hide behind another machine's result.
    """
    if not (stage.failures or stage.workaround_failures):
        return []
    unsafe = unsafe_workarounds(stages, stage)
    problems = []
    for worst in stage.failures[:1]:
        failures = failures_of(worst.stage, worst.stored.record, unsafe)
        failures.sort(key=lambda failure: failure.workaround != worst.workaround)
        problems += [Problem(failure, worst.stored) for failure in failures]
    for result, attempt in stage.workaround_failures:
        if result not in stage.failures[:1]:
            failures = failures_of(result.stage, result.stored.record, unsafe)
            its = (each for each in failures if each.workaround == attempt.workaround)
            problems += [Problem(failure, result.stored) for failure in its]
    return problems


def machines_differ(stage: StageSummary) -> list[str]:
    """Describe the facts that have no value in common between passing and failing machines."""
    if not 0 < len(stage.failures) < len(stage.results):
        return []
    passing: list[dict[str, str]] = []
    failing: list[dict[str, str]] = []
    for result in stage.results:
        record = result.stored.record
        known = facts(record.host, record.gpu) | stated_conditions(result.stage)
        (passing if result.stage.status == "ok" else failing).append(known)
    lines = []
    for name in sorted(set().union(*passing, *failing)):
        good = {known.get(name, "none") for known in passing}
        bad = {known.get(name, "none") for known in failing}
        if good.isdisjoint(bad):
            lines.append(f"{name} is {_some(good)} where it passes, {_some(bad)} where it fails")
    return lines


def _some(values: set[str]) -> str:
    others = ["others"] if len(values) > _MAX_VALUES_NAMED else []
    return " or ".join([*sorted(values)[:_MAX_VALUES_NAMED], *others])
