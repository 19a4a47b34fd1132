"""Run a stage's cases in a worker, and go on in a new one after a case that ends it.

A worker is this process's own command line, started again and spoken to as the checker would
(protocol.py), with the case to `start` at. This process never opens the device.
"""

import atexit
import contextlib
import dataclasses
import faulthandler
import json
import os
import queue
import re
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from typing import IO, Any

from ..check import Check, NotOffered, StageFailure
from ..protocol import EVENTS_VARIABLE, STACK_SIGNAL, Order, Report, Turn
from ..registry import STAGES
from .tally import CaseEnding, Result, Tally

_MAX_WORKERS = 100
_SECONDS_FOR_THE_GUARD = 1.0
"""After a fault on a GPU nothing may run. The guard sees one in the output, and ends the stage."""
_SECONDS_FOR_A_STACK = 0.5
_SECONDS_FOR_LAST_WORDS = 5.0
_STACK_LENGTH = 30_000
_TAIL_BYTES = 50_000
_EMULATORS_LIMIT = re.compile(r"^wheelproof emulator: (?:not emulated|failed): (.+)", re.MULTILINE)
_LAST_WORDS = re.compile(
    r"^(?:wheelproof emulator: fault:|F\d{4} [^]\n]*\]|LLVM ERROR:) (.+)", re.MULTILINE
)


def run_in_workers(check: Check) -> None:
    _Supervisor(check, Order(**json.loads(sys.orig_argv[-1]))).run()


class _Supervisor:
    def __init__(self, check: Check, order: Order) -> None:
        self._check, self._order, self._tally = check, order, Tally()
        self._case_seconds = order.timeout / STAGES[order.stage].time_factor / 2
        """Half of what an ordinary stage gets, so that it follows --timeout."""
        self._last_start = check.deadline - 1.2 * self._case_seconds
        """A case that starts by then will end, or prove to hang, with time left to conclude."""

    def run(self) -> None:
        try:
            for _ in range(_MAX_WORKERS):
                if not self._run_worker():
                    break
                time.sleep(_SECONDS_FOR_THE_GUARD)
        except Exception:
            if not self._tally.has_failed:
                raise
            traceback.print_exc()
        self._check.phase("checking")
        self._tally.conclude(self._check)

    @property
    def _may_start_a_case(self) -> bool:
        return self._tally.next_case is not None and time.time() < self._last_start

    def _run_worker(self) -> bool:
        """Add to the tally until the cases end, or the worker does. Say whether to go on."""
        check, tally = self._check, self._tally
        worker = _Worker(self._order, check.params | {"start": len(tally.results)})
        has_begun, phase, report = False, None, None
        try:
            for event in worker.events(self._case_seconds):
                if "result" in event:
                    report = Report(**event["result"])
                    break
                if "phase" in event:
                    check.phase(phase := event["phase"])
                if news := event.get("details"):
                    has_begun, phase = True, None  # The CPU has the first turn at a case.
                    self._take(news)
                    if tally.next_case and not self._may_start_a_case:
                        print(f"The stage's time ran out before {tally.next_case}.")
                        worker.kill()  # The device is idle.
                        return False
        except queue.Empty:
            self._end_at_a_hang(worker, tally.next_case if has_begun else None)
            return False
        return self._after_its_end(worker, report, phase, has_begun)

    def _after_its_end(
        self, worker: "_Worker", report: Report | None, phase: str | None, has_begun: bool
    ) -> bool:
        check, tally = self._check, self._tally
        code = worker.wait()
        if report and report.ok:
            atexit.register(self._exit_like, worker, code)
            return False
        worker.kill()
        error = report.error if report else worker.last_words
        if report and report.is_not_offered:
            raise NotOffered(error)
        if report and report.cause:
            raise StageFailure(report.cause, error)  # type: ignore[arg-type]
        if not (has_begun and tally.next_case):
            if limit := _EMULATORS_LIMIT.search(worker.output):
                raise StageFailure("cases-not-judged", limit[0])
            raise RuntimeError(error)
        tally.add(_result_of_a_stop(phase, error, worker.output))
        check.details = tally.details()
        # That may be a fault whose words the guard does not know.
        died_running = phase == "running" and (code is None or code < 0)
        return self._may_start_a_case and not (died_running and self._order.uses_device)

    def _take(self, news: dict[str, Any]) -> None:
        if "names" in news:
            self._tally.names = news["names"]
        else:
            self._tally.add(Result(CaseEnding(news["ending"]), news["reason"]))
        self._check.details = self._tally.details()
        self._check.send_details(self._check.details)

    def _end_at_a_hang(self, worker: "_Worker", case: str | None) -> None:
        what = f"no result of {case or 'a worker'} after {self._case_seconds:.0f} s"
        if self._order.uses_device or not self._tally.has_failed:
            self._leave_to_the_guard(worker, what)
        print(what)  # In emulation a hang is no verdict, and would hide the failure.
        worker.kill()

    def _leave_to_the_guard(self, worker: "_Worker", what: str) -> None:
        """Never return. The guard records a hang before it kills, and then probes the GPU."""
        self._check.send_hang(what, worker.stack())
        threading.Event().wait()

    def _exit_like(self, worker: "_Worker", code: int | None) -> None:
        """Show the guard a crash or a hang at exit, as any other stage's process would."""
        if code is None:
            self._leave_to_the_guard(worker, "it had finished, then it hung at exit")
        elif code < 0:
            faulthandler.disable()
            with contextlib.suppress(OSError):  # SIGKILL has no handler.
                signal.signal(-code, signal.SIG_DFL)
            signal.raise_signal(-code)
        elif code:
            os._exit(code)


