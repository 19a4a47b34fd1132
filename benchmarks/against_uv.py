"""Time a session that only opens the device, beside making the same venv with uv by hand.

usage: scripts/run python benchmarks/against_uv.py [ROUNDS]
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from uv import find_uv_bin

from wheelproof.sets.environment import without_interference
from wheelproof.sets.pythons import find_python
from wheelproof.sets.uv import run_uv
from wheelproof.sets.validation import find_set
from wheelproof.workspace import Workspace, cache_folder

RUN = Path(__file__).resolve().parents[1] / "scripts/run"
SET = "cpu-jax0.11.1"
# Each row's UV_OFFLINE.
CONDITIONS = {"with the index": "0", "`UV_OFFLINE=1`": "1"}

Command = Sequence[str | Path]


def seconds(commands: Sequence[Command], env: Mapping[str, str]) -> float:
    """Run the commands in turn. They must pass, or the time would mean nothing."""
    started = time.perf_counter()
    for command in commands:
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - started


def by_hand(venv: Path) -> list[Command]:
    """Return what a user would type, who knows where the set's Python is."""
    wheel_set = find_set(Workspace(RUN.parents[1]), SET)
    uv, python = [find_uv_bin(), "--no-config"], venv / "bin/python"
    return [
        [*uv, "venv", "--no-project", "--python", find_python(wheel_set.python), venv],
        [*uv, "pip", "install", "--python", python, *wheel_set.packages],
        [python, "-c", "import jax; print(jax.devices())"],
    ]


def summary(times: list[float]) -> str:
    """Return the median, with the least and the most."""
    return f"{statistics.median(times):.1f} s ({min(times):.1f} to {max(times):.1f})"


def main(rounds: int) -> None:
    """Print the medians of alternating runs, under each condition."""
    session: list[Command] = [[RUN, "nox", "-s", SET, "--", "--stages", "devices"]]
    # Both venvs lie beside uv's cache, so that both are hard links.
    with tempfile.TemporaryDirectory(dir=cache_folder("")) as folder:
        root = Path(folder)
        (root / "sessions").symlink_to(RUN.parents[1] / "sessions")
        env = without_interference(os.environ) | {"WHEELPROOF_ROOT": folder}
        env["UV_CACHE_DIR"] = run_uv("cache", "dir").log.strip()
        env["XDG_CACHE_HOME"] = folder
        env.pop("UV_COMPILE_BYTECODE", None)
        typed = by_hand(root / "venv")
        seconds(session, env | {"UV_OFFLINE": "0"})  # This fills the caches.
        print("| Warm cache | By hand | Session | Ratio |\n| --- | --- | --- | --- |")
        for title, offline in CONDITIONS.items():
            env["UV_OFFLINE"] = offline
            theirs, ours = [], []
            for _ in range(rounds):
                theirs.append(seconds(typed, env))
                shutil.rmtree(root / "venv")
                ours.append(seconds(session, env))
            ratio = statistics.median(ours) / statistics.median(theirs)
            print(f"| {title} | {summary(theirs)} | {summary(ours)} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
