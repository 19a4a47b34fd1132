"""The user's own program with --emulate, on PyPI's real plugins."""

import re
import shlex

import pytest

from support.project import CHECKOUT
from support.stand_in import SET, needs_the_emulator
from support.wiring import local_project

pytestmark = [pytest.mark.wheels, needs_the_emulator]

TESTS = r"""
import subprocess, sys

CHILD = '''
import os, jax, mine, numpy
os.environ["XLA_FLAGS"] = "--xla_gpu_enable_triton_gemm=false"
print(jax.devices(), jax.jit(lambda x: mine.square(x).sum())(numpy.ones((64, 64), "f")))
stats = jax.devices()[0].memory_stats()
assert stats["bytes_limit"] > stats["peak_bytes_in_use"] >= 2 * 64 * 64 * 4, stats
'''

def test_a_child_with_none_of_our_variables():
    child = subprocess.run([sys.executable, "-c", CHILD], env={}, capture_output=True, text=True)
    assert (child.returncode, child.stdout) == (0, "[RocmDevice(id=0)] 262144.0\n"), child.stderr
    assert "wheelproof" not in child.stderr

def test_the_attempts_seed_outlasts_the_loading_of_the_plugin():
    import jax, os
    jax.devices()
    assert os.environ["WHEELPROOF_EMULATOR_SEED"] == "12"
"""
FAULTS_IN_A_WORKER = """\
import multiprocessing, os

def twist(a, b, c):
    import jax.numpy as jnp
    return jnp.concatenate([c, jnp.cross(a, b)], 1)

def work():
    import jax, numpy
    os.setsid(), os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    jax.jit(twist)(*numpy.ones((3, 16, 3), "f"))

multiprocessing.get_context("fork").Pool(1).apply(work)  # It waits for ever for a dead worker.
"""


def test_the_workflow_in_the_manual_runs_a_projects_tests(project, amd):
    project.copy_session(SET, amd.url)
    local_project(project, "mine", folder=".")
    project.write("mine.py", "square = lambda x: x @ x")
    project.write("tests/test_mine.py", TESTS)
    manual = (CHECKOUT / "docs/emulation.md").read_text()
    line = re.search(r"- run: >\s+wheelproof ([^`]+)", manual)[1]
    done = project.run(*shlex.split(line), status=0, timeout=900, WHEELPROOF_EMULATOR_SEED="12")
    assert "1 passed in emulation" in done.stdout
    assert "ran on the host, so AMD's own are untested: hipblasLtMatmul" in done.stdout
    assert {"mine", "pytest"} <= project.records()[0].record.versions.keys()
    assert amd.requests == []


def test_a_fault_in_a_silenced_worker_ends_the_program_and_names_its_line(project):
    project.copy_session("amd-jax0.9.2-system-rocm")
    project.write("modèle.py", FAULTS_IN_A_WORKER)
    flags = ["--emulate", "--script", "modèle.py"]
    project.run("run", "gfx1151-jax0.9.2-system-rocm", *flags, status=1, timeout=600)
    stage = project.stage("script")
    assert (stage.status, stage.cause) == ("fault", "emulated-fault")
    assert "digest" in stage.details
    assert " in kernel input_concatenate_fusion " in stage.error
    assert stage.error.endswith("compiled from modèle.py:5. The program was at modèle.py:10")


def test_top_k_in_a_command_buffer_is_refused_as_the_real_hip_refuses_it(project):
    project.copy_session("amd-jax0.11.1-system-rocm")
    command = shlex.join(["python", str(CHECKOUT / "benchmarks/replays.py"), "top_k"])
    flags = ["--emulate", "--command", command]
    done = project.run("run", "gfx1102-jax0.11.1-system-rocm", *flags, status=3, timeout=600)
    assert "The two halves run." in done.text
    assert "Failed to set shared memory size: hipError_t(98)" in done.text
