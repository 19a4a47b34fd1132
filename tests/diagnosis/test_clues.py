"""Where the text holds what tells two causes apart, `explain` and a run decide."""

import json
import re
from dataclasses import replace

import pytest

from wheelproof.diagnosis import (
    Finding,
    Setting,
    catalogue,
    explain_log,
    finding,
    hinted_findings,
    recall,
    root_cause,
)
from wheelproof.diagnosis.ids import is_crash
from wheelproof.guard import Outcome
from wheelproof.running.judging import judge

GRAPH = (
    "SIGSEGV\n#14 stream_executor::gpu::RocmCommandBuffer::LaunchGraph(stream_executor::Stream*)"
)
APERTURE = "HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION"
OVERRIDE = "export HSA_OVERRIDE_GFX_VERSION=11.0.0"
SYSDEPS = "librocm_sysdeps_drm.so.2: cannot open shared object file"
NO_CUDA = "libcudnn.so.9: cannot open shared object file"
BUILD = "hipoc_program.cpp:299: Code object build failed. Source: naive_conv.cpp"
STACK = (
    'Current thread 0x1 (most recent call first):\n  File "compiler.py", line 2 in backend_compile'
)
DECIDED = [
    (GRAPH, "ROCm version: 7.2.0", "Upgrade ROCm to 7.2.4"),
    (GRAPH, "#5 ?? () from /opt/rocm-7.2.4/lib/libamdhip64.so.7", "enable_command_buffer="),
    (GRAPH, "from /venv/site-packages/_rocm_sdk_core/lib", "enable_command_buffer="),
    ("free(): invalid next size (normal)", "/opt/rocm-7.2.0/lib", "Upgrade ROCm to 7.2.4"),
    ("Segmentation fault", STACK, "Write that operation another way"),
    (APERTURE, "jaxlib: 0.9.2", "Use JAX 0.11.1"),
    (APERTURE, "jax==0.11.0", "Change the batch size"),
    ("Memory access fault by GPU", OVERRIDE, "HSA_OVERRIDE_GFX_VERSION is set. Unset"),
    ("Memory access fault by GPU", "Name: gfx1201", "XLA made a bad kernel"),
    ("HW Exception by GPU", "Model Compile: Begin", "one fixed shape"),
    ("unspecified launch failure", OVERRIDE, "Unset it"),
    ("hipError_t(98)", OVERRIDE, "Unset it"),
    ("hipError_t(98)", "Could not create RepeatBufferKernel", "autotune_level=0"),
    ("rocblas_status_internal_error", "Could not load TensileLibrary_lazy.dat", "amdrocm-"),
    (BUILD, "fatal error: 'rocrand/rocrand_xorwow.h' file not found", "rocrand-dev"),
    (BUILD, "fatal error: 'type_traits' file not found", "libstdc++"),
    (SYSDEPS, "ROCm version: 7.2.4", "Plugin 0.12.0 or later has met a classic ROCm"),
    (SYSDEPS, "site-packages/_rocm_sdk_core", "Put that folder in LD_LIBRARY_PATH"),
    (NO_CUDA, "AMD Radeon 8060S", "the GPU is not NVIDIA's"),
    ("Unable to load cuSPARSE. Is it installed?", "LD_LIBRARY_PATH=/opt/cuda/lib", "folder out"),
    ("gladLoadGL error", "The DISPLAY environment variable is missing", "MUJOCO_GL=egl"),
    ("version `GLIBCXX_3.4.30' not found", "/opt/conda/lib/libstdc++.so.6: version `x'", "conda"),
]


def explain(text: str) -> Finding:
    return explain_log([text.encode()])[0]


@pytest.mark.parametrize(("error", "clue", "advice"), DECIDED)
def test_a_clue_decides_in_explain_in_a_run_and_in_its_record(error, clue, advice):
    assert len(explain(error).candidates) > 1
    found = explain(f"{clue}\nstep 1\n{error}")
    assert found.candidates == []
    assert advice in found.fix
    in_a_run = root_cause(error, clue)
    assert in_a_run.fix == found.fix
    recalled = recall(found.cause.id, Setting(), "exit status 1", found.explanation, found.fix)
    assert (recalled.explanation, recalled.fix) == (found.explanation, found.fix)


def test_command_buffers_off_is_not_offered_as_the_cure_on_an_old_rocm():
    assert explain(f"ROCm 7.2.0\n{GRAPH}").workarounds == []
    assert explain(f"ROCm 7.2.4\n{GRAPH}").workarounds == ["command-buffers-off"]
    assert "7.2.4" in explain(GRAPH).candidates[0].fix
    assert "lean4-mlir" in explain(GRAPH).source


