"""What surrounds an error must not make a wrong cause look certain."""

import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from wheelproof.cli.commands.explain import _print_no_cause
from wheelproof.cli.terminal import Terminal
from wheelproof.diagnosis import Finding, catalogue, explain_log, may_be_noise, root_cause
from wheelproof.pages import site_causes
from wheelproof.pages.reference import troubleshooting

GRAPH = "SIGSEGV\n#14 stream_executor::gpu::RocmCommandBuffer::LaunchGraph()"
HEAP = "free(): invalid next size (normal)"
SYSDEPS = "ImportError: librocm_sysdeps_numa.so.1: cannot open shared object file"
IMAGE = "device kernel image is invalid"
CONTROLS = [
    "CUDA control (clean throughout): `jax-cuda12-pjrt` 0.10.2",
    "jax-rocm7-plugin 0.9.1.post4 works",
    "Fixed: ROCm 7.2.4",
]
STRAY = [
    "FileNotFoundError: [Errno 2] No such file or directory: 'nvidia-smi'",
    "pynvml.NVMLError_LibraryNotFound: NVML Shared Library Not Found",
    "RuntimeError: Found no NVIDIA driver on your system",
    "AssertionError: Torch not compiled with CUDA enabled",
    "Ignoring visible gpu device (device: 1) with AMDGPU version : gfx1036.",
    "W0000 cuda_dnn.cc:5] CUDNN_STATUS_NOT_SUPPORTED",
    "amdgpu: KFD node 1 ih_fifo overflow",
    "Warp CUDA error: no driver\nAttributeError: 'Config' object has no attribute 'seed'",
]
LIMITS = {
    "LLVM ERROR: pthread_create failed: Resource temporarily unavailable": "thread-limit",
    "env.cc:93] Check failed: ret == 0 Thread creation via pthread_create() failed": "thread-limit",
    "LLVM ERROR: Unable to allocate section memory!": "host-out-of-memory",
    "LLVM ERROR: out of memory": "host-out-of-memory",
    "ptxas exited with non-zero error code 9, output: ": "host-out-of-memory",
    "ptxas exited with non-zero error code 65280, output: Could not open output file": "disk-full",
    "ld.lld: error: failed to write output: No space left on device": "disk-full",
}
ON_NVIDIA = [
    f"RuntimeError: CUDA error: {IMAGE}",
    f"GeForce RTX 5090\nFailed to launch: {IMAGE}",
    "CudaDevice(id=0)\nSIGSEGV\nCudaCommandBuffer::LaunchGraph\nCommandBufferThunk::Execute",
    "RuntimeError: CUDA error: shared object initialization failed",
    "RuntimeError: CUDA error: the operation cannot be performed in the present state",
]


def explain(text: str) -> Finding:
    return explain_log([text.encode()])[0]


@pytest.mark.parametrize("error", [GRAPH, HEAP])
@pytest.mark.parametrize("control", CONTROLS)
def test_a_control_that_works_does_not_hide_the_cure(control, error):
    found = explain(f"RX 7900 XTX, ROCm 7.2.0, 0.10.2\n{error}\n{control}")
    assert found.candidates[0].fix.startswith("Upgrade ROCm to 7.2.4")


def test_clues_that_disagree_decide_nothing():
    found = explain("GeForce RTX 4090, Radeon Graphics\nlibcudnn.so.9 => not found")
    assert len(found.candidates) == 3


def test_the_rocm_that_is_advised_fits_the_plugin():
    assert "7.14 for jax-rocm7-plugin" in explain(f"ROCm 7.2.4\n{SYSDEPS}").fix


@pytest.mark.parametrize("line", STRAY)
def test_a_stray_line_is_noise_and_takes_over_no_crash(line):
    log = f"{line}\nstep 1"
    found = root_cause("killed by SIGSEGV", log)
    assert (found.cause.id, found.workarounds) == ("host-segfault", ["command-buffers-off"])
    findings = explain_log([log.encode()])
    assert all(may_be_noise(found, findings) for found in findings)


def test_an_option_that_was_refused_earlier_takes_over_no_crash():
    log = "Invalid MIGraphX EP option: migraphx_fp16"
    assert root_cause("killed by SIGSEGV", log).cause.id == "host-segfault"


