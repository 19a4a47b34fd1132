"""Time the stages' programs in emulation, without compiling, on one core and on two.

usage: scripts/run python benchmarks/emulated_stages.py [STAGE ...]

It builds a venv with the plugin of gfx1151-jax0.11.1, in which this file runs again as the timer.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[1]
TARGET = "gfx1151"
PACKAGES = [
    *(f"{name}==0.11.1" for name in ("jax", "jaxlib", "jax-rocm7-plugin", "jax-rocm7-pjrt")),
    *("mujoco==3.13.0", "mujoco-mjx==3.13.0", "playground==0.2.0"),
]
STAGES = [
    *("matmul", "scatter_add", "cross_concat", "matmul_tall", "matmul_bf16", "lu", "reductions"),
    *("loops", "sort", "elementwise", "attention", "mjx_step", "mjx_rollout", "transformer"),
]
ROUNDS = 7


def time_stage(name: str) -> None:
    """For each line of input, go through a stage and print the seconds spent in its programs.

    Later passes use the programs of the first, whose kernels are then loaded and decoded. Every
    pass checks its results, or the time would mean nothing.
    """
    sys.path.insert(0, str(CHECKOUT / "scripts"))
    from wheelproof import stages
    from wheelproof.stages.check import Check

    programs: list[Any] = []

    class TimedCheck(Check):
        seconds, compiled = 0.0, 0

        def compile(self, function: Any, *args: Any, **options: Any) -> Any:
            if self.compiled == len(programs):
                programs.append(super().compile(function, *args, **options))
            self.compiled += 1
            return programs[self.compiled - 1]

        def call(self, compiled: Any, *args: Any) -> Any:
            started = time.perf_counter()
            results = super().call(compiled, *args)
            self.seconds += time.perf_counter() - started
            return results

    for _ in sys.stdin:
        check = TimedCheck("rocm", TARGET, phase=lambda phase: None)
        stages.STAGES[name].function(check)
        print("seconds:", check.seconds, flush=True)


def emulated_venv(folder: Path) -> tuple[Path, dict[str, str]]:
    """Return a Python with the plugin on the emulator, and its variables."""
    from uv import find_uv_bin

    from wheelproof.emulator import environment
    from wheelproof.sets.pythons import find_python

    venv, libraries = folder / "venv", folder / "libraries"
    uv = [find_uv_bin(), "--quiet", "--no-config"]
    subprocess.run([*uv, "venv", "--python", find_python("3.12"), venv], check=True)
    subprocess.run([*uv, "pip", "install", "--python", venv, *PACKAGES], check=True)
    device = environment.device_variables(TARGET, lambda doing: None)
    site_packages = next(venv.glob("lib/*/site-packages"))
    environment.install(site_packages, libraries, device, lambda doing: None)
    env = os.environ | device
    env |= {"JAX_PLATFORMS": "rocm,cpu", "JAX_COMPILATION_CACHE_DIR": str(folder / "compiled")}
    return venv / "bin/python", environment.with_emulator(env, libraries)


def one_pass(timer: "subprocess.Popen[str]") -> float:
    assert timer.stdin
    assert timer.stdout
    print(file=timer.stdin, flush=True)
    output = ""
    for line in timer.stdout:
        if line.startswith("seconds:"):
            return float(line.split()[1])
        output += line
    sys.exit(output)


def main(names: list[str]) -> None:
    first, second, *_ = sorted(os.sched_getaffinity(0))
    print("| Stage | One core | Two cores | Gain | First pass, two cores |")
    print("| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        python, env = emulated_venv(Path(folder))

        def start(name: str, cores: str) -> "subprocess.Popen[str]":
            command: list[str | Path] = ["taskset", "-c", cores, python, __file__, "--time", name]
            return subprocess.Popen(
                command, env=env, stdin=PIPE, stdout=PIPE, stderr=STDOUT, text=True
            )

        for name in names:
            with start(name, f"{first},{second}") as on_two, start(name, str(first)) as on_one:
                # They take turns, so that a busy spell of the machine's slows both.
                passes = [(one_pass(on_two), one_pass(on_one)) for _ in range(1 + ROUNDS)]
            two, one = map(statistics.median, zip(*passes[1:], strict=True))
            figures = f"{one:.3f} s | {two:.3f} s | {one / two:.2f} | {passes[0][0]:.2f} s"
            print(f"| `{name}` | {figures} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--time"]:
        time_stage(sys.argv[2])
    else:
        main(sys.argv[1:] or STAGES)
