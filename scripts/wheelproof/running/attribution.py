"""Is a failure about the wheels, or about this machine? Pure functions.

Broken wheels print the same words as a full disk or a locked GPU. So the machine is blamed only
when a fresh look at it agrees, and otherwise the stage fails.
"""

import signal
from collections.abc import Sequence
from dataclasses import dataclass, replace

from wheelproof.diagnosis import CauseId, Finding, diagnose, finding
from wheelproof.diagnosis.ids import UNEXPLAINED
from wheelproof.guard import Outcome
from wheelproof.host.obstacles import Obstacle
from wheelproof.stages.protocol import OPENING
from wheelproof.verdict import Verdict, judge

# What the link stage finds when a plugin cannot load at all.
_UNLOADABLE = (
    CauseId.MISSING_LIBRARY,
    CauseId.ABI_MISMATCH,
    CauseId.OLD_SYSTEM_LIBRARY,
    CauseId.PLUGIN_MISSING,
    CauseId.PROVIDER_NOT_LOADED,
)
_OUT_OF_MEMORY = (CauseId.OUT_OF_MEMORY, CauseId.HOST_OUT_OF_MEMORY)


@dataclass(frozen=True)
class Facts:
    """What was found out just after a failure."""

    obstacles: Sequence[Obstacle] = ()
    kernel_ran_out_of_memory: bool = False
    """The kernel killed some process for want of memory during the attempt."""
    link_failure: Finding | None = None
    """Why the link stage fails. It is needed only if `failed_to_open`."""


def failed_to_open(verdict: Verdict, outcome: Outcome) -> bool:
    """Say whether the failure came while the framework loaded its plugin and opened the device."""
    if verdict.finding is None:
        return False
    # A user's program reports that phase only for JAX, so otherwise the symptom has to tell.
    cause = verdict.finding.cause
    return outcome.phase == OPENING or (cause.symptom and cause.layer != "run")


def attribute(
    verdict: Verdict, outcome: Outcome, facts: Facts, *, memory_is_a_result: bool = False
) -> Verdict | Obstacle:
    """Return a failure with its root cause, or the obstacle on the machine that explains it.

    Faults and hangs are always results. In a benchmark, running out of memory is one too.
    """
    found = verdict.finding
    if verdict.status != "fail" or found is None or outcome.survived:
        return verdict
    was_killed = outcome.exit_code == -signal.SIGKILL and facts.kernel_ran_out_of_memory
    if was_killed:
        found = finding(CauseId.HOST_OUT_OF_MEMORY)
    nothing_could_run = any(obstacle.explains == "everything" for obstacle in facts.obstacles)
    if memory_is_a_result and found.cause.id in _OUT_OF_MEMORY and not nothing_could_run:
        return replace(verdict, finding=found)

    opening = failed_to_open(verdict, outcome)
    if opening and _cannot_load(found, facts.link_failure):
        # A plugin that cannot load is a result even on a machine with no GPU.
        found, opening = facts.link_failure or found, False
    # The kernel, the loader or the stage that asked the device has looked at the machine already.
    if was_killed or (found.cause.is_the_machines and not found.cause.confirmed_by):
        return Obstacle.from_cause(found.cause.id)
    complaints = [found]
    if opening or _is_unexplained(found):
        complaints += diagnose(outcome.log)
    for obstacle in facts.obstacles:
        if _explains(obstacle, found, complaints, opening):
            return obstacle
    return replace(verdict, finding=_cause_on_a_sound_machine(found, verdict, outcome, facts))


def _is_unexplained(found: Finding) -> bool:
    return found.cause.id in UNEXPLAINED and found.cause.id != CauseId.HOST_SEGFAULT


def _is_vague(found: Finding) -> bool:
    """Say whether a finding leaves room for a deeper reason."""
    return found.cause.symptom or found.cause.noisy or _is_unexplained(found)


def _cannot_load(found: Finding, link_failure: Finding | None) -> bool:
    """Say whether the loader has the reason. ROCm's plugin says "no GPU" before it asks that."""
    return link_failure is not None and link_failure.cause.id in _UNLOADABLE and _is_vague(found)


def _explains(obstacle: Obstacle, found: Finding, complaints: list[Finding], opening: bool) -> bool:
    if obstacle.explains != "complaint" and opening:
        return True
    if obstacle.explains == "everything" and found.cause.id != CauseId.WRONG_RESULT:
        return True
    for complaint in complaints:
        is_named = obstacle.library in (None, *complaint.details.get("library", []))
        if obstacle.check in complaint.cause.confirmed_by and is_named:
            return True
    return False


def _cause_on_a_sound_machine(
    found: Finding, verdict: Verdict, outcome: Outcome, facts: Facts
) -> Finding:
    """Return the cause of a failure that nothing on the machine explains."""
    opening = failed_to_open(verdict, outcome)
    if opening and facts.link_failure and _is_vague(found):
        return facts.link_failure
    if found.cause.otherwise is None and not _is_unexplained(found):
        return found
    if found.cause.otherwise and outcome.phase == OPENING:
        return finding(found.cause.otherwise)
    for complaint in diagnose(verdict.error or ""):
        if complaint.cause.otherwise:
            return finding(complaint.cause.otherwise)
    # The complaint is only somewhere in the log, as from an exception that was caught.
    return judge(outcome, machine_is_sound=True).finding or found
