"""Time --compile-only on one stage, as a whole command, with the wheels in uv's cache.

usage: scripts/run python benchmarks/compile_only.py [ROUNDS]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
# Each set, and the exit status that its verdict must give, or the time would mean nothing.
SETS = {"gfx1151-jax0.9.2-system-rocm": 1, "gfx1151-jax0.11.1-system-rocm": 0}


def seconds(name: str, root: Path) -> float:
    """Run the set's session once, with its record going below `root`."""
    command: list[str | Path] = [CHECKOUT / "scripts/run", "nox", "-s", name, "--"]
    command += ["--compile-only", "--stages", "cross_concat"]
    env = os.environ | {"WHEELPROOF_ROOT": str(root)}
    started = time.perf_counter()
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode != SETS[name] or "compiles" not in done.stdout:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - started


def main(rounds: int) -> None:
    """Print the median for each set, after one run that fills the cache."""
    print("| Set | Time |\n| --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sessions").symlink_to(CHECKOUT / "sessions")
        for name in SETS:
            _, *times = (seconds(name, Path(folder)) for _ in range(1 + rounds))
            print(f"| `{name}` | {statistics.median(times):.1f} s |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
