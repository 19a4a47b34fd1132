"""A failure's advice is today's catalogue, applied to what its record knows."""

import re
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest

from support.records import record, stage, wheel_set
from wheelproof.diagnosis import Setting, catalogue, diagnose, finding
from wheelproof.pages.failures import failures_of
from wheelproof.records.model import Attempt, Record
from wheelproof.sets.model import Package

RESULTS = Path(__file__).parents[2] / "results"
UNSURE = "does not tell"


def committed(pattern):
    """The records up to 2026: a contributor's must break no test."""
    paths = sorted(RESULTS.glob(f"{pattern}.json"))
    records = [msgspec.json.decode(path.read_bytes(), type=Record) for path in paths]
    return [each for each in records if each.started.year <= 2026]


def committed_failure(pattern, name):
    (found,) = committed(pattern)
    return failures_of(found.stage(name), found)[0]


def failure_with(cause, jax="0.11.1", target="gfx1151", **fields):
    result = msgspec.structs.replace(stage("matmul", "fail", cause=cause), **fields)
    packages = [Package("jaxlib", jax, "pypi")]
    return failures_of(result, record(set=wheel_set(target=target), packages=packages))[0]


@pytest.mark.parametrize(
    ("pattern", "name", "version"),
    [
        ("gfx1151-jax0.9.2-nightly/*", "mjx_reset", "0.9.2"),
        ("gfx1151-jax0.10.2-therock/*", "ppo_robot", "0.10.2"),
        ("gfx1151-jax0.11.0-therock/*", "ppo_robot", "0.11.0"),
        ("gfx1151-jax0.11.1-system-rocm/*fdcef2ef", "ppo_robot", "0.11.1"),
        ("gfx1100-jax0.9.2-system-rocm/*3b3d9a2a", "cross_concat", "0.9.2"),
        ("gfx1151-jax0.9.2-system-rocm/*64490a41", "mjx_reset", "0.9.2"),
    ],
)
def test_the_version_decides_and_is_the_one_that_is_named(pattern, name, version):
    failure = committed_failure(pattern, name)
    advice = f"{failure.explanation} {failure.fix}"
    assert UNSURE not in advice
    assert set(re.findall(r"JAX (\d[\d.]*\d)", advice.replace("Use JAX 0.11.1,", ""))) == {version}
    assert ("jnp.cross" in advice) == (version == "0.9.2")


def test_a_hit_of_the_scan_is_a_suspicion_that_names_each_kernel_once():
    failure = committed_failure("gfx1151-jax0.11.1-system-rocm/*fdcef2ef", "ppo_robot")
    for text in (failure.explanation, failure.error):
        assert text.count("loop_add_fusion_27") == 1
    assert "suspicion" in failure.explanation
    assert "--emulate" in failure.fix


def test_no_committed_record_gets_a_quoted_or_an_unsure_fix():
    failures = [f for r in committed("*/*") for s in r.failures for f in failures_of(s, r)]
    assert len(failures) > 20
    assert [failure.fix for failure in failures if failure.fix_is_quoted] == []
    assert [failure.fix for failure in failures if UNSURE in failure.fix] == []
    shims = {failure.fix for failure in failures if failure.cause == "brax-needs-old-jax"}
    assert shims == {finding("brax-needs-old-jax").fix}


def test_a_library_that_only_the_record_names_still_chooses_the_fix():
    failure = committed_failure("gfx1151-jax0.9.1/*strix-halo-jax", "devices")
    assert failure.fix.startswith("No ROCm 7.13.0 wheel holds librocm_sysdeps_hwloc.so.5, lib")


def test_a_page_fault_on_another_gpu_is_not_blamed_on_strix_halos_firmware():
    failure = committed_failure("gfx1102-jax0.11.1-image/*", "embedding")
    assert "XLA made a bad kernel" in failure.fix
    assert UNSURE not in failure.fix
    assert "gfx1151" in failure_with("page-fault").fix


