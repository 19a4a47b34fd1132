"""What PyPI's real plugin compiles for RDNA 2 and for RDNA 4 computes the right values."""

import pytest

from support import stand_in
from support.machines import amd_gpu

pytestmark = [pytest.mark.wheels, stand_in.needs_the_emulator]

PROGRAM = """
import jax
import numpy as np

def program(x, y, places):
    sums = (x * y).sum(1, np.float32)
    narrow = x.T.clip(-3, 5) * np.float16(2), y[:, 0].astype(np.int8) // 3
    return sums, sums.at[places].add(1), *narrow

rng = np.random.default_rng(0)
x, y = rng.integers(-9, 9, (2, 70, 300)).astype(np.float16)
arguments = x, y, rng.integers(0, 70, 500)
device = jax.devices("rocm")[0]
on_gpu, on_cpu = (
    jax.jit(program)(*jax.device_put(arguments, it)) for it in (device, jax.devices("cpu")[0])
)
print(device.compute_capability, all(map(np.array_equal, on_gpu, on_cpu)))
"""


@pytest.mark.parametrize("target", ["gfx1030", "gfx1201"])
def test_a_program_matches_the_cpu_back_end(project, rocm_venv, target):
    amd_gpu(project.sysroot)
    project.env |= stand_in.variables(target) | {"JAX_PLATFORMS": "rocm,cpu"}
    done = project.call(rocm_venv / "bin/python", "-c", PROGRAM, status=0, timeout=900)
    assert done.stdout.split() == [target, "True"]
