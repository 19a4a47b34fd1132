"""From what the guard saw to a verdict, in three steps.

`judge` reads the outcome alone. `attribute` decides between the wheels and the machine. `refine`
sharpens the cause with what is installed.
"""

import re
import signal
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from wheelproof.diagnosis import CauseId, Finding, Setting, diagnose, finding, root_cause
from wheelproof.diagnosis.ids import UNEXPLAINED
from wheelproof.guard import Outcome
from wheelproof.host.kernel_log import cause_of_fault
from wheelproof.host.obstacles import Obstacle
from wheelproof.records.attempts import Skip, Verdict
from wheelproof.records.model import NO_RULES
from wheelproof.running.plugin_checks import warning_of_a_mix
from wheelproof.running.request import Subject
from wheelproof.sets.venv import unmet_behind
from wheelproof.stages.protocol import OPENING, Report
from wheelproof.text import one_line

_FATAL_MESSAGE = re.compile(r"^F\d{4} [^]\n]*\] (.+)", re.MULTILINE)
_UNLOADABLE = (
    CauseId.MISSING_LIBRARY,
    CauseId.ABI_MISMATCH,
    CauseId.OLD_SYSTEM_LIBRARY,
    CauseId.PLUGIN_MISSING,
    CauseId.PROVIDER_NOT_LOADED,
)
"""What the link stage finds when a plugin cannot load at all."""
OUT_OF_MEMORY = (CauseId.OUT_OF_MEMORY, CauseId.HOST_OUT_OF_MEMORY)
_MAY_BE_AN_UNMET_REQUIREMENT = (
    CauseId.API_MISMATCH,
    CauseId.MISSING_MODULE,
    CauseId.MUJOCO_MISMATCH,
    CauseId.NUMPY_MISMATCH,
    CauseId.UNKNOWN,
)


def judge(outcome: Outcome, *, machine_is_sound: bool = False) -> Verdict:
    """Judge one process. With `machine_is_sound`, what it said of the machine is not a cause."""
    try:
        report = msgspec.convert(outcome.result, Report)
    except msgspec.ValidationError:
        report = None  # The stage sent none, or something else.
    if outcome.fault:
        verdict = _fault(outcome, report)
    elif report and not report.ok:
        verdict = _reported_failure(outcome, report, machine_is_sound)
    elif outcome.timed_out:
        verdict = _hang(outcome, report)
    elif report is None:
        verdict = _early_end(outcome, machine_is_sound)
    elif outcome.exit_code != 0 and not (outcome.goes_on or outcome.lasted):
        error = f"it had finished, then at exit: {_ending(outcome)}"
        verdict = Verdict("fail", finding(CauseId.CRASH_AT_EXIT), error)
    elif outcome.survived:
        error = "a process that it started outlived SIGKILL"
        return Verdict("fail", finding(CauseId.UNKILLABLE), error, outcome, report.details)
    else:
        verdict = Verdict("ok")
    if outcome.survived:
        verdict = replace(verdict, error=f"{verdict.error} (and it outlived SIGKILL)")
    elif report and not outcome.fault:
        verdict = replace(verdict, excuse=_own_excuse(report))
    return replace(verdict, outcome=outcome, details=report.details if report else outcome.details)


def _own_excuse(report: Report) -> Skip | None:
    if report.cause == CauseId.CASES_NOT_JUDGED:
        return Skip(report.cause, one_line(report.error), is_expected=False)
    return Skip(NO_RULES, report.error) if report.is_not_offered else None  # Such as f64 on a Mac.


def _fault(outcome: Outcome, report: Report | None) -> Verdict:
    if cause := cause_of_fault(outcome.fault or ""):
        error = f"it passed, but the kernel logged: {outcome.fault}"
        return Verdict("fault", finding(cause), error)
    # The log has the whole line, unless the other stream cut into it.
    findings = diagnose(f"{outcome.log}\n{outcome.fault}")
    faults = [found for found in findings if found.cause.fault == "runtime"]
    fault = faults[0] if faults else finding(CauseId.QUEUE_ABORTED)
    error = fault.line or outcome.fault or ""
    if fault.cause.id == CauseId.QUEUE_ABORTED:
        # ROCm also shuts a queue down when device memory is full, which is no fault.
        for found in diagnose(error):
            if found.cause.id == CauseId.OUT_OF_MEMORY:
                return Verdict("fail", found, error)
    if report and report.ok and outcome.exit_code != 0:
        error = f"at exit: {error}"
    return Verdict("fault", fault, error)


