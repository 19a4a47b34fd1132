"""Whole commands with --emulate, on PyPI's real plugins."""

import re

import pytest

from support.machines import amd_gpu
from support.records import record
from support.stand_in import SET, needs_the_emulator
from support.wiring import RUN

pytestmark = [pytest.mark.wheels, needs_the_emulator]


def verdicts(project):
    return [(s.name, s.status, s.cause) for s in project.records()[-1].record.stages[1:]]


def test_a_session_computes_with_no_rocm_and_without_the_machines_gpu(project, amd):
    project.copy_session(SET, amd.url)
    amd_gpu(project.sysroot, 110000)
    stages = ["link", "matmul", "fft"]
    nox = [RUN, "nox", "-s", SET, "--", "--emulate", "--stages", *stages]
    done = project.call(*nox, status=1, timeout=900)
    assert "asked for, but not judged: link" in done.stderr
    assert verdicts(project) == [
        ("link", "skipped", "not-emulated"),
        ("matmul", "ok", None),
        ("fft", "skipped", "not-emulated"),
    ]
    assert "1 passed in emulation, 2 not emulated" in done.stdout
    made = project.records()[0].record
    assert (made.kind, made.compiled_for, made.gpu) == ("emulated", "gfx1151", None)
    (host_call,) = made.stage("matmul").details["host_calls"]
    assert "Matmul" in host_call
    assert host_call in done.stdout
    assert not [p.name for p in made.packages if p.name.startswith(("rocm", "mujoco"))]
    assert amd.requests == []


def test_jax_0_9_faults_and_endangers_no_gpu(project):
    name = "gfx1151-jax0.9.2-system-rocm"
    project.copy_session("amd-jax0.9.2-system-rocm")
    project.keep(record(name, {"cross_concat": "fault"}))  # On a GPU, this brings a warning.
    stages = ["--stages", "cross_concat", "cholesky"]
    done = project.run("run", name, "--emulate", *stages, status=1, timeout=900)
    assert verdicts(project) == [
        ("cross_concat", "fault", "emulated-fault"),
        ("cholesky", "skipped", "not-emulated"),
    ]
    assert "potrfBatched, which ran on the host" in project.stage("cholesky").error
    error = project.stage("cross_concat").error
    assert re.match(r"`global_load_\w+ .+` at \+\d+ in kernel input_concatenate_fusion ", error)
    assert "never written. It was compiled from <wheelproof>/stages/basics.py:" in error
    assert "cross_concat: fault in emulation" in done.stdout
    assert "Save your work" not in done.text
    assert not list(project.root.glob("gpu.lock*"))


def test_rdna_2_gets_a_tile_that_compiles_and_the_plugins_own_refusal_counts(project):
    project.copy_session("amd-jax0.11.1-system-rocm")
    stages = ["--stages", "matmul_bf16", "matmul_f16"]
    project.run("run", "gfx1030-jax0.11.1-system-rocm", "--emulate", *stages, status=1, timeout=900)
    assert verdicts(project) == [
        ("matmul_bf16", "fail", "product-unsupported"),
        ("matmul_f16", "ok", None),
    ]


def test_a_product_that_no_tile_could_compile_counts(project):
    project.copy_session("amd-jax0.12.0-system-rocm")
    stages = ["--stages", "matmul_f16"]
    project.run("run", "gfx1030-jax0.12.0-system-rocm", "--emulate", *stages, status=1, timeout=900)
    assert verdicts(project) == [("matmul_f16", "fail", "product-unsupported")]


def test_the_defect_of_0_12_that_a_hunt_found_is_absent_from_a_set_with_its_flag(project):
    project.copy_session("amd-jax0.12.0-system-rocm")
    project.copy_session("amd-jax0.12.0-rocm7.14.0")
    flags = ["--emulate", "--stages", "defect_sum_then_product"]
    plain = project.run("run", "gfx1151-jax0.12.0-system-rocm", *flags, status=1, timeout=900)
    assert "present, wrong values" in plain.text
    report = project.run("report", "gfx1151-jax0.12.0-system-rocm", "--stage", flags[-1]).stdout
    assert "{3,2,0,1} copy(%reduce)" in report.partition("## To reproduce")[0]
    cured = project.run("run", "gfx1151-jax0.12.0-rocm7.14.0", *flags, timeout=900)
    assert "absent in emulation" in cured.text


@pytest.mark.parametrize(
    ("place", "cause"), [("--emulate", "wrong-result"), ("--compile-only", "miscompile")]
)
def test_the_wrong_cross_product_shows_with_and_without_the_emulator(project, place, cause):
    project.copy_session("amd-jax0.11.1-system-rocm")
    stages = ["--stages", "defect_cross_of_sum"]
    project.run("run", "gfx1151-jax0.11.1-system-rocm", place, *stages, status=1, timeout=900)
    assert verdicts(project) == [("defect_cross_of_sum", "fail", cause)]


def test_a_plugin_without_kernels_for_the_target_is_not_said_to_compute_wrongly(project):
    project.copy_session("amd-jax0.11.0-system-rocm")
    name = "gfx1151-jax0.11.0-system-rocm"
    project.run("run", name, "--emulate", "--stages", "cholesky", status=1, timeout=900)
    assert verdicts(project) == [("cholesky", "fail", "no-kernels")]
    assert "gfx1151" in project.stage("cholesky").error

    project.run("run", name, "--emulate", "--stages", "link", "sort", status=1, timeout=900)
    assert verdicts(project) == [
        ("link", "fail", "no-kernels"),
        ("sort", "skipped", "prerequisite"),
    ]
