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
        started = time.monotonic()

        def line(phase: str | None) -> str:
            return f"{title:<{_WIDTH}} {phase or 'starting'}, {time.monotonic() - started:.0f} s"

        if self._out.console.is_interactive:
            with self._out.console.status(Text(line(None))) as status:
                yield lambda phase: status.update(Text(line(phase)))
            return
        due = started + _FIRST_HEARTBEAT_SECONDS

        def print_if_due(phase: str | None) -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + _HEARTBEAT_SECONDS
                self._out.say(line(phase), indent=2)

        yield print_if_due

    @contextlib.contextmanager
    def live_output(self, title: str) -> Iterator[Callable[[bytes], None]]:
        self._out.say(f"{title}:", indent=2)
        with self._out.relay() as write:
            yield write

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
