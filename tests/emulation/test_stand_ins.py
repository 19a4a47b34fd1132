"""A function of ROCm's that the emulator lacks never reports success, unless it is harmless."""

import os
import subprocess
import sys

import pytest

from support.stand_in import needs_the_emulator
from wheelproof.compiling.stand_ins import HIP, Library
from wheelproof.emulator import build, environment
from wheelproof.emulator.messages import messages_in

pytestmark = needs_the_emulator

FUNCTIONS = {
    HIP: ["hipMadeUp", "__hipRegisterVar", "__hipRegisterVarMadeUp", "hipSetDevice"],
    "libMIOpen": ["miopenRNNForward", "miopenSetConvolutionAttribute"],
    "libhipsolver": ["hipsolverDnXpotrf"],
    "libhipsparse": ["hipsparseSpMV"],
    "libhipblaslt": ["hipblasLtMadeUp"],
}
CALL = "import ctypes, sys; print('returned', ctypes.CDLL(sys.argv[1])[sys.argv[2]](7))"


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    required = {name: Library(name, None, dict.fromkeys(FUNCTIONS[name])) for name in FUNCTIONS}
    environment.build_stand_ins(required, folder, [build.library()])
    env = os.environ | environment.device_variables("gfx1151", print)

    def run(library, function):
        command = [sys.executable, "-c", CALL, folder / f"{library}.so", function]
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)

    return run


@pytest.mark.parametrize(
    ("library", "function"),
    [
        (HIP, "hipMadeUp"),
        (HIP, "__hipRegisterVarMadeUp"),
        ("libhipsparse", "hipsparseSpMV"),
        ("libhipsolver", "hipsolverDnXpotrf"),
        ("libhipblaslt", "hipblasLtMadeUp"),
    ],
)
def test_a_function_that_is_not_written_stops_the_process(call, library, function):
    done = call(library, function)
    assert done.returncode > 0
    assert done.stdout == ""
    assert messages_in(done.stderr).not_emulated == f"the call {function}"


def test_a_harmless_function_reports_success(call):
    assert call(HIP, "__hipRegisterVar").stdout == "returned 0\n"
    assert call("libMIOpen", "miopenSetConvolutionAttribute").stdout == "returned 0\n"


def test_a_function_that_is_written_is_the_emulators(call):
    invalid_device = 101
    assert call(HIP, "hipSetDevice").stdout == f"returned {invalid_device}\n"
