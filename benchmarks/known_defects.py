"""Run the known defects on each CPU release of JAX, and print the table of docs/stages.md.

usage: scripts/run python benchmarks/known_defects.py [--write] [RELEASE ...]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import msgspec

from wheelproof.cli.generated import with_section
from wheelproof.evidence.defects import symptom_of
from wheelproof.records.model import StageResult
from wheelproof.stages import STAGES
from wheelproof.stages.registry import DEFECT_PREFIX, Stage

CHECKOUT = Path(__file__).resolve().parents[1]
RELEASES = ["0.9.1", "0.9.2", "0.10.0", "0.10.1", "0.10.2"]
RELEASES += ["0.11.0", "0.11.1", "0.11.2", "0.12.0", "0.12.1", "0.12.2"]
DEFECTS = [stage for stage in STAGES.values() if stage.role.is_defect]
PAGE = CHECKOUT / "docs/stages.md"
SESSION = """\
description = "JAX {release} on the CPU"
platform = "cpu"
python = "3.12"
packages = ["jax=={release}", "jaxlib=={release}"]
"""
MARKS = {"wrong values": "wrong", "a crash": "crash", "an error": "refused", "a hang": "hang"}


class Column(NamedTuple):
    """What one release gave."""

    marks: dict[str, str]
    """By the name of the stage. A pass has an empty mark."""
    seconds: float


def mark(result: StageResult) -> str:
    """Return the word for a defect's result. One that could not be judged ends the benchmark."""
    if result.status != "ok" and not symptom_of(result):
        sys.exit(f"{result.name} could not be judged: {result.status}, {result.error}")
    symptom = symptom_of(result) or ""
    return MARKS.get(symptom, symptom)


def run(name: str, root: Path, *arguments: str) -> list[StageResult]:
    """Run a set, with its record going below `root`, and return the results of its stages."""
    command = [str(CHECKOUT / "scripts/run"), "wheelproof", "run", name, "--json", *arguments]
    env = os.environ | {"WHEELPROOF_ROOT": str(root)}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):  # 1: a defect is present.
        sys.exit(done.stdout + done.stderr)
    return msgspec.convert(json.loads(done.stdout)["record"]["stages"], list[StageResult])


def measure(release: str, root: Path) -> Column:
    """Time the whole command on a release, after a run that fills uv's cache."""
    name = f"cpu-jax{release}"
    (root / "sessions" / f"{name}.toml").write_text(SESSION.format(release=release))
    run(name, root, "--stages", "devices")
    started = time.perf_counter()
    results = {result.name: result for result in run(name, root, "--suite", "defects")}
    seconds = time.perf_counter() - started
    return Column({defect.name: mark(results[defect.name]) for defect in DEFECTS}, seconds)


def describe(defect: Stage) -> str:
    """Return a defect's name, linked to its report if it has one, and its sentence."""
    name = f"`{defect.name.removeprefix(DEFECT_PREFIX)}`"
    if defect.upstream:
        name = f"[{name}]({defect.upstream})"
    return f"{name}: {defect.summary}"


def table(columns: dict[str, Column]) -> str:
    """Return a Markdown table with a row for each defect and a column for each release."""
    rows = [["Defect", *columns], ["---"] * (1 + len(columns))]
    for defect in DEFECTS:
        rows.append([describe(defect), *(column.marks[defect.name] for column in columns.values())])
    totals, times = [f"**Present, of {len(DEFECTS)}**"], ["Time of the whole command"]
    for column in columns.values():
        present = [name for name, word in column.marks.items() if word]
        totals.append(f"**{len(present)}**")
        times.append(f"{column.seconds:.0f} s")
    return "\n".join(f"| {' | '.join(row)} |" for row in [*rows, times, totals])


def main() -> None:
    """Print the table, and put it in the docs if asked."""
    parser = argparse.ArgumentParser(description="Run the known defects on CPU releases of JAX.")
    parser.add_argument("releases", nargs="*", default=RELEASES, metavar="RELEASE")
    parser.add_argument("--write", action="store_true", help="put the table in docs/stages.md")
    args = parser.parse_args()
    columns = {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sessions").mkdir()
        for release in args.releases:
            print(f"JAX {release}", file=sys.stderr, flush=True)
            columns[release] = measure(release, Path(folder))
    text = table(columns)
    print(text)
    if args.write:
        PAGE.write_text(with_section(PAGE, "defects", text))


if __name__ == "__main__":
    main()