def _result_of_a_stop(phase: str | None, error: str, output: str) -> Result:
    if limit := _EMULATORS_LIMIT.search(output):
        return Result(CaseEnding.NOT_EMULATED, limit[1])
    error = " ".join(error.split())
    if phase is None:  # The plugin is loaded, and may have damaged the process.
        return Result(CaseEnding.UNSETTLED, f"the worker ended in the CPU's turn: {error}")
    return Result(
        CaseEnding.DID_NOT_COMPILE if phase == "compiling" else CaseEnding.FAILED_TO_RUN, error
    )


class _Worker:
    def __init__(self, order: Order, params: dict[str, Any]) -> None:
        self._exit_seconds = order.exit_timeout
        channel, theirs = os.pipe()
        self._process = subprocess.Popen(
            [sys.executable, *sys.orig_argv[1:]],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {EVENTS_VARIABLE: str(theirs)},
            pass_fds=[theirs],
            bufsize=0,
        )
        os.close(theirs)
        self._tail, self._stack = b"", ""
        self._events: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._readers = [
            threading.Thread(target=self._pass_on, args=[self._process.stdout], daemon=True),
            threading.Thread(target=self._listen, args=[channel], daemon=True),
        ]
        for reader in self._readers:
            reader.start()
        turn = Turn(order.stage, params, time.time() + order.timeout)
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError), self._process.stdin as stdin:
            stdin.write(json.dumps(dataclasses.asdict(turn)).encode() + b"\n")

    @property
    def output(self) -> str:
        return self._tail.decode(errors="replace")

    @property
    def last_words(self) -> str:
        code = self._process.returncode
        ending = f"killed by signal {-code}" if code < 0 else f"exit status {code}"
        said = _LAST_WORDS.search(self.output)
        return f"{ending}, after: {said[1]}" if said else ending

    def events(self, case_seconds: float) -> Iterator[dict[str, Any]]:
        """Raises queue.Empty if it takes longer than that to start, or over one case."""
        limit = time.monotonic() + case_seconds
        while event := self._events.get(timeout=max(limit - time.monotonic(), 0)):
            if "details" in event:
                limit = time.monotonic() + case_seconds
            yield event

    def wait(self) -> int | None:
        """Return its exit status, or None if it does not exit in time."""
        try:
            code = self._process.wait(self._exit_seconds)
        except subprocess.TimeoutExpired:
            return None
        for reader in self._readers:
            reader.join(_SECONDS_FOR_LAST_WORDS)
        return code

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def stack(self) -> str:
        self._stack = ""
        self._process.send_signal(STACK_SIGNAL)
        time.sleep(_SECONDS_FOR_A_STACK)
        return self._stack[:_STACK_LENGTH]

    def _listen(self, channel: int) -> None:
        with open(channel, errors="replace") as lines:
            for line in lines:
                try:
                    self._events.put(json.loads(line))
                except ValueError:
                    self._stack += line
                    print(line, end="", file=sys.stderr)
        self._events.put(None)

    def _pass_on(self, output: IO[bytes]) -> None:
        """Not by lines: a runtime may hang in the middle of the one that tells of its fault."""
        with output:
            while data := output.read(_TAIL_BYTES):
                os.write(sys.stderr.fileno(), data)
                self._tail = (self._tail + data)[-_TAIL_BYTES:]