def _reported_failure(outcome: Outcome, report: Report, machine_is_sound: bool) -> Verdict:
    error = one_line(report.error)
    if report.cause is None:
        cause = root_cause(report.error, outcome.log, machine_is_sound=machine_is_sound)
        return Verdict("fail", cause or finding(CauseId.UNKNOWN), error)
    named = replace(finding(report.cause), details=report.named)
    if named.cause.symptom:
        named = root_cause("", outcome.log, machine_is_sound=machine_is_sound) or named
    return Verdict("fail", named, error)


def _hang(outcome: Outcome, report: Report | None) -> Verdict:
    cpu = "using CPU" if outcome.busy else "not using CPU"
    silent = None if outcome.hang else outcome.silent_seconds
    # Within a tenth of its time: a program that reports now and then counts as printing.
    is_printing = not outcome.stalled and silent is not None and silent < outcome.seconds / 10
    state = cpu
    if is_printing:
        state += ", still printing"
    elif silent is not None and not outcome.stalled:
        state += f", silent for the last {silent:.0f} s"
    if report and not is_printing:
        error = f"it had finished, then it hung at exit, {state}"
        return Verdict("timeout", finding(CauseId.HANG_AT_EXIT), error)
    error = outcome.hang or f"no result after {outcome.seconds:.0f} s"
    if outcome.stalled:
        error = f"no output for {silent:.0f} s, after {outcome.seconds:.0f} s in all"
    error += f", while {outcome.phase or 'starting'}, {state}"
    for found in diagnose(outcome.log):
        if found.cause.hangs:
            return Verdict("timeout", found, error)
    if outcome.may_be_quiet and not outcome.survived:
        error = f"no sign of life for {silent:.0f} s, while {outcome.phase}, {cpu}"
        skip = Skip(CauseId.SILENT, error, is_expected=False)
        return Verdict("timeout", finding(CauseId.SILENT), error, excuse=skip)
    if outcome.stalled:
        return Verdict("timeout", finding(CauseId.STALLED), error)
    return Verdict("timeout", finding(CauseId.OUT_OF_TIME if is_printing else CauseId.HANG), error)


def _early_end(outcome: Outcome, machine_is_sound: bool) -> Verdict:
    if outcome.exit_code == 0:
        return Verdict("fail", finding(CauseId.NO_RESULT), "exit status 0, with no result")
    error = ending = _ending(outcome)
    fatal = _FATAL_MESSAGE.search(outcome.log)  # XLA follows it with a long stack trace.
    if message := one_line(fatal[1] if fatal else outcome.log.rstrip().rpartition("\n")[2], 400):
        error += f", after: {message}"
    if outcome.exit_code is not None and outcome.exit_code > 0:
        cause = root_cause(error, outcome.log, machine_is_sound=machine_is_sound)
        return Verdict("fail", cause or finding(CauseId.UNKNOWN), error)
    # The last line before a signal may be about anything, so it does not count as the error.
    cause = root_cause(ending, outcome.log, machine_is_sound=machine_is_sound)
    return Verdict("fail", cause or finding(CauseId.CRASH), error)


def _ending(outcome: Outcome) -> str:
    code = outcome.exit_code
    if code is None:
        return "stopped from outside"
    if code >= 0:
        return f"exit status {code}"
    names = {number.value: number.name for number in signal.Signals}
    return f"killed by {names.get(-code, f'signal {-code}')}"


@dataclass(frozen=True)
class Facts:
    """What was found out just after a failure."""

    obstacles: Sequence[Obstacle] = ()
    kernel_ran_out_of_memory: bool = False
    """The kernel killed some process for want of memory during the attempt."""
    link_failure: Finding | None = None
    """Why the link stage fails. It is needed only if `failed_to_open_device`."""


