"""Show a run as it goes: a live line on a terminal, elsewhere a line a stage and a heartbeat."""

import contextlib
import time
from collections.abc import Callable, Iterator

from rich.text import Text

from wheelproof.cli.terminal import Terminal
from wheelproof.pages.words import outcome_of
from wheelproof.records.model import Record, StageResult
from wheelproof.running.observer import Observer, Tick
from wheelproof.stages import STAGES, role_of

_FIRST_HEARTBEAT_SECONDS = 10
_HEARTBEAT_SECONDS = 30
_WIDTH = 16
_DEFECT_WIDTH = max(map(len, STAGES))


class _LongStep:
    """A long step's line, and when its next heartbeat is due."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._started = time.monotonic()
        self._due = self._started + _FIRST_HEARTBEAT_SECONDS

    def line(self, phase: str | None) -> str:
        seconds = time.monotonic() - self._started
        return f"{self._title:<{_WIDTH}} {phase or 'starting'}, {seconds:.0f} s"

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def put_off(self) -> None:
        self._due = time.monotonic() + _HEARTBEAT_SECONDS


class Progress(Observer):
    def __init__(self, out: Terminal) -> None:
        self._out = out
        self._notes: set[str] = set()

    def heading(self, text: str) -> None:
        self._out.say(text, "bold")

    def note(self, text: str, *, once: bool = False) -> None:
        if not (once and text in self._notes):
            self._out.say(text)
        self._notes.add(text)

    @contextlib.contextmanager
    def activity(self, title: str) -> Iterator[Tick]:
        """Without a terminal, only a long step is shown, by a line now and then."""
        step = _LongStep(title)
        if self._out.console.is_interactive:
            with self._out.console.status(Text(step.line(None))) as status:
                yield lambda phase: status.update(Text(step.line(phase)))
            return

        def print_if_due(phase: str | None) -> None:
            if step.is_due:
                self._print_heartbeat(step, phase)

        yield print_if_due

    @contextlib.contextmanager
    def live_output(self, title: str) -> Iterator[tuple[Callable[[bytes], None], Tick]]:
        """A live line would garble the output, so a heartbeat fills its long silences."""
        step = _LongStep(title)
        is_mid_line = False
        self._out.say(f"{title}:", indent=2)
        with self._out.relay() as relay:

            def write(data: bytes) -> None:
                nonlocal is_mid_line
                relay(data)
                is_mid_line = not data.endswith(b"\n")
                step.put_off()

            def print_if_due(phase: str | None) -> None:
                if step.is_due:
                    if is_mid_line:
                        write(b"\n")
                    self._print_heartbeat(step, phase)

            yield write, print_if_due

    def _print_heartbeat(self, step: _LongStep, phase: str | None) -> None:
        step.put_off()
        self._out.say(step.line(phase), indent=2)

    def stage_finished(self, stage: StageResult, record: Record) -> None:
        is_defect = role_of(stage.name).is_defect
        name = f"  {stage.name:<{_DEFECT_WIDTH if is_defect else _WIDTH}}"
        if stage.status == "skipped":
            self._out.say(f"{name} skipped: {stage.error}", "skipped")
            return
        style: str = record.place.tone if stage.status == "ok" else stage.status
        if stage.cures or (stage.status != "ok" and is_defect):
            style = "warning"
        self._out.say(f"{name} {outcome_of(stage, record)}, {stage.seconds:.1f} s", style)
