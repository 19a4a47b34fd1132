"""`ort_f16` allows for an inexact adder, and for nothing more."""

import subprocess

import pytest

from support.project import CHECKOUT

pytestmark = pytest.mark.wheels

STAGE = """
import sys
sys.path.insert(0, sys.argv[1])
import numpy as np
from wheelproof.stages import STAGES
from wheelproof.stages.check import Check

class Damaged(Check):
    def received(self, y):
        exact = y.copy()
        exec(sys.argv[2], {"np": np, "y": y})
        assert (y != exact).any()
        return y

STAGES["ort_f16"].function(Damaged("cpu"))
"""


@pytest.mark.parametrize(
    ("damage", "passes"),
    [
        # In f16, so small an error shows only where the sum is 0.
        ("y[:] = y.astype(float) - 6e-6", True),
        ("y.flat[np.abs(y).argmin()] += 0.01", False),
        ("y.flat[np.abs(y).argmax()] += 1", False),
    ],
    ids=["gfx11's adder", "one sum a little off", "one term wrong in the largest sum"],
)
def test_f16(real_venv, damage, passes):
    python = real_venv("cpu-onnxruntime") / "bin/python"
    command = [python, "-I", "-c", STAGE, CHECKOUT / "scripts", damage]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode == 0) is passes, done.stderr
    assert passes or "1 of 16384 elements are wrong" in done.stderr
