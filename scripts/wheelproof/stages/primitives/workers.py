"""Run a stage's cases in a worker, and go on in a new one after a case that ends it.

A worker is this process's own command line, started again and spoken to as the checker would
(protocol.py), with the case to `start` at. This process never opens the device.
"""

import contextlib
import dataclasses
import json
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from typing import IO, Any

from ..check import Check, NotOffered, StageFailure
from ..protocol import EVENTS_VARIABLE, Order, Report, Turn
from .tally import Ending, Result, Tally

_MAX_WORKERS = 100
_SECONDS_FOR_THE_GUARD = 1.0
"""After a fault on a GPU nothing may run. The guard sees one in the output, and ends the stage."""
_TAIL_BYTES = 50_000
_EMULATORS_LIMIT = re.compile(r"^wheelproof emulator: (?:not emulated|failed): (.+)", re.MULTILINE)
_LAST_WORDS = re.compile(
    r"^(?:wheelproof emulator: fault:|F\d{4} [^]\n]*\]|LLVM ERROR:) (.+)", re.MULTILINE
)


def run_in_workers(check: Check) -> None:
    tally = Tally()
    for _ in range(_MAX_WORKERS):
        _run_worker(check, tally)
        if tally.next_case is None:
            break
        time.sleep(_SECONDS_FOR_THE_GUARD)
    check.phase("checking")
    tally.conclude(check)


def _run_worker(check: Check, tally: Tally) -> None:
    """Add to the tally until the cases end, or the worker does."""
    worker = _Worker(check.params | {"start": len(tally.results)})
    has_begun, phase, report = False, None, None
    for event in worker.events():
        if "phase" in event:
            check.phase(phase := event["phase"])
        if "result" in event:
            report = Report(**event["result"])
            break
        if news := event.get("details"):
            if "names" in news:
                has_begun, tally.names = True, news["names"]
            else:
                tally.add(Result(Ending(news["ending"]), news["reason"]))
            phase = None  # The CPU has the first turn at a case.
            check.details = tally.details()
            check.send_details(check.details)
    last_words = worker.finish()
    error = report.error if report else last_words
    if report and report.is_not_offered:
        raise NotOffered(error)
    if report and report.cause:
        raise StageFailure(report.cause, error)  # type: ignore[arg-type]
    if not has_begun:
        raise RuntimeError(error)
    if tally.next_case:
        tally.add(_result_of_a_stop(phase, error, worker.output))
        check.details = tally.details()


def _result_of_a_stop(phase: str | None, error: str, output: str) -> Result:
    if limit := _EMULATORS_LIMIT.search(output):
        return Result(Ending.NOT_EMULATED, limit[1])
    endings = {None: Ending.CPU_REFUSES, "compiling": Ending.DID_NOT_COMPILE}
    return Result(endings.get(phase, Ending.FAILED_TO_RUN), " ".join(error.split()))


class _Worker:
    def __init__(self, params: dict[str, Any]) -> None:
        self._order = Order(**json.loads(sys.orig_argv[-1]))
        self._channel, theirs = os.pipe()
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
        self._tail = b""
        self._relay = threading.Thread(target=self._pass_on, args=[self._process.stdout])
        self._relay.daemon = True
        self._relay.start()
        turn = Turn(self._order.stage, params, time.time() + self._order.timeout)
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError), self._process.stdin as stdin:
            stdin.write(json.dumps(dataclasses.asdict(turn)).encode() + b"\n")

    @property
    def output(self) -> str:
        return self._tail.decode(errors="replace")

    def events(self) -> Iterator[dict[str, Any]]:
        with open(self._channel, errors="replace", closefd=False) as channel:
            for line in channel:
                try:
                    event = json.loads(line)
                except ValueError:
                    print(line, end="", file=sys.stderr)  # The stack of a crash.
                else:
                    yield event

    def finish(self) -> str:
        """Wait for its end, and say how that came."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(self._order.exit_timeout)
        self._process.kill()
        code = self._process.wait()
        os.close(self._channel)
        self._relay.join(self._order.exit_timeout)
        ending = f"killed by signal {-code}" if code < 0 else f"exit status {code}"
        said = _LAST_WORDS.search(self.output)
        return f"{ending}, after: {said[1]}" if said else ending

    def _pass_on(self, output: IO[bytes]) -> None:
        """Not by lines: a runtime may hang in the middle of the one that tells of its fault."""
        with output:
            while data := output.read(_TAIL_BYTES):
                os.write(sys.stderr.fileno(), data)
                self._tail = (self._tail + data)[-_TAIL_BYTES:]
