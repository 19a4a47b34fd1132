"""Measure time and peak memory at the sizes that wheelproof promises to handle. Linux only.

usage: scripts/run python benchmarks/limits.py
"""

import copy
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import msgspec

from wheelproof.records import store
from wheelproof.sets.validation import load_all
from wheelproof.workspace import Workspace

CHECKOUT = Path(__file__).resolve().parents[1]
RECORDS = 10_000
ROUNDS = 7
NOISE = (
    b"2026-10-01 12:00:00.123456: E external/xla/rocm_driver.cc:405]  amdgpu step 17 took 3 ms\n"
)
FAULT = """
import os, time
for _ in range({blocks}): os.write(1, {noise!r} * 10_000)
open("said", "w").write(str(time.time()))
print("Memory access fault by GPU node-1")
time.sleep(600)
"""


def run_once(root: Path, arguments: tuple[str, ...]) -> tuple[float, int]:
    """Return a command's seconds, and its peak memory in kB."""
    env = os.environ | {"WHEELPROOF_ROOT": str(root)}
    started = time.perf_counter()
    argv = [sys.executable, "-I", "-m", "wheelproof", *arguments]
    with subprocess.Popen(argv, cwd=root, env=env, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"{arguments[0]}: the command failed")
    return time.perf_counter() - started, usage.ru_maxrss


def measure(title: str, root: Path, *arguments: str, rounds: int = 1) -> None:
    times, memory = zip(*(run_once(root, arguments) for _ in range(rounds)), strict=True)
    spread = f" ({min(times):.1f} to {max(times):.1f})" if rounds > 1 else ""
    row = [title, f"{statistics.median(times):.1f} s{spread}", f"{max(memory) / 1000:.0f} MB"]
    print(f"| {' | '.join(row)} |", flush=True)


def fill_with_records(root: Path) -> None:
    """Copies of a real full run, each from a machine of its own, over all sets; some fail."""
    real = store.read_all([CHECKOUT / "results"], [], "cpu-jax0.11.1")
    record = max((stored.record for stored in real), key=lambda found: len(found.stages))
    sets, chance, stages = load_all(Workspace(CHECKOUT))[0], random.Random(0), record.stages
    for number in range(RECORDS):
        record.set, record.stages = chance.choice(sets), copy.deepcopy(stages)
        record.run_id = record.machine = f"synthetic{number}"
        record.started += timedelta(minutes=1)
        if chance.random() < 0.02:
            unlucky = chance.choice(record.stages)
            unlucky.status, unlucky.cause = "fault", "page-fault"
        path = store.record_path(root / "results", record)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(msgspec.json.format(msgspec.json.encode(record), indent=1))


def guard(title: str, root: Path, size: int) -> float:
    """Return the seconds from the fault's text to the record that holds it."""
    (root / "fault.py").write_text(FAULT.format(blocks=size // len(NOISE) // 10_000, noise=NOISE))
    measure(title, root, "check", "--platform=cpu", "--script=fault.py", f"--out={size}")
    recorded = store.record_paths([root / str(size)])[0].stat().st_mtime
    return recorded - float((root / "said").read_text())


def main(root: Path) -> None:
    print("| Work | Time | Peak memory |\n| --- | --- | --- |")
    with (root / "log").open("wb") as log:
        log.writelines(NOISE * 1000 for _ in range(100_000 // len(NOISE)))
    measure("`explain` on a 100 MB log", root, "explain", "log")
    delay = max(guard("a fault at once", root, 0), guard("a fault after 2 GB", root, 2 * 10**9))
    fill_with_records(root)
    os.sync()  # Or writing them out would slow what is measured.
    (root / "sessions").symlink_to(CHECKOUT / "sessions")
    measure(f"`matrix` on {RECORDS:,} records", root, "matrix", rounds=ROUNDS)
    measure(f"`site` on {RECORDS:,} records", root, "site", rounds=ROUNDS)
    print(f"\nFrom fault text to a dead process and its record: at most {delay:.2f} s")
    for name in ("MATRIX.md", "site/index.html"):
        print(f"{name}: {(root / name).stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
