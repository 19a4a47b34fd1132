"""Show a run as it goes: a live line on a terminal, plain lines anywhere else."""

import contextlib
import time
from collections.abc import Callable, Iterator

from rich.text import Text

from wheelproof.records.model import StageResult
from wheelproof.report.words import outcome_of
from wheelproof.terminal import Terminal

_HEARTBEAT_SECONDS = 30
_WIDTH = 16


class Progress(Terminal):
    def __init__(self, *, stderr: bool = False) -> None:
        super().__init__(stderr=stderr)
        self._said: set[str] = set()

    def say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.say(text)

    @contextlib.contextmanager
    def running(self, name: str) -> Iterator[Callable[[str | None], None]]:
        """Give a function to call, as often as one likes, with the current phase."""
        started = time.monotonic()

        def line(phase: str | None) -> str:
            return f"{name:<{_WIDTH}} {phase or 'starting'}, {time.monotonic() - started:.0f} s"

        if self.console.is_interactive:
            with self.console.status(Text(line(None))) as status:
                yield lambda phase: status.update(Text(line(phase)))
            return
        last: tuple[str | None, float] = (None, started)

        def print_if_news(phase: str | None) -> None:
            nonlocal last
            if phase != last[0] or time.monotonic() - last[1] > _HEARTBEAT_SECONDS:
                last = (phase, time.monotonic())
                self.say(line(phase), indent=2)

        yield print_if_news

    def finished(self, stage: StageResult) -> None:
        if stage.status == "skipped":
            self.say(f"  {stage.name:<{_WIDTH}} skipped: {stage.error}", "skipped")
        else:
            style = "warning" if stage.cures else stage.status
            self.say(f"  {stage.name:<{_WIDTH}} {outcome_of(stage)}, {stage.seconds:.1f} s", style)