def test_a_harmless_blas_line_does_not_take_the_autotuners_workaround():
    log = "rocblaslt error: Cannot read /opt/rocm/lib/TensileLibrary_lazy_gfx1151.dat"
    error = "INTERNAL: Autotuning failed for HLO: %conv = convolution"
    assert root_cause(error, log).workarounds == ["autotuning-off"]
    assert "amdrocm-" in root_cause(error, "HipblasLt error 3").fix


@pytest.mark.parametrize("line", LIMITS)
def test_a_machines_limit_is_no_defect_and_excuses_no_stage_unchecked(line):
    (found,) = explain_log([line.encode()])
    cause = root_cause("killed by SIGABRT", line).cause
    assert found.cause.id == cause.id == LIMITS[line]
    assert not cause.is_the_machines or (cause.confirmed_by and cause.otherwise)


@pytest.mark.parametrize("log", ON_NVIDIA)
def test_nvidias_errors_get_no_advice_for_amd(log):
    found = explain(log)
    assert "HIP" not in found.explanation
    assert "amdrocm" not in found.fix


def test_a_message_of_both_vendors_is_decided_by_the_gpu():
    assert "amdrocm" in explain(f"gfx1151\n{IMAGE}").general_fix
    no_cudnn = "RuntimeError: cuDNN is not detected."
    assert "CUDA extra" in explain(f"GeForce RTX 4090\n{no_cudnn}").general_fix
    assert "CUDA extra" not in explain(f"gfx1151\n{no_cudnn}").fix


@pytest.mark.parametrize("context", ["[CpuDevice(id=0)]", "torch 2.9+rocm7.1", "torch 2.8+rocm6.4"])
def test_a_bare_segfault_lists_an_old_rocm_last(context):
    assert "7.2.4" in explain(f"{context}\nSegmentation fault").candidates[-1].fix


@pytest.mark.parametrize(
    "log", [f"that exit status is 134\n{HEAP}", "during eval timeout\nunspecified launch failure"]
)
def test_part_of_a_word_is_no_clue(log):
    assert explain(log).candidates


@pytest.mark.parametrize("error", [SYSDEPS, "ModuleNotFoundError: No module named 'brax'"])
def test_an_import_error_is_noise_only_if_the_program_went_on(error):
    for after, is_noise in [("\n", False), ("\nstep 1\n", True)]:
        findings = explain_log([f"Traceback (most recent call last):\n{error}{after}".encode()])
        assert may_be_noise(findings[0], findings) == is_noise


def test_a_damaged_jaxlib_is_named():
    assert explain("libjax_common.so => not found").fix.startswith("Reinstall jaxlib")
    assert "jaxcheck" not in explain("libmujoco.so.3.3 => not found").fix


def test_the_answer_without_a_cause_is_wrapped_at_blanks(monkeypatch):
    screen = io.StringIO()
    monkeypatch.setattr(screen, "isatty", lambda: True)
    monkeypatch.setattr(sys, "stdout", screen)
    for name, value in {"COLUMNS": "80", "TERM": "xterm", "NO_COLOR": "1"}.items():
        monkeypatch.setenv(name, value)
    _print_no_cause([explain("rsmi_init failed " + "and so on " * 9)], Terminal())
    assert 60 < max(map(len, screen.getvalue().splitlines())) <= 80


def test_the_manual_shows_a_clues_text_and_not_its_name():
    page = troubleshooting()
    assert [name for name in catalogue().clues if "-" in name and f"`{name}`" in page] == []


@pytest.mark.processes
@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js on PATH")
def test_the_box_agrees():
    texts = [*STRAY, *LIMITS, *ON_NVIDIA, SYSDEPS, f"{SYSDEPS}\nstep 1", f"SIGSEGV\n{SYSDEPS}"]
    texts += [f"{context}\n{GRAPH}" for context in ("ROCm 7.2.0", "torch 2.9+rocm7.1")]
    texts += [f"ROCm 7.2.0\n{GRAPH}\n{control}" for control in CONTROLS]
    script = site_causes.causes_script()
    script += (Path(site_causes.__file__).parent / "templates/explain.js").read_text()
    script += f"console.log(JSON.stringify({json.dumps(texts)}.map(explainLog)))"
    done = subprocess.run(["node"], input=script, capture_output=True, text=True, check=True)
    for text, answer in zip(texts, json.loads(done.stdout), strict=True):
        findings = explain_log([text.encode()])
        expected = [(one.general_fix, may_be_noise(one, findings)) for one in findings]
        assert [(one["fix"], one["mayBeNoise"]) for one in answer] == expected, text
