"""Judge what the guard saw. Pure functions."""

import signal
from dataclasses import dataclass, replace

from wheelproof.diagnosis import Finding, diagnose, finding, root_cause
from wheelproof.guard import Outcome
from wheelproof.records.model import Status
from wheelproof.text import one_line


@dataclass(frozen=True)
class Verdict:
    status: Status
    finding: Finding | None = None
    error: str | None = None

    @property
    def cause(self) -> str | None:
        return self.finding.cause.id if self.finding else None


def judge(outcome: Outcome) -> Verdict:
    verdict = _judge(outcome)
    if not outcome.survived:
        return verdict
    if verdict.status == "ok":
        return Verdict("fail", finding("unkillable"), "a process that it started outlived SIGKILL")
    return replace(verdict, error=f"{verdict.error} (and it outlived SIGKILL)")


def _judge(outcome: Outcome) -> Verdict:
    if outcome.fault:
        return _fault(outcome)
    if outcome.result is not None and not outcome.result["ok"]:
        return _reported_failure(outcome)
    if outcome.timed_out:
        return _hang(outcome)
    if outcome.result is None:
        return _early_end(outcome)
    if outcome.exit_code != 0:
        error = f"the result was right, then at exit: {_ending(outcome)}"
        return Verdict("fail", finding("crash-at-exit"), error)
    return Verdict("ok")


def _at_exit(outcome: Outcome) -> bool:
    return bool(outcome.result and outcome.result["ok"])


def _fault(outcome: Outcome) -> Verdict:
    # The log has the whole line, unless the other stream cut into it.
    found = diagnose(f"{outcome.log}\n{outcome.fault}")
    fault = next((f for f in found if f.cause.fault == "runtime"), finding("queue-aborted"))
    late = _at_exit(outcome) and outcome.exit_code != 0
    return Verdict("fault", fault, "at exit: " * late + (fault.line or outcome.fault or ""))


def _reported_failure(outcome: Outcome) -> Verdict:
    result = outcome.result or {}
    error = one_line(result["error"])
    if result["cause"]:
        known = replace(finding(result["cause"]), details=result["named"])
        deeper = root_cause("", outcome.log) if known.cause.symptom else None
        return Verdict("fail", deeper or known, error)
    return Verdict("fail", root_cause(result["error"], outcome.log) or finding("unknown"), error)


def _hang(outcome: Outcome) -> Verdict:
    cpu = "using CPU" if outcome.busy else "not using CPU"
    if _at_exit(outcome):
        error = f"the result was right, then it hung at exit, {cpu}"
        return Verdict("timeout", finding("hang-at-exit"), error)
    known = next((f for f in diagnose(outcome.log) if f.cause.hangs), finding("hang"))
    error = f"no result after {outcome.seconds:.0f} s, while {outcome.phase or 'starting'}, {cpu}"
    return Verdict("timeout", known, error)


def _early_end(outcome: Outcome) -> Verdict:
    if outcome.exit_code == 0:
        return Verdict("fail", finding("no-result"), "exit status 0, with no result")
    last = one_line(outcome.log.rstrip().rpartition("\n")[2], 400)
    error = _ending(outcome) + (f", after: {last}" if last else "")
    if (outcome.exit_code or 0) > 0:
        return Verdict("fail", root_cause(error, outcome.log) or finding("unknown"), error)
    return Verdict("fail", root_cause(_ending(outcome), outcome.log) or finding("crash"), error)


def _ending(outcome: Outcome) -> str:
    code = outcome.exit_code
    if code is None:
        return "stopped from outside"
    if code >= 0:
        return f"exit status {code}"
    names = {number.value: number.name for number in signal.Signals}
    return f"killed by {names.get(-code, f'signal {-code}')}"
