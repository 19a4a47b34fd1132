"""The emulator computes the right values, from what PyPI's real plugin compiles."""

from pathlib import Path

import pytest

from support import stand_in
from support.machines import amd_gpu

pytestmark = [pytest.mark.wheels, stand_in.needs_the_emulator]


@pytest.fixture
def python(project, rocm_venv):
    """Run a script of this folder on the emulated GPU."""
    amd_gpu(project.sysroot)
    project.env |= stand_in.variables() | {"JAX_PLATFORMS": "rocm,cpu"}

    def run(script, *arguments, **options):
        path = Path(__file__).with_name(script)
        return project.call(rocm_venv / "bin/python", path, *arguments, timeout=900, **options)

    return run


def test_exact_operations_match_numpy(python):
    assert "159 of 159 operations are exact" in python("exact_operations.py", status=0).stdout


def test_what_goes_to_amds_libraries_matches_the_cpu_back_end(python):
    assert python("library_cases.py", status=0).stdout.endswith(" cases agree\n")
