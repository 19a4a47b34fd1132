"""Runs on real wheels from PyPI."""

import json
import shutil
import subprocess

import pytest

from support.machines import BOOT_ID, amd_gpu, put
from support.project import CHECKOUT, QUICK_TO_COMPILE, bytecode_on_demand, wait_until

pytestmark = pytest.mark.wheels

ROCM_LIBRARIES = [
    *("libMIOpen.so.1", "libamdhip64.so.7", "libhipblas.so.3", "libhipblaslt.so.1"),
    *("libhipfft.so.0", "libhipsolver.so.1", "libhipsparse.so.4", "librccl.so.1"),
    *("librocblas.so.5", "librocm_smi64.so.1", "librocprofiler-sdk.so.1", "librocsolver.so.0"),
]
PLUGIN = ["jax==0.11.1", "jaxlib==0.11.1", "jax-rocm7-plugin==0.11.1", "jax-rocm7-pjrt==0.11.1"]
# Filling memory is what takes the time, so the large size gets little beyond what JAX holds.
LITTLE_MEMORY = """
import jax, resource
if json.loads(line)["params"]["environments"] > 8:
    jax.jit(abs)(1.0)
    limit = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize() + (1 << 30)
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
"""
linux_only = pytest.mark.skipif(not shutil.which("ldd"), reason="the GPU wheels are for Linux")


def write_hooks(project, **actions):
    """With hooks/ on PYTHONPATH, this code runs in each named stage, whose turn is in `line`."""
    project.write(
        "hooks/sitecustomize.py",
        f"""
        import json, os, sys, time
        if sys.argv[0].endswith("boot.py"):
            action, stdin = {actions!r}.get(json.loads(sys.argv[1])["stage"], ""), sys.stdin
            class Hooked:
                def readline(self):
                    line = stdin.readline()
                    exec(action)
                    return line
            sys.stdin = Hooked()
        """,
    )


def sabotaged(project, venv, *stages, **actions):
    """The arguments of `check`, with code that runs in the named stages."""
    write_hooks(project, **actions)
    project.env |= {"PYTHONPATH": "hooks", "JAX_PLATFORMS": "cpu", "VIRTUAL_ENV": str(venv)}
    return ["check", "--stages", *stages]


def test_bare_nox_runs_the_cpu_set_through_uv_and_jax(project):
    for name in ("cpu-jax0.9.2", "cpu-jax0.11.1", "cpu-jax0.12.1"):
        project.copy_session(name)
    command = [
        CHECKOUT / "scripts/run",
        "nox",
        "--",
        "--stages",
        "devices",
        "matmul",
        "scatter_oob",
    ]
    done = project.call(*command, status=0, timeout=900, XLA_FLAGS="--xla_not_a_flag")
    record = project.records()[0].record
    assert "No GPU was found" in done.stdout
    assert "Ignoring XLA_FLAGS" in done.stdout
    assert "Training is untested" in done.stdout
    assert record.set.name == "cpu-jax0.11.1"
    assert project.statuses() == dict.fromkeys(
        ["install", "devices", "matmul", "scatter_oob"], "ok"
    )
    assert [(p.version, p.index) for p in record.packages if p.name == "jaxlib"] == [
        ("0.11.1", "pypi")
    ]
    assert record.python.startswith("3.12")


def test_later_stages_go_on_once_the_gpu_answers(project, jax_venv):
    flaky = f"m = {str(project.root / 'tried')!r}; os.path.exists(m) or (open(m, 'w'), os._exit(1))"
    fault = "print('Queue error - 1'); time.sleep(600)"
    project.run(
        *sabotaged(project, jax_venv, "matmul", "loops", matmul=fault, probe=flaky), status=1
    )
    assert project.statuses() == {"matmul": "fault", "loops": "ok"}
    assert (project.root / "tried").exists()


def test_later_stages_are_not_blamed_if_it_never_does_and_can_be_resumed(project, jax_venv):
    command = sabotaged(
        project, jax_venv, "matmul", "loops", matmul="print('Queue error - 1')", probe="1/0"
    )
    project.run(*command, "--pause", "0", status=1)
    assert project.stage("loops").cause == "gpu-unresponsive"
    project.run(*sabotaged(project, jax_venv, "loops"), "--resume", status=1)
    assert project.statuses() == {"matmul": "fault", "loops": "ok"}


