"""Run the tests that ship in a library's wheel on the CPU and in emulation, and compare the two.

usage: scripts/run python benchmarks/library_tests.py {mjx,optax} EVERY FOLDER [WHEELPROOF]

It takes one test in EVERY. The outcomes stay in FOLDER, so the same command continues after an
interruption. WHEELPROOF is an installed command to use in place of this clone's. This file is also
the pytest plugin that takes the sample.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[1]
PLACES = {"cpu": ["cpu-jax0.11.1"], "emulated": ["gfx1151-jax0.11.1-system-rocm", "--emulate"]}
LIBRARIES = {
    "mjx": ("mujoco.mjx", "pytest"),
    "optax": ("optax", "pytest,optax==0.2.9,flax,scikit-learn,chex,dm-tree"),
}


def outcomes_in(path: Path) -> dict[str, str]:
    lines = path.read_text().splitlines() if path.exists() else []
    return {test: outcome for test, outcome, _ in map(json.loads, lines)}


def note(test: str, outcome: str, detail: str = "") -> None:
    with Path(os.environ["OUTCOMES"]).open("a") as file:
        print(json.dumps([test, outcome, detail]), file=file)


def pytest_collection_modifyitems(items: list[Any]) -> None:
    sample = sorted(items, key=lambda item: item.nodeid)[:: int(os.environ["EVERY"])]
    print(f"\nThe sample has {len(sample)} of {len(items)} tests.")
    done = outcomes_in(Path(os.environ["OUTCOMES"]))
    items[:] = [item for item in sample if item.nodeid not in done]


def pytest_runtest_logstart(nodeid: str) -> None:
    note(nodeid, "stopped")  # This stands if the process ends here.


def pytest_runtest_logreport(report: Any) -> None:
    if outcomes_in(Path(os.environ["OUTCOMES"]))[report.nodeid] == "failed":
        return  # One of its subtests has.
    if report.when == "call" or not report.passed:
        note(report.nodeid, report.outcome, report.longreprtext[-3000:])


def run_tests(
    command: list[str], library: str, every: str, place: str, folder: Path
) -> dict[str, str]:
    module, requirements = LIBRARIES[library]
    path = folder / f"{library}-{place}.jsonl"
    pytest = f"python -m pytest -q --tb=short -p library_tests --pyargs {module}"
    pytest += " -p no:cacheprovider --continue-on-collection-errors"
    flags = ["--command", pytest, "--with", requirements, "--stall", "1800"]
    env = os.environ | {"OUTCOMES": str(path), "EVERY": every, "WHEELPROOF_ROOT": str(folder)}
    outcomes = outcomes_in(path)
    while True:  # A test that stops the process costs only itself.
        subprocess.run([*command, "run", *PLACES[place], *flags], cwd=folder, env=env, check=False)
        before, outcomes = outcomes, outcomes_in(path)
        if outcomes == before or list(outcomes.values())[-1] != "stopped":
            return outcomes


def main(library: str, every: str, name: str, installed: str = "") -> None:
    folder = Path(name).absolute()
    shutil.copytree(CHECKOUT / "sessions", folder / "sessions", dirs_exist_ok=True)
    shutil.copy(__file__, folder)
    command = shlex.split(installed) or [str(CHECKOUT / "scripts/run"), "wheelproof"]
    cpu, emulated = (run_tests(command, library, every, place, folder) for place in PLACES)
    print(f"On the CPU: {dict(Counter(cpu.values()))}")
    print(f"In emulation: {dict(Counter(emulated.values()))}")
    for test in sorted(cpu | emulated):
        if cpu.get(test) != emulated.get(test):
            print(f"{test}: {cpu.get(test)} on the CPU, {emulated.get(test)} in emulation")


if __name__ == "__main__":
    main(*sys.argv[1:])
