"""--compile-only through the real commands. Those marked `wheels` use PyPI's real compilers."""

import platform
import shutil

import pytest

from support.machines import amd_gpu
from support.wiring import RUN, tiny_set

pytestmark = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64") or not shutil.which("cc"),
    reason="the plugins are for Linux on x86-64, and ROCm's needs a C compiler for its stand-ins",
)
TRIGGER = ("--compile-only", "--stages", "cross_concat")


def verdicts(project):
    return {s.name: (s.status, s.cause) for s in project.records()[-1].record.stages}


@pytest.mark.wheels
def test_jax_0_9_miscompiles_the_trigger_and_not_the_scatter(project):
    project.copy_session("amd-jax0.9.2-system-rocm")
    stages = ["devices", "scatter_concat", "cross_concat"]
    nox = [RUN, "nox", "-s", "gfx1151-jax0.9.2-system-rocm", "--"]
    done = project.call(*nox, "--compile-only", "--stages", *stages, status=1, timeout=900)
    assert verdicts(project) == {
        "install": ("ok", None),
        "devices": ("skipped", "needs-execution"),
        "scatter_concat": ("ok", None),
        "cross_concat": ("fail", "miscompile"),
    }
    assert "input_concatenate_fusion" in done.stdout
    record = project.records()[0].record
    assert (record.kind, record.compiled_for, record.gpu) == ("compile-only", "gfx1151", None)
    answer = project.json("recommend", "--target", "gfx1151", status=0)
    assert "cross_concat may miscompile" in answer["why_try"][record.set.name]


@pytest.mark.wheels
def test_a_set_on_amds_wheels_compiles_without_them_and_without_touching_a_gpu(project, amd):
    project.copy_session("gfx1151-jax0.11.1", amd.url)
    amd_gpu(project.sysroot, 110000)
    project.run("run", "gfx1151-jax0.11.1", *TRIGGER, status=0, timeout=900)
    record = project.records()[0].record
    assert amd.requests == []
    assert not [p.name for p in record.packages if p.name.startswith(("rocm", "mujoco"))]
    assert "rocm-sdk-core" in record.set.pins
    assert record.stage("cross_concat").details == {"programs": 1, "kernels_scanned": 1}
    assert not (project.root / "gpu.lock").exists()
    assert project.json("recommend", "--target", "gfx1151", status=0)["best"] is None


@pytest.mark.wheels
def test_a_scan_that_sees_no_ir_is_an_error_and_no_result(project):
    project.copy_session("amd-jax0.9.2-system-rocm")
    elsewhere = f"TEST_TMPDIR={project.root}"  # XLA prefers this to TMPDIR.
    arguments = ["run", "gfx1151-jax0.9.2-system-rocm", *TRIGGER, "--env", elsewhere]
    assert "no optimised IR" in project.run(*arguments, status=3, timeout=900).stderr
    assert project.records() == []


@pytest.mark.wheels
def test_a_program_that_does_not_compile_fails_and_replay_compiles_again(project):
    project.copy_session("amd-jax0.11.2-system-rocm10")
    refuse = """
        import sys
        if sys.argv[0].endswith("boot.py"):
            import jax.numpy
            jax.numpy.cross = lambda a, b: a + jax.lax.linalg.schur(b[:3])[0][0]
    """
    hooks = f"PYTHONPATH={project.write('hooks/sitecustomize.py', refuse).parent}"
    name = "gfx1201-jax0.11.2-system-rocm10"
    project.run("run", name, *TRIGGER, status=0, timeout=900)
    project.run("replay", name, "--yes", status=0, timeout=900)
    assert [stored.record.kind for stored in project.records()] == ["compile-only"] * 2
    project.run("run", name, *TRIGGER, "--env", hooks, status=1, timeout=900)
    assert project.stage("cross_concat").cause == "op-unsupported"


@pytest.mark.wheels
def test_cuda_compiles_with_only_nvidias_compiler(project):
    project.copy_session("cuda13-jax0.11.2")
    project.run("run", "cuda13-jax0.11.2", *TRIGGER, status=0, timeout=1800)
    record = project.records()[0].record
    assert (record.compiled_for, record.stage("cross_concat").details) == ("sm_90", {"programs": 1})
    assert not [package for package in record.packages if "cublas" in package.name]


def test_amds_own_plugin_is_installed_without_the_rocm_that_it_asks_for(project, pypi, amd):
    amd.add_rocm("7.13.0")
    amd.add("jax-rocm7-pjrt", "1.0", requires=["rocm[libraries]"])
    index = f'[[index]]\nurl = "{amd.url}"\npackages = ["rocm[libraries]", "jax-rocm7-pjrt"]'
    tiny_set(project, pypi, "s", f'target = "gfx1151"\n{index}', "rocm")
    assert "holds no ROCm plugin" in project.run("run", "s", *TRIGGER, status=3).stderr
    assert amd.requests
    assert all("jax" in path for path in amd.requests)
    assert project.records() == []


def test_a_missing_c_compiler_is_seen_before_any_download(project, pypi):
    tiny_set(project, pypi, "s", 'target = "gfx1151"', "rocm")
    done = project.run("run", "s", *TRIGGER, status=3, PATH=str(project.root))
    assert "C compiler" in done.stderr
    assert pypi.requests == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "s", "--compile-only"], "cannot compile without its device"),
        (["run", "s", "--compile-only", "--no-gpu"], "not allowed with"),
        (["bisect", "s", "--compile-only", "--stage=ppo", "--good=1", "--bad=2"], "has to run"),
    ],
)
def test_bad_usage(project, pypi, arguments, message):
    tiny_set(project, pypi, "s")
    assert message in project.run(*arguments, status=2).stderr