def test_after_a_freeze_the_record_names_the_stage_and_resume_runs_the_rest(project, jax_venv):
    put(project.sysroot, BOOT_ID, "before")
    marker = project.root / "frozen"
    hang = f"open({str(marker)!r}, 'w'); time.sleep(600)"
    command = sabotaged(project, jax_venv, "devices", "matmul", "scatter_set", matmul=hang)
    checker = project.start(*project.command(*command))
    wait_until(marker.exists)
    checker.kill()
    checker.wait(60)
    put(project.sysroot, BOOT_ID, "after")
    assert project.statuses() == {"devices": "ok", "matmul": "incomplete", "scatter_set": "skipped"}
    project.run(*command, "--resume", status=1)
    assert project.statuses() == {"devices": "ok", "matmul": "incomplete", "scatter_set": "ok"}
    assert len(project.records()) == 1
    assert "nothing to resume" in project.run(*command, "--resume", status=2).stderr


def test_a_wrong_value_fails_and_its_report_has_a_working_reproducer(project, jax_venv):
    bug = "import jax.numpy as jnp; jnp.sin = jnp.cos"
    project.run(*sabotaged(project, jax_venv, "matmul", matmul=bug), status=1)
    assert project.stage("matmul").cause == "wrong-result"
    project.run("report", project.records()[0].path, "--out", "bug", status=0)
    assert "elements are wrong" in (project.root / "bug/report.md").read_text()
    python = jax_venv / "bin/python"
    assert project.call(python, "-I", "bug/repro.py", status=0).stdout.endswith("ok\n")
    again = [python, "-c", f"{bug}; exec(open('bug/repro.py').read())"]
    assert (
        b"elements are wrong" in subprocess.run(again, cwd=project.root, capture_output=True).stderr
    )


def test_a_fallback_to_the_cpu_is_never_a_pass(project, jax_venv):
    amd_gpu(project.sysroot)
    project.write("hooks/jax_plugins/xla_rocm7/__init__.py", "def initialize(): pass")
    fall_back = "import jax; jax.config.update('jax_platforms', 'cpu')"
    command = sabotaged(project, jax_venv, "devices", "matmul", devices=fall_back)
    project.run(*command, "--platform", "rocm", status=1)
    assert project.stage("devices").cause == "cpu-fallback"
    assert project.stage("matmul").error == "needs devices"


@pytest.mark.parametrize(
    ("used", "reason", "status"),
    [(0, "", 1), (90 << 30, "CUDA_ERROR_OUT_OF_MEMORY", 3), (0, "/dev/kfd: Permission denied", 1)],
)
def test_a_device_that_does_not_open_is_a_result_unless_the_machine_is_why(
    project, jax_venv, used, reason, status
):
    amd_gpu(project.sysroot, used=used)
    error = "no supported devices found for platform ROCM"
    refuse = f"def refuse(): print({reason!r}); raise RuntimeError({error!r})\n"
    refuse += "import jax; jax.devices = refuse"
    project.run(
        *sabotaged(project, jax_venv, "devices", devices=refuse),
        "--platform",
        "rocm",
        status=status,
    )
    assert len(project.records()) == (status == 1)


def test_an_unsupported_feature_is_not_a_wrong_result(project, jax_venv):
    unsupported = "raise RuntimeError(\"failed to legalize operation 'mhlo.cholesky'\")"
    project.run(*sabotaged(project, jax_venv, "cholesky", cholesky=unsupported), status=1)
    assert project.stage("cholesky").cause == "op-unsupported"


def test_sharding_uses_every_device(project, jax_venv):
    command = sabotaged(project, jax_venv, "shard_map")
    project.run(*command, XLA_FLAGS="--xla_force_host_platform_device_count=4", status=0)
    assert project.stage("shard_map").details == {"devices": 4}


def test_a_cpu_only_venv_passes_unless_the_machine_has_a_gpu(project, jax_venv):
    command = ["check", "--python", jax_venv, "--stages", "link", "devices"]
    assert "only the CPU is tested" in project.run(*command, status=0).stdout
    amd_gpu(project.sysroot)
    assert "bug report" not in project.run(*command, status=1).stdout
    assert project.stage("link").cause == "plugin-missing"
    assert " on cpu" in project.run("hunt", "--python", jax_venv, "--seconds", "1").stdout


