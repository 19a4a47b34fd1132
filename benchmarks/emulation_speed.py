"""Time programs in emulation beside XLA's CPU back end, on the same cores and without compiling.

usage: scripts/run python benchmarks/emulation_speed.py FOLDER [PROGRAM ...]

FOLDER gets a venv with the plugin of gfx1151-jax0.11.1, and the programs that timed_programs.py
compiles there. Compiling `ppo` for the GPU takes five minutes, so a second run reuses that.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE
from typing import Any

from uv import find_uv_bin

from wheelproof.emulator import environment, messages
from wheelproof.sets.pythons import find_python

TARGET = "gfx1151"
PACKAGES = [
    *(f"{name}==0.11.1" for name in ("jax", "jaxlib", "jax-rocm7-plugin", "jax-rocm7-pjrt")),
    *("mujoco==3.13.0", "mujoco-mjx==3.13.0", "playground==0.2.0"),
]
PROGRAMS = Path(__file__).with_name("timed_programs.py")
SITE_PACKAGES = "venv/lib/*/site-packages"
ROUNDS = 3


def prepare(folder: Path) -> dict[str, dict[str, str]]:
    """Put this checkout's emulator into the folder's venv. Returns each platform's variables."""
    venv, libraries = folder / "venv", folder / "libraries"
    uv = [find_uv_bin(), "--quiet", "--no-config"]
    if not venv.exists():
        subprocess.run([*uv, "venv", "--python", find_python("3.12"), venv], check=True)
    subprocess.run([*uv, "pip", "install", "--python", venv, *PACKAGES], check=True)
    site_packages = next(folder.glob(SITE_PACKAGES))
    for old in (site_packages / "wheelproof_emulator", messages.folder_in(site_packages)):
        shutil.rmtree(old, ignore_errors=True)
    device = environment.device_variables(TARGET, lambda doing: None)
    environment.install(site_packages, libraries, device, lambda doing: None)
    emulated = environment.with_emulator(os.environ | device, libraries)
    return {name: emulated | {"JAX_PLATFORMS": name} for name in ("cpu", "rocm")}


def one_round(timer: "subprocess.Popen[str]") -> Any:
    assert timer.stdin
    assert timer.stdout
    print(file=timer.stdin, flush=True)
    return json.loads(next(line for line in timer.stdout if line.startswith("{")))


def main(folder: Path, names: list[str]) -> None:
    variables = prepare(folder)

    def start(action: str, name: str, platform: str) -> "subprocess.Popen[str]":
        command: list[str | Path] = [folder / "venv/bin/python", PROGRAMS, action, name, folder]
        env = variables[platform]
        return subprocess.Popen(command, env=env, stdin=PIPE, stdout=PIPE, text=True)

    print("| Program | CPU back end | Emulated | Ratio | Own MB | Taken | Decoder | Host calls |")
    print("| --- | --- | --- | --- | --- | --- | --- | --- |")
    for name in names:
        if not (folder / f"{name}.rocm").exists():
            start("compile", name, "rocm").communicate()
        with start("time", name, "cpu") as cpu:
            one_round(cpu)  # After this the arguments are in the folder.
            with start("time", name, "rocm") as emulated:
                # They take turns, so that a busy spell of the machine's slows both.
                rounds = [(one_round(cpu), one_round(emulated)) for _ in range(ROUNDS)]
        base, ours = (statistics.median(it[side]["seconds"] for it in rounds) for side in (0, 1))
        memory = " | ".join(f"{rounds[-1][1][it]:.0f}" for it in ("own", "growth", "helpers"))
        said = messages.take_messages(messages.folder_in(next(folder.glob(SITE_PACKAGES))))
        on_host = ", ".join(messages.messages_in(said).host_calls) or "none"
        print(f"| `{name}` | {base:.3f} | {ours:.3f} | {ours / base:.1f} | {memory} | {on_host} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:] or ["products", "ppo"])
