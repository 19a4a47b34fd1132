"""Time programs in emulation beside XLA's CPU back end, on the same cores and without compiling.

usage: scripts/run python benchmarks/emulation_speed.py FOLDER [PROGRAM ...]

FOLDER gets a venv with the plugin of gfx1151-jax0.11.1, and the programs that timed_programs.py
compiles there. Compiling `ppo` takes ten minutes, so a second run with that folder reuses them.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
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
ROUNDS = 3


def prepare(folder: Path) -> dict[str, dict[str, str]]:
    """Put this checkout's emulator into the folder's venv. Returns each platform's variables."""
    venv, libraries = folder / "venv", folder / "libraries"
    uv = [find_uv_bin(), "--quiet", "--no-config"]
    if not venv.exists():
        subprocess.run([*uv, "venv", "--python", find_python("3.12"), venv], check=True)
    subprocess.run([*uv, "pip", "install", "--python", venv, *PACKAGES], check=True)
    site_packages = next(venv.glob("lib/*/site-packages"))
    for old in (site_packages / "wheelproof_emulator", messages.folder_in(site_packages)):
        shutil.rmtree(old, ignore_errors=True)
    device = environment.device_variables(TARGET, lambda doing: None)
    environment.install(site_packages, libraries, device, lambda doing: None)
    emulated = environment.with_emulator(os.environ | device, libraries)
    return {name: emulated | {"JAX_PLATFORMS": name} for name in ("cpu", "rocm")}


def main(folder: Path, names: list[str]) -> None:
    variables = prepare(folder)

    def call(action: str, name: str, platform: str) -> Any:
        command: list[str | Path] = [folder / "venv/bin/python", PROGRAMS, action, name, folder]
        output = subprocess.check_output(command, env=variables[platform])
        return json.loads(output.splitlines()[-1])

    print("| Program | CPU back end | Emulated | Ratio | CPU, MB | Emulated, MB | Ratio |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name in names:
        for platform in variables:
            if not (folder / f"{name}.{platform}").exists():
                call("compile", name, platform)
        # They take turns, so that a busy spell of the machine's slows both.
        rounds = [[call("time", name, platform) for platform in variables] for _ in range(ROUNDS)]
        cells = [f"`{name}`"]
        for figure, digits in (("seconds", 2), ("megabytes", 0)):
            cpu, emulated = (statistics.median(it[side][figure] for it in rounds) for side in (0, 1))
            cells += [f"{cpu:.{digits}f}", f"{emulated:.{digits}f}", f"{emulated / cpu:.1f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:] or ["products", "ppo"])
