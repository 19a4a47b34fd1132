"""`explain` is right, or says that it is unsure."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from wheelproof.diagnosis import (
    Finding,
    Setting,
    catalogue,
    explain_log,
    fault_finder,
    hinted_findings,
    may_be_noise,
    root_cause,
)
from wheelproof.pages.markup import prose
from wheelproof.pages.reference import troubleshooting

ROOT = Path(__file__).parents[2]
LINES = (ROOT / "tests/data/more-failure-logs.jsonl").read_text().splitlines()
REPORTS = {report["id"]: report for report in map(json.loads, LINES)}
UNSEEN = list(map(json.loads, (ROOT / "tests/data/unseen-logs.jsonl").read_text().splitlines()))
FAULT = b"Memory access fault by GPU node-1\n" * 20
HARMLESS = [
    "Failed to import warp: No module named 'warp'",
    "Failed to import mujoco_warp: libcuda.so.1: cannot open shared object file",
    "Warp CUDA error 100: no CUDA-capable device is detected",
    "NCCL INFO NET/Plugin: libnccl-net.so: cannot open shared object file",
    "W dso_loader.cc:64] dlerror: libnvinfer.so.7: cannot open shared object file",
    "GLFWError: (65544) b'X11: The DISPLAY environment variable is missing'",
    "MIOpen(HIP): miopenStatus_t miopenCreate() returned miopenStatusSuccess",
    "MIOpen(HIP): Warning [SQLiteBase] Unable to read system database file",
    "W redzone_allocator.cc:322] UNIMPLEMENTED: ptxas ptxas too old. Falling back to the driver",
    "mujoco_menagerie not found. Downloading...",
    "Failed to get configs for display 0",
]
NOISE = [
    "libfoo.so.1: cannot open shared object file",
    "libfoo.so.1: undefined symbol: bar",
    "failed call to cuInit: CUDA_ERROR_NO_DEVICE",
    "ModuleNotFoundError: No module named 'warp'",
    "A module that was compiled using NumPy 1.x cannot be run in",
    "Specified provider 'CUDAExecutionProvider' is not in available provider names.",
    "a CUDA-enabled jaxlib is not installed. Falling back to cpu.",
]


def explain(text: str) -> list[Finding]:
    return explain_log([text.encode()])


def zipped(data: bytes) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("log", data)
    return buffer.getvalue()


@pytest.mark.parametrize("name", [name for name in REPORTS if REPORTS[name]["cause"]])
def test_public_reports(name):
    report = REPORTS[name]
    found = explain(report["log"])
    assert found[0].cause.id == report["cause"]
    assert report["advice"] in found[0].fix
    assert any(each.cause.fault for each in found) == (report["kind"] in ("fault", "kernel"))
    assert bool(fault_finder()(report["log"].encode())) == (report["kind"] == "fault")


@pytest.mark.parametrize("name", [name for name in REPORTS if REPORTS[name]["kind"] == "benign"])
def test_a_healthy_runs_lines_are_harmless_and_explain_no_failure(name):
    log = REPORTS[name]["log"]
    assert all(found.cause.harmless for found in explain(log))
    assert root_cause("ValueError: boom", log) is None


def test_the_docs_give_the_first_tries_that_the_data_holds():
    tries = Counter(report["first_try"] for report in UNSEEN if report["kind"] == "fail")
    row = "| {} failures | {right} right, {vague} only the kind of failure, {wrong} wrong"
    counts = {kind: tries[kind] for kind in ("right", "vague", "wrong")}
    assert row.format(tries.total(), **counts) in (ROOT / "docs/measurements.md").read_text()


def test_no_unseen_healthy_log_raises_an_alarm():
    for report in UNSEEN:
        findings = explain(report["log"]) if report["kind"] == "benign" else []
        assert all(may_be_noise(found, findings) for found in findings), report["url"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("AttributeError: type object 'int' has no attribute 'JAX'", "warp-unusable"),
        ("RuntimeError: warp-lang is not installed. Cannot use WARP", "warp-unusable"),
        ("AssertionError: Warp implementation requires a CUDA GPU or CPU", "warp-unusable"),
        ("Error downloading mujoco_menagerie: Command '['git', 'clone']'", "menagerie-missing"),
        ("Error opening file '../../mujoco_menagerie/op3/assets/body.stl'", "menagerie-missing"),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'git'", "git-missing"),
        ("Attempt to call an undefined function OSMesaCreateContextExt", "no-opengl"),
        ("mujoco.FatalError: gladLoadGL error", "no-opengl"),
        ("NotImplementedError: (cylinder, box) collisions not implemented.", "mjx-unsupported"),
        ("NotImplementedError: mjtSolver.mjSOL_PGS", "mjx-unsupported"),
        ("INTERNAL: Failed to get configs for: 2 out of 9 instructions", "autotune-failed"),
        ("INTERNAL: Failed to add kernel node to a HIP graph", "command-buffer"),
        ("Failed to set HIP graph kernel node params", "command-buffer"),
        ("Failed to enqueue convolution: miopenStatusInternalError", "miopen-failed"),
        ("ALREADY_EXISTS: PJRT_Api already exists for device type cuda", "version-mismatch"),
        ("miopenStatusBadParm", "miopen-failed"),
        ("miopenStatusAllocFailed", "out-of-memory"),
        ("miopenStatusNotImplemented", "op-unsupported"),
        (
            "AttributeError: module 'jax' has no attribute 'device_put_replicated'",
            "brax-needs-old-jax",
        ),
        ("Aborting with error : HSA_STATUS_ERROR_OUT_OF_RESOURCES", "out-of-memory"),
        (REPORTS["cuda-jax-nccl-shm"]["log"], "shared-memory-full"),
        (REPORTS["cuda-jax-ptxas-too-old"]["log"], "ptxas-unusable"),
        (REPORTS["rocm-jax-topk-shared-memory-98"]["log"], "launch-too-large"),
    ],
)
def test_one_line_has_one_cause(text, cause):
    assert [found.cause.id for found in explain(text)] == [cause]


@pytest.mark.parametrize(
    "text",
    [
        "hipError_t(98)",
        "libx.so: undefined symbol: hsa_ext_image_create_v2",
        "UNIMPLEMENTED: something",
        "jax 0.4.31 does not provide the extra 'rcom'",
        "rocblas_status_internal_error",
        "cuSolver internal error",
        "miopenStatusUnknownError",
        "Segmentation fault",
        "HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION",
        "Memory access fault by GPU",
        "HW Exception by GPU",
        "unspecified launch failure",
        "libamdhip64.so.6: cannot open shared object file",
    ],
)
def test_a_broad_text_lists_the_causes_that_fit_in_the_fix_that_runs_show(text):
    found = root_cause(text, "")
    assert len(found.candidates) >= 2
    assert found.fix.startswith("This text does not tell")
    for candidate in found.candidates:
        assert candidate.reason in found.fix
        assert candidate.tell in found.fix
        assert candidate.fix in found.fix


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("unsupported AMDGPU version 'gfx1102' .", "Run it as gfx1100"),
        ("unsupported AMDGPU version 'gfx1152' .", "Use a set built for gfx1152"),
        ("rocm does not have an extra named `device-gfx9999`", "Check the target's spelling"),
        ("libc.so.6: version `GLIBC_2.38' not found", "The system's C library"),
        ("failed to legalize operation 'mhlo.cholesky'", "Run that part on the CPU"),
    ],
)
def test_a_detail_can_settle_which_cause_it_is(text, advice):
    (found,) = explain(text)
    assert (found.candidates, found.workarounds) == ([], [])
    assert found.fix.startswith(advice)


def test_all_advice_is_whole_and_on_the_troubleshooting_page():
    page = troubleshooting()
    for cause in catalogue().causes:
        for found in (Finding(cause), *(hinted for _, hinted in hinted_findings(cause))):
            assert len(found.candidates) != 1, cause.id
            assert len(found.fix) <= 1200, cause.id  # The matrix and bug reports cut longer text.
            assert prose(found.general_fix) in page
            for candidate in found.candidates:
                assert f"How to tell: {prose(candidate.tell)}" in page


def test_what_a_run_knows_can_settle_which_cause_it_is():
    (found,) = explain("HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION")
    found.setting = Setting({"jaxlib": "0.9.2"})
    assert found.candidates == []
    assert found.fix.startswith("Use JAX 0.11.1, not 0.10.2 or 0.11.0")


@pytest.mark.parametrize("text", HARMLESS)
def test_harmless_lines_show_no_cause(text):
    assert [found for found in explain(text) if not found.cause.harmless] == []


@pytest.mark.parametrize("noise", NOISE)
@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("Unknown flag in XLA_FLAGS: --xla_nope", "unknown-xla-flag"),
        ("RESOURCE_EXHAUSTED: Out of memory", "out-of-memory"),
        ("AttributeError: type object 'int' has no attribute 'JAX'", "warp-unusable"),
        ("Segmentation fault", "host-segfault"),
    ],
)
def test_noise_never_outranks_the_real_cause(noise, error, cause):
    findings = explain(f"{noise}\n{error}")
    assert findings[0].cause.id == cause
    assert [may_be_noise(found, findings) for found in findings] == [False, True]
    assert root_cause("killed by SIGABRT", f"{noise}\n{error}").cause.id == cause


def test_a_missing_library_is_no_noise_when_the_plugin_did_not_load():
    findings = explain(REPORTS["rocm-jax-libdw"]["log"])
    assert [found.cause.id for found in findings] == ["missing-library", "plugin-not-loaded"]
    assert not may_be_noise(findings[0], findings)


def test_the_command_says_that_it_is_unsure(project):
    log = f"{NOISE[0]}\nSegmentation fault"
    root, noise = project.json("explain", "-", stdin=log, status=0)["causes"]
    assert (root["may_be_noise"], noise["may_be_noise"], noise["candidates"]) == (False, True, [])
    text = project.run("explain", "-", stdin=log, status=0).stdout
    assert "unsure: 4 causes fit this text." in text
    for number, candidate in enumerate(root["candidates"], start=1):
        assert f"{number}. {candidate['reason']}" in text
        assert f"how to tell: {candidate['tell']}" in text
    assert "To try command buffers off, for cause 1:" in text
    assert text.rstrip().endswith("Healthy runs can print this too.")


def test_an_empty_input_is_pointed_out(project):
    done = project.run("explain", "-", "--json", stdin="", status=0)
    assert json.loads(done.stdout) == {"fault": False, "causes": []}
    assert "standard input is empty" in done.stderr


def test_the_command_is_plain_when_it_is_sure(project):
    text = project.run("explain", "-", stdin="Unknown flag in XLA_FLAGS: --x", status=0).stdout
    assert "fix: Remove --x from XLA_FLAGS." in text
    assert "unsure" not in text


@pytest.mark.parametrize(
    ("data", "command"),
    [
        pytest.param(gzip.compress(FAULT), "gzip -dc", id="gzip"),
        pytest.param(bz2.compress(FAULT), "bzip2 -dc", id="bzip2"),
        pytest.param(lzma.compress(FAULT), "xz -dc", id="xz"),
        pytest.param(zipped(FAULT), "unzip -p", id="zip"),
        pytest.param(b"\x28\xb5\x2f\xfd\x04\x58", "zstd -dc", id="zstd"),
    ],
)
def test_a_compressed_log_is_refused_whatever_its_name(project, data, command):
    (project.root / "log").write_bytes(data)
    done = project.run("explain", "log", "--json", status=2)
    assert "log is compressed" in done.stderr
    assert command in done.stderr
    assert '"fault"' not in done.stdout


@pytest.mark.processes
def test_a_compressed_log_is_refused_on_standard_input(project):
    (project.root / "log").write_bytes(gzip.compress(FAULT))
    piped = project.call("sh", "-c", '"$@" <log', "sh", *project.command("explain", "-"), status=2)
    assert "standard input is compressed" in piped.stderr
