import json
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wheelproof.diagnosis import (
    Finding,
    catalogue,
    diagnose,
    fault_finder,
    root_cause,
)
from wheelproof.diagnosis.scan import scan
from wheelproof.diagnosis.sieve import longest_literal
from wheelproof.platforms import PLATFORMS
from wheelproof.stages.protocol import StageCause

LINES = (Path(__file__).parents[1] / "data/failure-logs.jsonl").read_text().splitlines()
REPORTS = {report["id"]: report for report in map(json.loads, LINES)}
# Where the catalogue names a cause otherwise than the data does; None where the text does not tell.
RENAMED = {
    "rocm-jax-concat-fusion": "queue-aborted",
    "rocm-dmesg-gfx1151-page-fault": "kernel-page-fault",
    "rocm-dmesg-mes-hang": "mes-hang",
    "cuda-dmesg-xid": "nvidia-xid",
    "rocm-jax-cpu-fallback": None,
    "cuda-mjx-cusolver": "cuda-library-failed",
}
CUDA = "ILLEGAL_ADDRESS LAUNCH_TIMEOUT ASSERT HARDWARE_STACK_ERROR ILLEGAL_INSTRUCTION"
CUDA += " MISALIGNED_ADDRESS INVALID_ADDRESS_SPACE INVALID_PC LAUNCH_FAILED ECC_UNCORRECTABLE"
FAULTS = [
    "Aborting with status: 0x1016",
    "Queue 0x7f aborting  with error   : HSA_STATUS_ERROR_EXCEPTION",
    "Queue error - HSA_STATUS_ERROR_EXCEPTION",
    "Queue at 0x7f inactivated due to async error",
    "GPU core dump created",
    "HW Exception Error",
    "GPU Memory Error",
    "[host: x, GPU index: 0, faulting addr: 0x0, kernel: k]",
    "ROCM_ERROR_ILLEGAL_ADDRESS",
    "hipErrorIllegalAddress",
    "HIP_ERROR_ECCNotCorrectable",
    "HIP_ERROR_LaunchTimeOut",
    "Caused GPU Hang Error (00000003)",
    "cudaErrorLaunchFailure",
    "HIP_ERROR_LaunchFailure",
    "hipErrorLaunchFailure",
    "hipError_t(719)",
    "unspecified launch failure",
    *(f"CUDA_ERROR_{name}" for name in CUDA.split()),
    *("cudaError" + name.title().replace("_", "") for name in CUDA.split()),
]


@pytest.mark.parametrize("name", REPORTS)
def test_public_reports(name):
    report = REPORTS[name]
    found = diagnose(report["log"])
    expected = None if report["kind"] == "benign" else RENAMED.get(name, report["cause"])
    assert (found[0].cause.id if found else None) == expected
    assert any(each.cause.fault for each in found) == (report["kind"] in ("fault", "kernel"))
    assert bool(fault_finder()(report["log"].encode())) == (report["kind"] == "fault")


@pytest.mark.parametrize("text", FAULTS)
def test_every_documented_fault_text_is_seen(text):
    assert fault_finder()(text.encode())


@pytest.mark.parametrize(
    "text",
    [
        "HSA_STATUS_ERROR",
        "no GPU memory errors",
        "GPU core dump is disabled",
        "CUDA_ERROR_OUT_OF_MEMORY",
        "aborting with error handling on",
        "hipError_t(7190)",
        "ROCM_ERROR_LAUNCH_OUT_OF_RESOURCES",
    ],
)
def test_lookalikes_are_no_fault(text):
    assert not fault_finder()(text.encode())


@given(st.sampled_from(FAULTS), st.integers(1, 3000), st.integers(0, 5000))
def test_it_does_not_matter_where_the_pieces_are_cut(text, size, padding):
    data = b"x" * padding + f" {text} ".encode() + b"y" * 900
    pieces = [
        data[at : at + max(size, padding // 50)]
        for at in range(0, len(data), max(size, padding // 50))
    ]
    assert any(map(fault_finder(), pieces))
    assert scan(pieces, lambda cause: cause.explains_a_failure)[0][0].cause.fault


def test_the_root_cause_outranks_its_consequences_and_names_its_details():
    log = (
        REPORTS["rocm-jax-plugin-extension-not-found"]["log"]
        + REPORTS["rocm-jax-sysdeps-missing"]["log"]
    )
    root, consequence = diagnose(log)
    assert "librocm_sysdeps_hwloc.so.5, librocm_sysdeps_pciaccess.so.0" in root.fix
    assert "gfx1151-jax0.11.1" in root.fix
    assert consequence.cause.id == "plugin-not-loaded"
    assert "gfx1103" in diagnose(REPORTS["rocm-hip-tensile-gfx1103"]["log"])[0].fix
    assert "--xla_tpu_spmd" in diagnose(REPORTS["any-jax-unknown-flag"]["log"])[0].fix


def test_what_healthy_runs_print_does_not_explain_an_unrelated_error():
    noise = "libfoo.so.1: cannot open shared object file"
    assert root_cause("ValueError: boom", noise) is None
    assert (
        root_cause("Backend 'rocm' is not in the list of known backends", noise).cause.id
        == "missing-library"
    )


@pytest.mark.parametrize(
    ("pattern", "literal"),
    [
        (r"free\(\): (?:invalid pointer|double (free))", "free(): "),
        (r"\bcolou?r \d+ is [a-z)|]+", "colo"),
        (r"(?<!not really )ab{0,3}cd.e", "cd"),
    ],
)
def test_a_patterns_literal_is_in_every_match(pattern, literal):
    assert longest_literal(pattern) == literal


def test_the_catalogue_is_whole():
    causes = catalogue().causes
    assert len({cause.id for cause in causes}) == len(causes)
    for cause in causes:
        assert "{" not in Finding(cause).explanation + Finding(cause).fix
        assert set(cause.workarounds) <= catalogue().workarounds.keys()
        assert all(len(longest_literal(pattern)) >= 3 for pattern in cause.patterns)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_explain_reads_a_pasted_log(project, encoding):
    pasted = "[12:00:01] \x1b[31mMemory access\x1b[0m\tfault by GPU node-1\r\n"
    (project.root / "log").write_bytes(pasted.encode(encoding))
    answer = project.json("explain", "log", status=0)
    assert (answer["fault"], answer["causes"][0]["id"]) == (True, "page-fault")
    assert answer == project.json("explain", "-", stdin=pasted)


def test_explain_does_not_guess(project):
    assert project.json("explain", "-", stdin="Error: it broke") == {"fault": False, "causes": []}
    assert "absent.log" in project.run("explain", "absent.log", status=2).stderr


def test_the_causes_that_stages_and_platforms_name_are_in_the_catalogue():
    named = set(get_args(StageCause))
    for platform in PLATFORMS.values():
        for rules in platform.link.values():
            named |= {rules.absent, rules.foreign}
    assert named <= {cause.id for cause in catalogue().causes}


@pytest.mark.parametrize(("target", "has_hint"), [("gfx1102", True), ("gfx1152", False)])
def test_a_refused_target_is_named_even_if_only_the_log_has_it(target, has_hint):
    log = f"device (0) is of unsupported AMDGPU version '{target}' . The supported AMDGPU versions"
    found = root_cause("INTERNAL: no supported devices found for platform ROCM", log)
    assert found.explanation.startswith(f"The plugin refuses {target}")
    assert ("HSA_OVERRIDE_GFX_VERSION=11.0.0" in found.fix) is has_hint
