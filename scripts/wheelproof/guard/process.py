"""Start a process under a keeper, watch it, and always come back with an outcome."""

import contextlib
import marshal
import os
import re
import selectors
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import psutil

from wheelproof.guard import keeper
from wheelproof.guard.clock import Clock
from wheelproof.guard.output import Events, Log

EVENTS_VARIABLE = "WHEELPROOF_EVENTS_FD"
"""As in stages/protocol.py. Neither package may import the other."""
_RUNTIME_LOG = re.compile(rb"\.(cc|cpp|h) *: *\d+ *[]:]")
"""XLA and ROCm log from threads of their own, also that a program is stuck."""
READ_ON_SECONDS = 0.3
"""How long we listen after a fault or a time-out, for the status, kernel name or stack."""
_CHUNK = 1 << 16
_TICK_SECONDS = 0.1
_CENSUS_SECONDS = 1.0
"""How often we list the processes. One that opens a GPU seldom lives for less."""

FaultFinder = Callable[[bytes], str | None]
"""Takes one stream piece by piece, and returns the first line that shows a fault."""


@dataclass(frozen=True)
class Outcome:
    """What happened, without a verdict."""

    log: str
    seconds: float
    exit_code: int | None
    """Negative for a signal; None if we killed the process, or it goes on."""
    fault: str | None = None
    timed_out: bool = False
    busy: bool | None = None
    """Whether the process was using CPU when it timed out."""
    survived: bool = False
    phase: str | None = None
    result: dict[str, Any] | None = None
    stack: str = ""
    goes_on: bool = False
    """The process has given its result, and can be watched again."""
    stalled: bool = False
    """It timed out for want of output."""
    hang: str | None = None
    """It timed out early, by saying that this part of its work hangs."""
    may_be_quiet: bool = False
    """It timed out with no sign of life, but nobody had said how long it may be silent."""
    lasted: bool = False
    """We stopped it because it had run for long enough."""
    silent_seconds: float | None = None
    """For how long it had printed nothing when it reached a limit."""
    details: dict[str, object] = field(default_factory=dict)
    """Facts for the record that hold whether or not it gave a result."""
    pids: frozenset[int] = frozenset()
    """The process, and those of its descendants that we saw."""