def failed_to_open_device(verdict: Verdict) -> bool:
    if verdict.finding is None:
        return False
    # A user's program reports that phase only for JAX, so otherwise the symptom has to tell.
    cause, after_opening = verdict.finding.cause, ("compile", "run")
    return verdict.outcome.phase == OPENING or (cause.symptom and cause.layer not in after_opening)


def attribute(verdict: Verdict, facts: Facts, *, memory_is_a_result: bool = False) -> Verdict:
    """Give a failure its root cause, or excuse it by the obstacle that explains it.

    Broken wheels print the same words as a full disk or a locked GPU. So the machine is blamed
    only when a fresh look at it agrees. Faults and hangs are always results. In a benchmark,
    running out of memory is one too.
    """
    found, outcome = verdict.finding, verdict.outcome
    if verdict.status != "fail" or found is None or outcome.survived:
        return verdict
    was_killed = outcome.exit_code == -signal.SIGKILL and facts.kernel_ran_out_of_memory
    if was_killed:
        found = finding(CauseId.HOST_OUT_OF_MEMORY)
    nothing_could_run = any(obstacle.explains == "everything" for obstacle in facts.obstacles)
    if memory_is_a_result and found.cause.id in OUT_OF_MEMORY and not nothing_could_run:
        return replace(verdict, finding=found)

    opening = failed_to_open_device(verdict)
    link = facts.link_failure
    if opening and link and link.cause.id in _UNLOADABLE and _is_vague(found):
        # That is a result even with no GPU. ROCm's plugin says "no GPU" before it asks the loader.
        found, opening = link, False
    # The kernel, the loader or the stage that asked the device has looked at the machine already.
    if was_killed or (found.cause.is_the_machines and not found.cause.confirmed_by):
        return replace(verdict, excuse=Obstacle.from_cause(found.cause.id))
    complaints = [found]
    if opening or _is_unexplained(found):
        complaints += diagnose(outcome.log)
    for obstacle in facts.obstacles:
        if _explains(obstacle, found, complaints, opening):
            return replace(verdict, excuse=obstacle)
    return replace(verdict, finding=_cause_on_a_sound_machine(found, verdict, facts))


def _is_unexplained(found: Finding) -> bool:
    return found.cause.id in UNEXPLAINED and found.cause.id != CauseId.HOST_SEGFAULT


def _is_vague(found: Finding) -> bool:
    return found.cause.symptom or found.cause.noisy or _is_unexplained(found)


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


def _cause_on_a_sound_machine(found: Finding, verdict: Verdict, facts: Facts) -> Finding:
    if failed_to_open_device(verdict) and facts.link_failure and _is_vague(found):
        return facts.link_failure
    if found.cause.otherwise is None and not _is_unexplained(found):
        return found
    if found.cause.otherwise and verdict.outcome.phase == OPENING:
        return finding(found.cause.otherwise)
    for complaint in diagnose(verdict.error or ""):
        if complaint.cause.otherwise:
            return finding(complaint.cause.otherwise)
    # The complaint is only somewhere in the log, as from an exception that was caught.
    return judge(verdict.outcome, machine_is_sound=True).finding or found


def refine(verdict: Verdict, subject: Subject) -> Verdict:
    found, outcome, venv = verdict.finding, verdict.outcome, subject.venv
    if found is None or verdict.excuse:
        return verdict
    if found.cause.id in _MAY_BE_AN_UNMET_REQUIREMENT:
        unmet = unmet_behind(verdict.error or "", outcome.log, venv)
        if unmet:
            details = {"requirement": ["; ".join(map(str, unmet[:3]))]}
            found = replace(finding(CauseId.REQUIREMENT_UNMET), details=details)
    names_no_reason = found.cause.symptom or found.cause.id in UNEXPLAINED
    if names_no_reason and outcome.phase == OPENING and warning_of_a_mix(venv.packages):
        found = finding(CauseId.VERSION_MISMATCH)
    setting = Setting(venv.packages, subject.wheel_set.target)
    return replace(verdict, finding=replace(found, setting=setting))
