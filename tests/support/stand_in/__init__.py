"""A made-up machine's GPU: the emulator, in the place of ROCm's libraries and made to misbehave.

misbehaviour.c lists its switches.
"""

import platform
import re
import shutil
import tempfile
import tomllib
from pathlib import Path

import pytest

from wheelproof.compiling import stand_ins
from wheelproof.emulator import build, environment

_HERE = Path(__file__).parent

SET = "gfx1151-jax0.11.1"
ROCM_VERSION = "7.13.0"
ROCM_FOLDER = "_rocm_sdk_core/lib"
# Matrix products then go to a BLAS library. Compiling one with Triton takes many seconds.
NO_TRITON = "--xla_gpu_enable_triton_gemm=false"

# Files for site-packages, with which every interpreter of the venv imports driver.py at its start.
DRIVER_FILES = {
    "stand_in_driver.py": (_HERE / "driver.py").read_bytes(),
    "stand_in_driver.pth": b"import stand_in_driver\n",
}

needs_the_emulator = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64")
    or not all(map(shutil.which, stand_ins.TOOLS)),
    reason="the ROCm plugin is for Linux on x86-64, and the emulator needs a C compiler",
)


def copy_session(project, index):
    """Copy the file of SET, with `index` in place of AMD's and without MuJoCo.

    JAX's own test cases import absl, so that is added.
    """
    path = project.copy_session(SET, index.url)
    text = re.sub(r'(?m)^ +"(mujoco|playground).*\n', "", path.read_text())
    path.write_text(text.replace("packages = [", 'packages = ["absl-py",', 1))
    assert "amd.com" not in text
    assert [entry["url"] for entry in tomllib.loads(text)["index"]] == [index.url]


def site_packages(venv):
    return next(venv.glob("lib/python*/site-packages"))


def build_libraries(required, folder):
    with tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch, "libmisbehaviour.so")
        options = ["-shared", "-fPIC", f"-Wl,-soname,{library.name}", "-o", library]
        stand_ins.run_tool("cc", *options, _HERE / "misbehaviour.c", "-ldl")
        environment.build_stand_ins(required, folder, [library, build.library()])


def variables(target="gfx1151"):
    """Return the variables with which a venv's libraries are a GPU of this target."""
    env = environment.with_emulator(environment.device_variables(target, print), Path())
    del env["LD_LIBRARY_PATH"]  # The plugin is to find them by itself, as it finds ROCm's.
    return env | {"XLA_FLAGS": f"{env['XLA_FLAGS']} {NO_TRITON}"}