def test_every_clue_is_defined_and_used_and_in_lower_case():
    clues, named, whens = catalogue().clues, set(), set()
    for cause in catalogue().causes:
        whens |= {hint.when for hint in cause.hints}
        named |= {cause.only_with} - {None}
        for advice in (cause, *cause.hints):
            named |= {name for one in advice.candidates for name in one.shown_by + one.ruled_out_by}
    assert named <= clues.keys() <= named | whens
    assert not re.search(r"(?<!\\)[A-Z]", " ".join(map(" ".join, clues.values())))


def test_no_fix_sends_people_to_a_jax_that_crashes_in_training():
    for cause in catalogue().causes:
        for found in (Finding(cause), *(hinted for _, hinted in hinted_findings(cause))):
            assert "0.10.0 or later" not in found.fix, cause.id


@pytest.mark.parametrize(
    "text",
    [
        "ImportError: libjax_common.so: cannot open shared object file: No such file or directory",
        "ImportError: /v/site-packages/jaxlib/libjax_common.so: file too short",
        "/v/site-packages/jax_plugins/xla_rocm7/xla_rocm_plugin.so: cannot open shared object "
        "file: No such file or directory",
    ],
)
def test_a_packages_own_file_that_is_gone_calls_for_reinstalling(text):
    (found,) = explain_log([text.encode()])
    assert found.cause.id == root_cause(text, "").cause.id == "damaged-package"
    assert "--force-reinstall" in found.fix


def test_so_does_one_that_the_link_stage_misses():
    named = replace(finding("missing-library"), details={"library": ["libjax_common.so"]})
    assert "--force-reinstall" in named.fix


@pytest.mark.parametrize(
    "text",
    [
        "warning: The package `jax==0.12.0` does not have an extra named `rocm10-device-gfx1151`",
        "WARNING: jax 0.12.0 does not provide the extra 'rocm7-device-gfx950'",
        'pip install "jax[rocm10-device-gfx1151]"\nFalling back to cpu.',
        "Backend 'rocm' is not in the list of known backends",
    ],
)
def test_jaxs_rocm_extra_needs_amds_index(text):
    assert "--extra-index-url" in explain(text).fix


@pytest.mark.parametrize("stopped_by", ["Timeout (0:02:00)!", "KeyboardInterrupt"])
def test_a_stack_that_stays_where_the_device_opens_is_a_hang_at_startup(stopped_by):
    frame = '  File "jaxlib/xla_client.py", line 200 in make_c_api_client'
    assert "AMD_COMGR_NAMESPACE=1" in explain(f"{stopped_by}\n{frame}").fix
    assert explain_log([frame.encode()]) == []


def test_a_stage_that_times_out_while_opening_points_to_the_cure():
    verdict = judge(Outcome(timed_out=True, phase="opening", seconds=120.0, exit_code=-9, log=""))
    assert "AMD_COMGR_NAMESPACE=1" in verdict.finding.fix
    shown = recall(verdict.cause, Setting({"jaxlib": "0.8.2"}, "gfx950"), verdict.error)
    assert shown.fix.startswith("Set AMD_COMGR_NAMESPACE=1")


def test_a_log_of_only_warnings_has_no_cause_and_points_to_the_hangs_cure(project):
    log = "W0827 rocm_executor.cc:1176] Could not determine PCIe bandwidth for device 0"
    said = project.run("explain", "-", stdin=log, status=0).stdout
    assert said.startswith("No known cause shows")
    assert "harmless: W0827" in said
    assert "AMD_COMGR_NAMESPACE=1" in said
    answer = json.loads(project.run("explain", "-", "--json", stdin=log, status=0).stdout)
    assert (answer["causes"], answer["harmless"][0]["id"]) == ([], "rocm-notices")


@pytest.mark.parametrize(
    "log",
    [
        "LLVM ERROR: Cannot select: 0x1: bf16 = uint_to_fp",
        "F1226 07:38:22.953703 7993 algebraic_simplifier.cc:616] Check failed: x",
        "double free or corruption (!prev)",
    ],
)
def test_an_abort_that_has_a_name_is_still_a_crash_to_a_hunt_and_a_known_defect(log):
    verdict = judge(Outcome(exit_code=-6, log=log, seconds=1.0))
    assert verdict.cause != "crash"
    assert is_crash(verdict.cause, -6)
