"""Keep several processes trying programs at once. Compiling one takes little more than one core."""

from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from wheelproof.hunting.generator import generate
from wheelproof.hunting.trials import Trial, Trials


class Tried(NamedTuple):
    """A program's first trial."""

    number: int
    trial: Trial
    lane: Trials
    """Where it ran. That lane stays idle until the next result is asked for."""


class Lanes:
    """Hands a seed's programs, in order, to whichever lane is idle."""

    def __init__(self, lanes: Sequence[Trials], seed: int) -> None:
        self.all = lanes
        self.started = 0
        """The number of the last program that a lane was given."""
        self._seed = seed
        self._idle = list(lanes)
        self._busy: list[Future[Tried]] = []
        self._threads = ThreadPoolExecutor(len(lanes))

    def next_result(self) -> Tried:
        """Give each idle lane a program, and return the first result. Raises what a lane raises."""
        while self._idle:
            self.started += 1
            self._busy.append(self._threads.submit(self._try, self.started, self._idle.pop()))
        done, _ = wait(self._busy, return_when=FIRST_COMPLETED)
        oldest = min(done, key=self._busy.index)
        self._busy.remove(oldest)
        tried = oldest.result()
        self._idle.append(tried.lane)
        return tried

    def close(self) -> None:
        """Abandon the programs that are under way, and end all processes."""
        for lane in self.all:
            lane.cancel()
        self._threads.shutdown()
        for lane in self.all:
            lane.close()

    def _try(self, number: int, lane: Trials) -> Tried:
        return Tried(number, lane.search(generate(self._seed, number)), lane)
