"""The clock of one watched process, and the limits that it is held to."""

import math
import time
from dataclasses import dataclass
from typing import Literal

_LONGEST_STEP = 1.0
"""The guard looks ten times a second, so in a longer gap it was suspended or could not print."""

_LEAST_WAIT = 10.0
"""For a sign of life, once a process has run for long enough."""

Limit = Literal["timeout", "stall", "silent", "long enough"]


@dataclass
class Clock:
    """Counts the seconds for which the guard has really been watching."""

    timeout: float
    stall: float | None = None
    """The longest time without output."""
    long_enough: float | None = None
    """How long the process has to last in order to be stopped in good health.

    It must then give a sign of life. Without `stall`, it gets as long again for that."""
    seconds: float = 0.0
    last_output: float | None = None

    def __post_init__(self) -> None:
        self._looked = time.monotonic()

    def advance(self) -> None:
        now = time.monotonic()
        self.seconds += min(now - self._looked, _LONGEST_STEP)
        self._looked = now

    def note_output(self, is_sign_of_life: bool = True) -> None:
        self.advance()
        if is_sign_of_life or not self.awaits_sign_of_life:
            self.last_output = self.seconds

    @property
    def silent_seconds(self) -> float:
        return self.seconds - (self.last_output or 0.0)

    @property
    def awaits_sign_of_life(self) -> bool:
        return self.seconds >= (self.long_enough or math.inf)

    def limit_reached(self) -> Limit | None:
        if (self.last_output or 0.0) >= (self.long_enough or math.inf):
            return "long enough"
        if self.silent_seconds >= (self.stall or math.inf):
            return "stall"
        if self.long_enough and self.awaits_sign_of_life and not self.stall:
            end = min(self.long_enough + max(self.long_enough, _LEAST_WAIT), self.timeout)
            return "silent" if self.seconds >= end else None
        return "timeout" if self.seconds >= self.timeout else None
