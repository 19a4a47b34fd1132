"""A hunt in emulation, on PyPI's real plugin."""

import re
import shlex
from pathlib import Path

import pytest

from support.stand_in import needs_the_emulator
from wheelproof.hunting.generator import generate

pytestmark = [pytest.mark.wheels, needs_the_emulator]

SEED = 672
"""Its first program slices a slice whose start is clamped, as `defect_nested_slices` does."""


def test_a_known_defect_is_found_with_evidence_and_commands_that_repeat_it(project):
    assert generate(SEED, 1).operations == ["dynamic_slice", "dynamic_slice"]
    project.copy_session("amd-jax0.11.1-system-rocm")
    project.copy_session("amd-jax0.12.0-system-rocm")
    project.copy_session("amd-jax0.12.1-rocm7.14.1")  # It is newer, but needs AMD's index.
    words = ["hunt", "gfx1151-jax0.11.1-system-rocm", "--emulate", "--seconds", "0.1"]
    found = project.json(*words, "--seed", SEED, status=1, timeout=900)["findings"][0]
    assert (found["symptom"], found["confirmed"]) == ("wrong-result", True)
    emulation = found["emulation"]
    assert (emulation["target"], emulation["plugin"]) == ("gfx1151", "jax-rocm7-plugin 0.11.1")
    assert "CPU back end" in emulation["evidence"]

    repeat, _, other, bisect = emulation["commands"].values()
    assert "run gfx1151-jax0.12.0-system-rocm --emulate" in other
    assert "--good 0.12.0 --bad 0.11.1" in bisect
    seed, _, *words = shlex.split(repeat)
    assert seed == f"WHEELPROOF_EMULATOR_SEED={SEED}"
    project.run(*words, status=1, timeout=900, WHEELPROOF_EMULATOR_SEED=str(SEED))
    assert re.search(r"got \[.+\] not \[", project.stage("script").error)
    assert list(project.root.glob("dump/*after_optimizations.txt"))
    assert "in emulation of gfx1151" in Path(found["reproducer"]).read_text()