def test_plain_onnx_runtime_fails_when_asked_for_migraphx(project, real_venv):
    amd_gpu(project.sysroot)
    command = ["check", "--python", real_venv("cpu-onnxruntime"), "--platform"]
    project.run(*command, "rocm", status=1)
    assert (project.stage("ort_provider").status, project.stage("ort_matmul").status) == (
        "fail",
        "skipped",
    )
    project.run(*command, "cpu", status=0)
    done = project.run(*command, "cpu", "--stages", "matmul", status=2)
    assert "matmul: jax is not installed" in done.stderr


def test_link_is_skipped_where_the_platform_has_no_rules_for_the_framework(project, real_venv):
    command = ["check", "--python", real_venv("cpu-onnxruntime"), "--platform", "cuda"]
    done = project.run(*command, "--stages", "link", status=2)
    assert "link: wheelproof has no rules" in done.stderr


def test_a_gpu_fault_under_the_brax_shim_is_shown_everywhere(project, jax_venv):
    fault = "print('Memory access fault by GPU node-1'); time.sleep(600)"
    train = "import brax.training.agents.ppo.train as t, jax\n"
    train += f"def train(*a, jax=jax, **k):\n jax.device_put_replicated\n {fault}\n"
    train += "t.train = train"
    done = project.run(*sabotaged(project, jax_venv, "ppo", ppo=train), status=1)
    assert "ppo: fault with the Brax shim (page-fault)" in done.stdout
    assert "applies the Brax shim" not in done.stdout
    lines = (project.root / "results/results.jsonl").read_text().splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["fail", "fault"]
    project.run("matrix", status=0)
    assert "fault with the Brax shim" in (project.root / "MATRIX.md").read_text()
    answer = project.json("recommend", "--target", "cpu", "--need", "ppo", status=0)
    assert "fault with the Brax shim" in answer["avoid"][0]["reasons"][0]


def test_a_provider_that_is_listed_and_does_not_load_fails(project, real_venv):
    amd_gpu(project.sysroot)
    claim = (
        "import onnxruntime as o; o.get_available_providers = lambda: ['MIGraphXExecutionProvider']"
    )
    command = sabotaged(project, real_venv("cpu-onnxruntime"), "ort_matmul", ort_matmul=claim)
    project.run(*command, "--platform", "rocm", status=1)
    assert project.stage("ort_matmul").status == "fail"


@linux_only
def test_the_rocm_plugin_without_rocm_names_all_twelve_libraries(project):
    project.write(
        "sessions/bare.toml", f'platform="rocm"\ntarget="gfx1151"\npython="3.12"\npackages={PLUGIN}'
    )
    done = project.run("run", "bare", "--no-gpu", status=1, timeout=900)
    assert project.stage("link").error == f"not found: {', '.join(ROCM_LIBRARIES)}"
    assert project.records()[0].record.kind == "link-only"
    assert "install gfx1151-jax0.11.1" in done.stdout


@linux_only
def test_cuda_links_until_cublas_is_removed(project):
    project.write(
        "sessions/c.toml", 'platform="cuda"\npython="3.12"\npackages=["jax[cuda13]==0.11.2"]'
    )
    with bytecode_on_demand():
        project.run("install", "c", "--venv", "cuda", status=0, timeout=1800)
    project.run("check", "--python", "cuda", "--stages", "link", status=0)
    if not shutil.which("nvidia-smi"):
        assert "no NVIDIA GPU" in project.run("check", "--python", "cuda", status=3).stderr
    next(project.root.glob("cuda/**/libcublas.so.13")).unlink()
    project.run("check", "--python", "cuda", status=1)
    assert "libcublas.so.13" in project.stage("link").error
    shutil.rmtree(project.root / "cuda")


@linux_only
def test_a_benchmark_survives_running_out_of_memory_at_one_size(project):
    project.copy_session("cpu-jax0.11.1")
    write_hooks(project, bench_step=LITTLE_MEMORY)
    arguments = ["--env", "PendulumSwingup", "--envs", "8000000", "8", "--steps", "7"]
    arguments += ["--set-env", f"PYTHONPATH={project.root / 'hooks'}"]
    arguments += ["--set-env", f"XLA_FLAGS={QUICK_TO_COMPILE['XLA_FLAGS']}"]
    project.run("bench", "cpu-jax0.11.1", *arguments, status=1, timeout=900)
    record = project.records()[0].record
    huge, small = record.throughput
    assert record.kind == "bench"
    assert (huge.median, "memory" in huge.cause) == (None, True)
    assert 0 < small.low <= small.median <= small.high
    assert small.compile_seconds > 0
