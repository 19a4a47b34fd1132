"""Time --compile-only and --emulate on one stage, as whole commands, with warm caches.

usage: scripts/run python benchmarks/one_stage.py [ROUNDS]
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
# Each flag, and a word of its verdicts.
FLAGS = {"--compile-only": "only compiled", "--emulate": "in emulation"}


def seconds(name: str, flag: str, root: Path) -> float:
    """Run the set's session once, with its record going below `root`."""
    command: list[str | Path] = [CHECKOUT / "scripts/run", "nox", "-s", name, "--"]
    command += [flag, "--stages", "cross_concat"]
    env = os.environ | {"WHEELPROOF_ROOT": str(root)}
    started = time.perf_counter()
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode != SETS[name] or FLAGS[flag] not in done.stdout:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - started


def main(rounds: int) -> None:
    """Print the median for each set, after one run that fills the cache."""
    print(f"| Set | {' | '.join(FLAGS)} |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sessions").symlink_to(CHECKOUT / "sessions")
        for name in SETS:
            row = f"| `{name}` |"
            for flag in FLAGS:
                _, *times = (seconds(name, flag, Path(folder)) for _ in range(1 + rounds))
                row += f" {statistics.median(times):.1f} s |"
            print(row, flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