@pytest.mark.parametrize("jax", ["0.6.0", "0.11.1"])
def test_no_advice_is_about_a_gpu_or_a_miscompile_that_the_record_rules_out(jax):
    for cause in catalogue().causes:
        failure = failure_with(cause.id, jax, "gfx1201")
        advice = f"{failure.explanation} {failure.fix}"
        assert not re.search(r"gfx1151|0\.9\b|jnp\.cross|MIGraphX compiles", advice), cause.id


@pytest.mark.parametrize("target", ["gfx1151", "gfx1102"])
@pytest.mark.parametrize(
    "log",
    [
        "libdw.so.1: cannot open shared object file\nlibfoo.so.2 => not found",
        "libamdhip64.so.7: cannot open shared object file",
        "libcublas.so.12: cannot open shared object file",
        "libonnxruntime_providers_rocm.so with error: x: cannot open shared object",
        "version `GLIBC_2.38' not found",
        "No FFI handler registered for hipsolver_potrf_ffi",
        "PJRT_Api already exists for device type rocm",
        "unsupported AMDGPU version 'gfx1102'",
        "unsupported AMDGPU version 'gfx1152'",
        "hipError_t(98)",
        "Unknown flag in XLA_FLAGS: --xla_nope",
        "ModuleNotFoundError: No module named 'flax.nnx'",
    ],
)
def test_what_a_run_read_only_in_its_log_is_kept(log, target):
    found = replace(diagnose(log)[0], setting=Setting({"jaxlib": "0.11.0"}, target))
    words = {"explanation": found.explanation, "fix": found.fix}
    failure = failure_with(found.cause.id, "0.11.0", target, error="exit status 1", **words)
    assert (failure.explanation, failure.fix) == (found.explanation, found.fix)
    assert not failure.fix_is_quoted


def test_a_failure_under_a_workaround_gets_the_same_care():
    error = "libdw.so.1: cannot open shared object file"
    tried = Attempt(status="fault", cause="missing-library", error=error, workaround="brax-shim")
    failure = failure_with("crash", attempts=[Attempt(status="fail"), tried])
    assert failure.explanation == "The loader cannot find libdw.so.1."
    assert "apt install libdw1" in failure.fix


def test_a_process_that_outlived_sigkill_still_calls_for_a_reboot():
    stuck = Attempt(status="fail", outlived_sigkill=True)
    assert failure_with("hang", attempts=[stuck]).fix.startswith("Save your work and reboot.")


def test_a_cause_that_the_catalogue_lacks_keeps_the_records_words():
    failure = failure_with("from-the-future", explanation="It is `new`.", fix="Run `this`.")
    assert (failure.explanation, failure.fix) == ("It is new.", "Run `this`.")
    assert failure.fix_is_quoted


def test_no_text_of_a_record_becomes_a_command():
    command = "`sh stranger.sh`"
    for cause in catalogue().causes:
        forged = replace(finding(cause.id), details={n: [command] for n in catalogue().details})
        words = {"explanation": forged.explanation, "fix": forged.fix, "error": command}
        failure = failure_with(cause.id, command, command, **words)
        assert command not in failure.explanation
        assert "stranger" not in failure.fix


@pytest.mark.parametrize(
    ("pattern", "failed"),
    [
        ("gfx1201-jax0.9.2-*-training/*robot-rl", {"ppo_simba": "fault", "ppo_4096": "fail"}),
        ("gfx1100-jax0.10.2-system-rocm/*rocm", {"lora_sampling": "fault", "optimiser": "fault"}),
        ("gfx1102-jax0.11.1-image/*", {"embedding": "fault", "fused_top_k": "fail"}),
    ],
)
def test_a_report_holds_the_failures_that_its_page_reports(pattern, failed):
    (report,) = committed(pattern)
    assert {result.name: result.status for result in report.failures} == failed


def test_a_plugin_for_rocm_6_is_said_to_need_that():
    result = stage("link", "fail", cause="missing-library")
    result.error = "libamdhip64.so.6: cannot open shared object file: No such file or directory"
    (failure,) = failures_of(result, record(packages=[Package("jax-rocm60-pjrt", "0.5.0", "pypi")]))
    assert "needs ROCm 6, and the loader cannot find libamdhip64.so.6" in failure.explanation
