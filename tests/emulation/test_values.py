"""The emulator computes the right values, from what PyPI's real plugin compiles."""

import os
from pathlib import Path

import pytest

from support import stand_in
from support.machines import amd_gpu

pytestmark = [pytest.mark.wheels, stand_in.needs_the_emulator]

CASES = int(os.environ.get("PRIMITIVE_CASES", 60))
"""Set this variable to run a larger sample by hand."""


@pytest.fixture
def python(project, rocm_venv):
    """Run a script of this folder on the emulated GPU."""
    amd_gpu(project.sysroot)
    project.env |= stand_in.variables() | {"JAX_PLATFORMS": "rocm,cpu"}

    def run(script, *arguments, **options):
        path = Path(__file__).with_name(script)
        return project.call(
            rocm_venv / "bin/python", path, *arguments, timeout=900 + CASES, **options
        )

    return run


def test_exact_operations_match_numpy(python):
    assert "159 of 159 operations are exact" in python("exact_operations.py", status=0).stdout


def test_jaxs_own_cases_match_the_cpu_back_end(python):
    assert python("primitive_cases.py", CASES, status=0).stdout.endswith(" cases agree\n")


def test_what_goes_to_amds_libraries_matches_the_cpu_back_end(python):
    assert python("library_cases.py", status=0).stdout.endswith(" cases agree\n")


def test_those_cases_notice_kernels_that_compute_nothing(python):
    assert "DIFFERS" in python("primitive_cases.py", 3, status=1, STANDIN_IDLE_KERNEL="").stdout
