"""Is a failure about the wheels, or about this machine?"""

from collections.abc import Callable
from dataclasses import replace

from wheelproof.errors import BadInput, CannotJudge
from wheelproof.guard import Outcome
from wheelproof.host.fitness import choose_gpu, refuse_if_memory_is_held
from wheelproof.host.model import Gpu
from wheelproof.host.probe import probe_host
from wheelproof.running.plan import Subject
from wheelproof.running.verdict import Verdict, failed_to_load


def with_root_cause(
    verdict: Verdict, outcome: Outcome, subject: Subject, link: Callable[[], Verdict]
) -> Verdict:
    """A plugin that cannot load is a result. One that loads and finds no device is not."""
    if not failed_to_load(verdict, outcome.phase):
        return verdict
    if (linked := link()).status == "fail":
        return replace(verdict, finding=linked.finding)
    if not (verdict.finding and verdict.finding.cause.noisy):
        _gpu_now(subject)
    return verdict


def refuse_if_the_machine_is_to_blame(verdict: Verdict, subject: Subject, measuring: bool) -> None:
    if verdict.status != "fail" or verdict.finding is None:
        return
    if verdict.finding.cause.layer == "host" and not verdict.finding.cause.fault:
        kind = BadInput if verdict.cause == "bad-environment" else CannotJudge
        raise kind(f"{verdict.finding.explanation} ({verdict.error})", verdict.finding.fix)
    if verdict.cause == "out-of-memory" and not measuring:
        # Our process is gone by now, so what is in use belongs to others.
        refuse_if_memory_is_held(_gpu_now(subject))


def _gpu_now(subject: Subject) -> Gpu | None:
    """Raises CannotJudge if the machine has no GPU to offer."""
    wheel_set = subject.wheel_set
    return choose_gpu(probe_host(), wheel_set.platform, wheel_set.target, subject.env).gpu
