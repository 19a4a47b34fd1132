"""Time the default suite beside the nine original stages, and the known defects, on the CPU.

usage: scripts/run python benchmarks/suites.py [ROUNDS]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUN = Path(__file__).resolve().parents[1] / "scripts/run"
NINE = ["devices", "matmul", "scatter_set", "scatter_add", "scatter_2d", "scatter_vmap"]
NINE += ["scatter_oob", "mjx_reset", "mjx_step"]
SET = "cpu-jax0.11.1"
WORK = {
    "the nine stages": ["--stages", *NINE],
    "`--suite default`": ["--suite", "default"],
    "`--suite defects`": ["--suite", "defects"],
}


def seconds(arguments: list[str], root: Path) -> float:
    """Run the set's session once. Unless it passes, defects aside, the time means nothing."""
    command: list[str | Path] = [RUN, "nox", "-s", SET, "--", *arguments]
    env = os.environ | {"WHEELPROOF_ROOT": str(root)}
    started = time.perf_counter()
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    has_only_defects = "defects" in arguments and "defects that were asked for" in done.stdout
    if done.returncode != 0 and not has_only_defects:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - started


def main(rounds: int) -> None:
    """Print the median of alternating runs, with and without the time to build the venv."""
    times: dict[str, list[float]] = {title: [] for title in WORK}
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "sessions").symlink_to(RUN.parents[1] / "sessions")
        seconds(["--stages", "devices"], root)  # This fills uv's cache.
        for _ in range(rounds):
            for title, arguments in WORK.items():
                times[title].append(seconds(arguments, root))
    nine = statistics.median(times["the nine stages"])
    print("| Work | Time | Against the nine |\n| --- | --- | --- |")
    for title, each in times.items():
        median = statistics.median(each)
        print(f"| {title} | {median:.0f} s | {median / nine:.2f} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
