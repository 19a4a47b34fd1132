"""Measure how the time to choose a set grows with the number of failing rows.

usage: scripts/run python benchmarks/advice.py
"""

import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from wheelproof.evidence.advice import recommend
from wheelproof.evidence.matrix import collate
from wheelproof.evidence.rows import Row
from wheelproof.records import store
from wheelproof.records.store import Stored
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import load_all
from wheelproof.workspace import Workspace

CHECKOUT = Path(__file__).resolve().parents[1]
FAULT = CHECKOUT / "results/gfx1151-jax0.9.2-nightly/20260911-strix-halo-jax.json"
SIZES = (500, 1000, 2000, 4000, 8000)
ROUNDS = 3


def with_own_variable(wheel_set: WheelSet, number: int) -> WheelSet:
    return replace(wheel_set, env={"NUMBER": str(number)})


def with_own_name(wheel_set: WheelSet, number: int) -> WheelSet:
    return replace(wheel_set, name=f"copy{number}")


def failing_rows(count: int, change: Callable[[WheelSet, int], WheelSet]) -> list[Row]:
    """Return copies of a reported fault, each in a row and from a machine of its own."""
    path, record = store.read(FAULT)
    copies = []
    for number in range(count):
        copy = replace(record, set=change(record.set, number), machine=f"synthetic{number}")
        copies.append(Stored(path, copy))
    return collate(copies).rows


def seconds_to_advise(rows: list[Row], sets: list[WheelSet]) -> float:
    """Return the processor time of one `recommend`."""
    started = time.process_time()
    recommend("gfx1151", rows, sets)
    return time.process_time() - started


def main() -> None:
    sets = load_all(Workspace(CHECKOUT))[0]
    print("| Failing rows | Each its own definition | All of one definition |\n| --- | --- | --- |")
    for size in SIZES:
        cells = [f"{size:,}"]
        for change in (with_own_variable, with_own_name):
            times = [seconds_to_advise(failing_rows(size, change), sets) for _ in range(ROUNDS)]
            cells.append(f"{min(times):.2f} s")
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
