"""Run the user's script or command under the guard, just as a shell would start it."""

import contextlib
import json
import os
import shutil
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import msgspec

from wheelproof import stages
from wheelproof.diagnosis import fault_finder
from wheelproof.guard import Guarded, Outcome
from wheelproof.running.jobs import Job, UserProgram
from wheelproof.running.request import Subject
from wheelproof.stages.protocol import EXITING, OPENING, Note, ProgramOrder, Report

_HOOK = Path(stages.__file__).with_name("hook")
_HOOKS_THREAD = " in look_for_life\n"
_MAX_STACKS = 8
_STACK_LENGTH = 20_000


def executable_of(program: UserProgram, subject: Subject) -> str | None:
    if program.argv[0] in ("python", "python3"):
        return str(subject.venv.python)
    return shutil.which(program.argv[0], path=_search_path(subject))


def _search_path(subject: Subject) -> str:
    return os.pathsep.join([str(subject.venv.python.parent), subject.env.get("PATH", os.defpath)])


def run_program(
    job: Job,
    subject: Subject,
    env: Mapping[str, str],
    prelude: str,
    folder: Path,
    *,
    is_settled: Callable[[], bool],
    on_tick: Callable[[str | None], None],
    on_output: Callable[[bytes], None],
    before_kill: Callable[[Outcome], None],
) -> Outcome:
    """Run a job's program, and return its outcome with a result as a stage would give one."""
    program, wheel_set, venv = job.program, subject.wheel_set, subject.venv.folder
    assert program
    order = ProgramOrder(
        job.stage.name,
        wheel_set.platform,
        wheel_set.target,
        prelude,
        str(folder),
        str(venv or ""),
        program.pass_after is not None,
    )
    variables = {
        **env,
        "PATH": _search_path(subject),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(_HOOK), env.get("PYTHONPATH")])),
        "PYTHONUNBUFFERED": "1",  # Or a healthy program would seem to stall.
        "WHEELPROOF_PROGRAM": json.dumps(asdict(order)),
    }
    if venv:
        variables["VIRTUAL_ENV"] = str(venv)

    notes_in_time: list[Note] = []

    def tick(_: str | None) -> None:
        notes_in_time[:] = _read_notes(folder)
        on_tick("running")
        if is_settled():
            process.kill()

    def is_working() -> bool:
        with contextlib.suppress(OSError):
            (folder / "show-life").touch()  # The hook waits for this.
        return any(note.has_computed for note in notes_in_time)

    def with_notes(outcome: Outcome) -> Outcome:
        # The signal that asks for the stack can wake a hung call. What follows that is too late.
        notes = notes_in_time if outcome.timed_out else _read_notes(folder)
        return _with_report(replace(outcome, stack=_read_stacks(folder)), notes, facts)

    argv = [executable_of(program, subject) or program.argv[0], *program.argv[1:]]
    facts = program.facts
    if venv and os.sep not in program.argv[0] and not Path(argv[0]).is_relative_to(venv):
        facts["outside_venv"] = True
    with Guarded(argv, variables, job.cwd or folder) as process:
        outcome = process.watch(
            program.timeout,
            stall=program.stall,
            long_enough=program.pass_after,
            is_working=is_working,
            stack_signal=signal.SIGURG,  # A process that does not expect it ignores it.
            fault_finder=fault_finder,
            on_tick=tick,
            on_output=on_output,
            before_kill=lambda so_far: before_kill(with_notes(so_far)),
        )
    return with_notes(outcome)


def _read_notes(folder: Path) -> list[Note]:
    path = folder / "notes"
    if not path.exists():
        return []
    lines = path.read_bytes().split(b"\n")[:-1]  # The last may still be in the writing.
    notes = []
    for line in lines:
        with contextlib.suppress(msgspec.DecodeError):  # A full disk can cut one short.
            notes.append(msgspec.json.decode(line, type=Note))
    return notes


def _read_stacks(folder: Path) -> str:
    paths = sorted(folder.glob("stack*"))  # The main process's sorts first.
    dumped = [path for path in paths if path.stat().st_size]
    texts = [path.read_text(errors="replace")[:_STACK_LENGTH] for path in dumped[:_MAX_STACKS]]
    threads = "\n".join(texts).split("\n\n")
    return "\n\n".join(thread for thread in threads if _HOOKS_THREAD not in thread)


def _with_report(outcome: Outcome, notes: Sequence[Note], facts: dict[str, object]) -> Outcome:
    """Fill in the outcome's phase and result, from the program's notes and how it ended.

    Its helpers may use JAX on the CPU, as long as some process has the intended device.
    """
    is_proven = any(note.is_on_device for note in notes)
    phase = "running"
    for note in notes:
        if note.phase and (note.is_main or (note.phase != EXITING and not is_proven)):
            phase = OPENING if (phase, note.phase) == (OPENING, EXITING) else note.phase
    if outcome.lasted and phase == EXITING:  # It has ended, perhaps badly, and only threads last.
        outcome = replace(outcome, lasted=False, timed_out=True)
    details = facts | {"device_proven": is_proven}
    if outcome.lasted:
        details["silent_seconds"] = round(outcome.silent_seconds or 0)

    has_ended_well = outcome.lasted or (outcome.exit_code == 0 and not outcome.timed_out)
    failures = [note for note in notes if note.error and (note.is_main or not is_proven)]
    if outcome.exit_code == 0:  # Then an error was only printed, by a call of sys.excepthook.
        failures = [note for note in failures if note.cause]
    has_tried = any(note.phase == OPENING for note in notes)
    crashed_or_hung = outcome.timed_out or (outcome.exit_code or 0) < 0
    report = None
    if failures and (has_ended_well or failures[0].is_main):
        report = Report(False, details, failures[0].error, failures[0].cause)
    elif has_ended_well and has_tried and not is_proven:
        report = Report(False, details, "JAX began to open its device, and never had it")
    elif has_ended_well or (phase == EXITING and crashed_or_hung):
        report = Report(True, details)
    result = asdict(report) if report else None
    return replace(outcome, phase=phase, result=result, details=details)
