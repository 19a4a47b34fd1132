"""How a run tells others what it is doing. The observers are in cli/display/."""

import contextlib
from collections.abc import Callable, Iterator

from wheelproof.records.model import Record, StageResult

Tick = Callable[[str | None], None]
"""Takes the current phase of a long step, as often as one likes."""


class Observer:
    """Hears of a run's events, and by default ignores them. All that it hears is redacted."""

    def heading(self, text: str) -> None:
        """A new part of the work begins."""

    def note(self, text: str, *, once: bool = False) -> None:
        """There is something to know. With `once`, later runs of one command need not repeat it."""

    @contextlib.contextmanager
    def activity(self, title: str) -> Iterator[Tick]:
        yield lambda phase: None

    @contextlib.contextmanager
    def live_output(self, title: str) -> Iterator[tuple[Callable[[bytes], None], Tick]]:
        """The user's command runs for as long as this context. What it prints is not redacted."""
        yield lambda data: None, lambda phase: None

    def attempt_finished(self, stage: StageResult, record: Record, log: str) -> None:
        """The stage's last attempt has ended, and printed `log`."""

    def stage_finished(self, stage: StageResult, record: Record) -> None:
        """The stage has its result, or is skipped."""
