"""Is a failure about the wheels, or about this machine?"""

import signal
from collections.abc import Callable
from dataclasses import replace

from wheelproof.diagnosis import Finding, diagnose, finding
from wheelproof.errors import BadInput, CannotJudge, NoDevice
from wheelproof.guard import Outcome
from wheelproof.host.fitness import choose_gpu, refuse_if_memory_is_held
from wheelproof.host.kernel_log import oom_kills
from wheelproof.host.model import Gpu
from wheelproof.host.probe import probe_host
from wheelproof.running.plan import Subject
from wheelproof.running.verdict import Verdict

# What the link stage finds when a plugin cannot load at all.
_UNLOADABLE = ("missing-library", "abi-mismatch", "plugin-missing", "provider-not-loaded")
_REFUSALS = {"bad-environment": BadInput, "no-device": NoDevice}


class Blame:
    def __init__(self, subject: Subject, link: Callable[[], Verdict], measuring: bool) -> None:
        """`link` gives that stage's verdict. In a benchmark, running out of memory is a result."""
        self._subject = subject
        self._link = link
        self._measuring = measuring
        self._oom_kills = oom_kills()

    def settle(self, verdict: Verdict, outcome: Outcome) -> Verdict:
        """Give a failure its root cause, or raise if that lies with the machine."""
        found = verdict.finding
        if verdict.status != "fail" or found is None:
            return verdict
        if outcome.exit_code == -signal.SIGKILL and oom_kills() > self._oom_kills:
            found = finding("host-out-of-memory")
        elif outcome.phase == "opening" or _suggests_no_backend(found):
            found = self._why_no_backend(found, diagnose(outcome.log))
        if not (self._measuring and found.cause.id.endswith("out-of-memory")):
            self._refuse_if_the_machines(found, verdict.error)
        return replace(verdict, finding=found)

    def _why_no_backend(self, found: Finding, in_log: list[Finding]) -> Finding:
        """A plugin that cannot load is a result. One that loads and finds no device is not."""
        found = next((f for f in in_log if f.cause.layer == "host" and not f.cause.fault), found)
        cause = found.cause
        if cause.id == "no-device":
            linked = self._link()  # ROCm's plugin says this before it tries its libraries.
            if linked.finding and linked.cause in _UNLOADABLE:
                return linked.finding
        elif cause.layer != "host" and (
            cause.symptom or cause.noisy or cause.id in ("unknown", "crash")
        ):
            found = self._link().finding or found
            if found.cause.noisy or self._link().finding:
                return found
        gpu = self._gpu_now()
        if any(f.cause.id == "out-of-memory" for f in in_log):
            refuse_if_memory_is_held(gpu)
        return found

    def _refuse_if_the_machines(self, found: Finding, error: str | None) -> None:
        if found.cause.layer == "host" and not found.cause.fault:
            refusal = _REFUSALS.get(found.cause.id, CannotJudge)
            raise refusal(f"{found.explanation} ({error})", found.fix)
        if found.cause.id == "out-of-memory":
            refuse_if_memory_is_held(
                self._gpu_now()
            )  # Our process is gone, so the rest is others'.

    def _gpu_now(self) -> Gpu | None:
        """Raises CannotJudge if the machine has no GPU to offer."""
        wheel_set, env = self._subject.wheel_set, self._subject.env
        return choose_gpu(probe_host(), wheel_set.platform, wheel_set.target, env).gpu


def _suggests_no_backend(found: Finding) -> bool:
    """For a user's script, which does not tell us when it opens the device."""
    return found.cause.symptom and found.cause.layer != "run"
