"""Hunt in CPU releases of JAX, and check each finding by other means than the hunt's own.

usage: scripts/run python benchmarks/hunt.py [SECONDS] [--seed N] [--releases V ...] [--out DIR]

A finding is borne out if its reproducer exits 1 on its release, and its reference is shown to be
right: the reproducer exits 0 on another release, or with JAX's compiler switched off.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[1]
RELEASES = ["0.10.1", "0.10.2", "0.11.0", "0.11.2"]
WITNESSES = ["0.12.1", "0.9.2"]
"""The releases on which a reproducer may show that its reference is right."""


def wheelproof(root: Path, *words: str | Path) -> subprocess.CompletedProcess[str]:
    """Run a task in the workspace `root`. Any status but 0 or 1 ends the benchmark."""
    command = [CHECKOUT / "scripts/run", "wheelproof", *words]
    env = os.environ | {"WHEELPROOF_ROOT": str(root)}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        sys.exit(done.stdout + done.stderr)
    return done


def set_for(release: str, root: Path) -> str:
    """Write a session file with just this release, and return its name."""
    name, packages = f"cpu-jax{release}", [f"jax=={release}", f"jaxlib=={release}"]
    text = f'platform = "cpu"\npython = "3.12"\npackages = {json.dumps(packages)}\n'
    (root / "sessions").mkdir(exist_ok=True)
    (root / f"sessions/{name}.toml").write_text(text)
    return name


def status_on(release: str, reproducer: str, root: Path, **variables: str) -> int:
    """Return the exit status of a reproducer in a venv that has only this release."""
    venv = root / release
    if not venv.exists():
        wheelproof(root, "install", set_for(release, root), "--venv", venv).check_returncode()
    command = [str(venv / "bin/python"), "-I", reproducer]
    env = os.environ | {"JAX_PLATFORMS": "cpu", **variables}
    return subprocess.run(command, env=env, capture_output=True, check=False).returncode


def witness_for(release: str, reproducer: str, root: Path) -> str | None:
    """Say where a reproducer that fails on its release passes, if it does both."""
    if status_on(release, reproducer, root) != 1:
        return None
    for other in WITNESSES:
        if other != release and status_on(other, reproducer, root) == 0:
            return f"right on {other}"
    if status_on(release, reproducer, root, JAX_DISABLE_JIT="1") == 0:
        return "right op by op"
    return None


def row_for(release: str, args: argparse.Namespace, root: Path) -> tuple[str, bool]:
    """Hunt in one release. Return its row of the table, and whether all findings are borne out."""
    options = ["--seconds", str(args.seconds), "--seed", str(args.seed), "--json"]
    done = wheelproof(root, "hunt", set_for(release, root), *options, "--out", args.out or root)
    result = json.loads(done.stdout)
    findings: list[dict[str, Any]] = result["findings"]
    described, borne_out = [], 0
    for found in findings:
        witness = witness_for(release, found["reproducer"], root)
        borne_out += witness is not None
        what = f"{found['symptom']} in {', '.join(found['operations'])}"
        described.append(f"{what} ({witness or 'NOT BORNE OUT'})")
    times = [found["found_after_seconds"] for found in findings if found["confirmed"]]
    cells = [
        release,
        str(result["programs_per_second"]),
        f"{min(times):.0f} s" if times else "none",
        f"{borne_out} of {len(findings)}",
        "; ".join(described),
    ]
    return f"| {' | '.join(cells)} |", borne_out == len(findings)


def main() -> int:
    """Print the table. The status is 1 if a finding is not borne out."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float, nargs="?", default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--releases", nargs="+", default=RELEASES)
    parser.add_argument("--out", type=Path, help="keep the findings there")
    args = parser.parse_args()
    print("| JAX | Programs a second | First confirmed finding | Borne out | Findings |")
    print("| --- | --- | --- | --- | --- |")
    status = 0
    with tempfile.TemporaryDirectory() as folder:
        for release in args.releases:
            row, is_sound = row_for(release, args, Path(folder))
            print(row, flush=True)
            if not is_sound:
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
