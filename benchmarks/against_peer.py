"""Time jaxcheck beside strix-halo-jax 0.1.1, as whole commands, in one venv, on the CPU.

usage: scripts/run python benchmarks/against_peer.py [ROUNDS OF ALL NINE]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from uv import find_uv_bin

RUN = Path(__file__).resolve().parents[1] / "scripts/run"
SMALL = ["devices", "matmul", *(f"scatter_{kind}" for kind in ("set", "add", "2d", "vmap", "oob"))]
NINE = [*SMALL, "mjx_reset", "mjx_step"]
PLUGIN = ["jax-rocm7-plugin==0.11.1", "jax-rocm7-pjrt==0.11.1"]
# The peer would clone all of mujoco_menagerie, so give it the meshes that our stages use.
STAND_INS = """
import pathlib, sys
sys.path.insert(0, sys.argv[1])
from mujoco_playground._src import mjx_env
from wheelproof.stages.mjx import write_stand_ins
write_stand_ins(pathlib.Path(mjx_env.ROOT_PATH), pathlib.Path(mjx_env.MENAGERIE_PATH))
"""


def add(venv: Path, *packages: str) -> None:
    install = [find_uv_bin(), "pip", "install", "--quiet", "--no-deps", "--compile-bytecode"]
    subprocess.run([*install, "--python", venv, *packages], check=True)


def seconds(command: list[str | Path], stages: list[str], platform: str) -> float:
    """Both checkers must also reach the expected verdict, or the time would mean nothing."""
    with tempfile.TemporaryDirectory() as folder:
        argv = [*command, "--label", "benchmark", "--stages", *stages]
        env = os.environ | {"JAX_PLATFORMS": platform}
        started = time.perf_counter()
        subprocess.run(argv, cwd=folder, env=env, capture_output=True, check=False)
        elapsed = time.perf_counter() - started
        passed = Path(folder, "results/results.jsonl").read_text().count('"status": "ok"')
    if passed != (len(stages) if platform == "cpu" else 0):
        sys.exit(f"{command[0]}: {passed} stages passed on {platform}")
    return elapsed


def compare(title: str, venv: Path, stages: list[str], platform: str, rounds: int) -> None:
    peer_times: list[float] = []
    our_times = []
    for _ in range(rounds):
        if platform == "cpu" or not peer_times:  # It takes minutes to fail.
            peer_times.append(seconds([venv / "bin/jaxcheck"], stages, platform))
        our_times.append(seconds([RUN, "jaxcheck", "--python", venv], stages, platform))
    peer, ours = statistics.median(peer_times), statistics.median(our_times)
    print(f"| {title} | {peer:.1f} s | {ours:.1f} s | {ours / peer:.2f} |", flush=True)


def main(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        venv = Path(folder, "venv")
        subprocess.run([RUN, "wheelproof", "install", "cpu-jax0.11.1", "--venv", venv], check=True)
        add(venv, "strix-halo-jax==0.1.1")
        subprocess.run([venv / "bin/python", "-c", STAND_INS, RUN.parent], check=True)
        print("| Work | Peer | jaxcheck | Ratio |\n| --- | --- | --- | --- |")
        compare("the seven small stages", venv, SMALL, "cpu", 15)
        compare("all nine", venv, NINE, "cpu", rounds)
        add(venv, *PLUGIN)
        compare("nine stages where the plugin cannot load", venv, NINE, "rocm", 15)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