class Guarded:
    """A process that starts at once. Its clock starts when `watch` releases it."""

    def __init__(self, argv: Sequence[str | Path], env: Mapping[str, str], cwd: Path) -> None:
        self._marker = uuid.uuid4().hex
        self._log = Log()
        self._events = Events()
        self._report = b""
        self._ended = False
        self._fault: str | None = None
        self._clock = Clock(0)
        self._pids: frozenset[int] = frozenset()
        self._next_census = 0.0
        self._on_output: Callable[[bytes], None] = lambda data: None
        self._selector = selectors.DefaultSelector()
        out, err, events, report = (self._listen(n) for n in ("out", "err", "events", "report"))
        stdin, release = os.pipe()
        lifeline, held = os.pipe()
        self._release = os.fdopen(release, "wb", buffering=0)
        self._lifeline = os.fdopen(held, "wb")
        try:
            # A session of its own: Ctrl-C is for us to handle, and the keeper must outlive us.
            self._keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", keeper.__file__, str(lifeline), str(report)],
                stdin=stdin,
                stdout=out,
                stderr=err,
                pass_fds=(lifeline, report, events),
                start_new_session=True,
            )
        finally:
            for descriptor in (out, err, events, report, stdin, lifeline):
                os.close(descriptor)
        env = {**env, keeper.MARKER: self._marker, EVENTS_VARIABLE: str(events)}
        order = {
            "argv": [str(word) for word in argv],
            "env": {name: str(value) for name, value in env.items() if name},
            "cwd": str(cwd),
            "psutil": str(Path(psutil.__file__).parent.parent),
        }
        self._lifeline.write(marshal.dumps(order))
        self._lifeline.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(self, data: bytes, *, is_last: bool = False) -> None:
        """Write to standard input, unless the process has ended."""
        with contextlib.suppress(BrokenPipeError):
            self._release.write(data)
        if is_last:
            self._release.close()

    def watch(
        self,
        timeout: float,
        *,
        release: bytes = b"",
        exit_timeout: float | None = None,
        stall: float | None = None,
        long_enough: float | None = None,
        is_working: Callable[[], bool] = lambda: False,
        stack_signal: int | None = None,
        may_go_on: Callable[[dict[str, Any]], bool] | None = None,
        fault_finder: Callable[[], FaultFinder] | None = None,
        on_tick: Callable[[str | None], None] = lambda phase: None,
        on_output: Callable[[bytes], None] = lambda data: None,
        before_kill: Callable[[Outcome], object] = lambda outcome: None,
    ) -> Outcome:
        """Send `release` to standard input, then wait for an exit, a fault or a limit.

        `Clock` explains the limits. At a time-out, each process gets `stack_signal`, if given.
        After `long_enough`, `is_working` is asked for a sign of life that counts as output does.
        Once the process has given its result, it has `exit_timeout` seconds left at most.
        `before_kill` gets what is known so far, if the process has to be killed.

        With `may_go_on`, standard input stays open. If that accepts the process's result, this
        returns at once and leaves the process running, to be released again.
        """
        # One finder a stream, so that a line written in pieces is not split by the other stream.
        finders = {name: fault_finder() for name in ("out", "err")} if fault_finder else {}
        self.send(release, is_last=may_go_on is None)
        self._clock = clock = Clock(timeout, stall, long_enough)
        self._on_output = on_output
        while not (self._ended or self._fault or clock.limit_reached()):
            on_tick(self._events.phase)
            self._read(_TICK_SECONDS, finders)
            if finders:
                self._note_pids()
            clock.advance()
            if clock.awaits_sign_of_life and is_working():
                clock.note_output()
            if self._events.result is None:
                continue
            if may_go_on and may_go_on(self._events.result):
                self._drain(finders)
                if not (self._ended or self._fault):
                    return self._end_turn(clock.seconds)
            if exit_timeout is not None:
                clock.timeout = min(clock.timeout, clock.seconds + exit_timeout)
        outcome = self._last_words(finders, stack_signal)
        if not self._ended:
            before_kill(outcome)
        exit_code, survived = self._stop(finders)
        if not outcome.timed_out:
            outcome = replace(outcome, phase=self._events.phase, result=self._events.result)
        return replace(
            outcome,
            log=self._log.text(),
            exit_code=exit_code,
            fault=self._fault,
            survived=survived,
            lasted=outcome.lasted and exit_code is None,
            stack=self._events.stack,
            details=self._events.details,
            pids=self._pids,
        )

    def _note_pids(self) -> None:
        if not self._pids or time.monotonic() >= self._next_census:
            self._pids |= {process.pid for process in self._processes()}
            self._next_census = time.monotonic() + _CENSUS_SECONDS

    def _end_turn(self, seconds: float) -> Outcome:
        """Return what the process has said, and forget it, so that its next turn starts clean."""
        log, events = self._log, self._events
        self._log, self._events = Log(), Events()
        return Outcome(
            log.text(),
            seconds,
            None,
            phase=events.phase,
            result=events.result,
            goes_on=True,
            pids=self._pids,
        )

    def _last_words(self, finders: Mapping[str, FaultFinder], stack_signal: int | None) -> Outcome:
        """Listen a moment longer. A result that comes only now is too late to count."""
        clock = self._clock
        seconds, silent_seconds, limit = clock.seconds, clock.silent_seconds, clock.limit_reached()
        if limit:
            self._drain(finders)  # It may have finished in time, while we were busy.
        if self._ended or self._fault:
            limit = None
        timed_out = limit in ("timeout", "stall", "silent")
        phase, result = self._events.phase, self._events.result
        cpu = self._cpu_seconds() if timed_out else 0.0
        if timed_out and stack_signal:
            self._signal(stack_signal)
        self._read_until_ended(READ_ON_SECONDS, finders)
        return Outcome(
            log=self._log.text(),
            seconds=seconds,
            exit_code=None,
            fault=self._fault,
            timed_out=timed_out,
            busy=self._cpu_seconds() - cpu > READ_ON_SECONDS / 10 if timed_out else None,
            phase=phase,
            result=result,
            stack=self._events.stack,
            details=self._events.details,
            stalled=limit == "stall",
            hang=self._events.hang,
            may_be_quiet=limit == "silent",
            lasted=limit == "long enough",
            silent_seconds=silent_seconds if limit else None,
        )

    def answer(self, timeout: float) -> str:
        """The output, if the process ends in time. If not, the keeper is left to deal with it."""
        self._release.close()
        self._read_until_ended(timeout, {})
        if self._ended:
            return self._log.text() if self._stop({})[0] == 0 else ""
        self._lifeline.close()
        threading.Thread(target=self._keeper.wait, daemon=True).start()
        return ""

    def kill(self) -> None:
        """Kill the processes, so that `watch` returns."""
        self._signal(signal.SIGKILL)

    def _signal(self, signum: int) -> None:
        for process in self._processes():
            with contextlib.suppress(psutil.Error):
                process.send_signal(signum)

    def close(self) -> None:
        """Kill whatever is left, and free the pipes."""
        self._on_output = lambda data: None
        self._stop({})
        self._release.close()
        for key in list(self._selector.get_map().values()):
            os.close(key.fd)
        self._selector.close()

    def _listen(self, name: str) -> int:
        ours, theirs = os.pipe()
        self._selector.register(ours, selectors.EVENT_READ, name)
        return theirs

    def _read(self, wait: float, finders: Mapping[str, FaultFinder]) -> bool:
        ready = self._selector.select(wait)
        for key, _ in ready:
            data = os.read(key.fd, _CHUNK)
            if not data:
                self._selector.unregister(key.fd)
                os.close(key.fd)
                self._ended |= key.data == "report"
            elif key.data == "report":
                self._report += data
            elif key.data == "events":
                self._events.add(data)
                if self._events.hang:
                    self._clock.timeout = 0
            else:
                self._log.add(data)
                self._clock.note_output(bool(data.strip()) and not _RUNTIME_LOG.search(data))
                self._on_output(data)
                if finders and not self._fault and (line := finders[key.data](data)):
                    self._fault = line
                    self._log.hold()
        return bool(ready)

    def _drain(self, finders: Mapping[str, FaultFinder]) -> None:
        deadline = time.monotonic() + READ_ON_SECONDS
        while self._read(0, finders) and time.monotonic() < deadline:
            pass

    def _read_until_ended(self, seconds: float, finders: Mapping[str, FaultFinder]) -> None:
        deadline = time.monotonic() + seconds
        while not self._ended and (left := deadline - time.monotonic()) > 0:
            self._read(left, finders)

    def _stop(self, finders: Mapping[str, FaultFinder]) -> tuple[int | None, bool]:
        if self._lifeline.closed:
            return None, False
        self._lifeline.close()
        self._read_until_ended(keeper.GIVE_UP_SECONDS + 1, finders)
        self._drain(finders)  # Not until the pipes close: whatever outlived SIGKILL holds them.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._keeper.wait(READ_ON_SECONDS)
        if self._report:
            exit_code, survived = marshal.loads(self._report)
            return exit_code, survived
        if self._ended:  # Something killed the keeper, so its work falls to us.
            keeper.kill_marked(self._marker)
        return self._keeper.returncode, not self._ended

    def _processes(self) -> list[psutil.Process]:
        try:
            return psutil.Process(self._keeper.pid).children(recursive=True)
        except psutil.Error:
            return []

    def _cpu_seconds(self) -> float:
        total = 0.0
        for process in self._processes():
            with contextlib.suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])
        return total


def run(
    argv: Sequence[str | Path],
    timeout: float,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path = Path("/"),
    on_tick: Callable[[str | None], None] = lambda phase: None,
) -> Outcome:
    """Run a helper program. Unlike `subprocess.run`, this returns even if it cannot be killed."""
    with Guarded(argv, os.environ if env is None else env, cwd) as process:
        return process.watch(timeout, on_tick=on_tick)


def ask(argv: Sequence[str | Path], timeout: float) -> str:
    """A vendor tool's answer, or "" if none comes in time. Does not even wait for it to die."""
    with Guarded(argv, os.environ, Path("/")) as process:
        return process.answer(timeout)
